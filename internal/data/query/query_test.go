package query

import (
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func newSource(lines string) format.Source { return format.NewReader(strings.NewReader(lines), "rows") }

func mustParse(t *testing.T, texts ...string) []Condition {
	t.Helper()
	tests, err := ParseConditions(texts)
	if err != nil {
		t.Fatal(err)
	}
	return tests
}

func TestNumbersCompareByValueAndNullsHaveNoOrder(t *testing.T) {
	cells := []any{int64(9), 10.0, nil}
	for text, want := range map[string][]bool{
		"x<10":   {true, false, false},
		"x>=10":  {false, true, false},
		"x!=9":   {false, true, true},
		"x=null": {false, false, true},
		"x~^1":   {false, true, false},
	} {
		rows := format.New(len(cells)).With("x", cells)
		got := Passing(rows, mustParse(t, text))
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestAQueryFiltersSelectsAndLimits(t *testing.T) {
	const lines = `{"n":1,"info":{"id":"a"}}
{"n":2,"info":{"id":"b"}}
{"n":3,"info":{"id":"c"}}
`
	query := Query{Source: newSource(lines), Conditions: mustParse(t, "n>1"), Columns: []string{"info.id"}, Limit: 1}
	rows, err := query.Next()
	if err != nil {
		t.Fatal(err)
	}
	got := string(format.AppendJSON(nil, rows.Row(0)))
	if rows.Len() != 1 || got != `{"info.id":"b"}` {
		t.Errorf("got %d rows, and the first is %s", rows.Len(), got)
	}
}

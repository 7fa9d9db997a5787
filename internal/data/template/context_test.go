package template

import (
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func parseRows(t *testing.T, lines string) *format.Batch {
	t.Helper()
	rows, err := format.NewStepReader(format.NewReader(strings.NewReader(lines), "rows")).Next()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func mustParseContext(t *testing.T, text string) *Context {
	t.Helper()
	context, err := ParseContext(text)
	if err != nil {
		t.Fatal(err)
	}
	return context
}

// rollouts has one group of four, and one row that is alone in its group.
const rollouts = `{"prompt":"Q","group":"a","completion":"r0","correct":true,"hint":{"text":"h"}}
{"prompt":"Q","group":"a","completion":"w {answer}","correct":false,"hint":{"text":""}}
{"prompt":"Q","group":"a","completion":"r2","correct":true,"hint":{"text":"h"}}
{"prompt":"Q","group":"a","completion":"unscored","correct":null,"hint":{"text":"h"}}
{"prompt":"P","group":"b","completion":"alone","correct":true,"hint":{"text":"h"}}
`

func TestContextsAreFilledFromColumnsAndPeers(t *testing.T) {
	const noContext = "(none)"
	tests := []struct {
		name     string
		template string
		want     []string
	}{
		{
			name:     "a paragraph without its peer is left out",
			template: "{question}\n\nA {right1.completion}\n\nB {right2.completion}\n\nC {wrong.completion}",
			want: []string{
				"Q\n\nA r2\n\nC w {answer}",
				"Q\n\nA r0\n\nB r2",
				"Q\n\nA r0\n\nC w {answer}",
				"Q\n\nA r0\n\nB r2\n\nC w {answer}",
				noContext,
			},
		},
		{
			name:     "an alternative stands in for a peer",
			template: "{right1.completion or completion}",
			want:     []string{"r2", "r0", "r0", "r0", "alone"},
		},
		{
			name:     "TeX stays, and a paragraph with an empty value is left out",
			template: "{question} \\boxed{answer}\n\n{lost or hint.text}",
			want: []string{
				"Q \\boxed{answer}\n\nh",
				"Q \\boxed{answer}",
				"Q \\boxed{answer}\n\nh",
				"Q \\boxed{answer}\n\nh",
				"P \\boxed{answer}\n\nh",
			},
		},
	}
	for _, test := range tests {
		got, none, err := mustParseContext(t, test.template).Fill(parseRows(t, rollouts), nil)
		for i := range none {
			if none[i] {
				got[i] = noContext
			}
		}
		if err != nil || !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, %v", test.name, got, err)
		}
	}
}

func TestAMissingColumnIsNamedOnlyForAWantedRow(t *testing.T) {
	onlyThird := []bool{false, false, true, false, false}
	_, _, err := mustParseContext(t, "{solution}").Fill(parseRows(t, rollouts), onlyThird)
	if err == nil || !strings.Contains(err.Error(), "line 3: the row has no solution") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheLastQuestionIsReplaced(t *testing.T) {
	const chat = `[{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":"c"}]`
	rows := parseRows(t, `{"messages":`+chat+"}\n"+`{"prompt":"raw"}`+"\n")
	changed, err := WithQuestions(rows, []string{"x", "y"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	before, err := Questions(rows)
	if err != nil || !slices.Equal(before, []string{"c", "raw"}) {
		t.Errorf("the original rows now ask %q, %v", before, err)
	}
	after, err := Questions(changed)
	if err != nil || !slices.Equal(after, []string{"x", "y"}) {
		t.Errorf("the new rows ask %q, %v", after, err)
	}
	turns := format.Messages.Lookup(format.NewScanner(changed)).Values[0]
	if turns[0].Content != "a" {
		t.Errorf("the first turn became %q", turns[0].Content)
	}
}

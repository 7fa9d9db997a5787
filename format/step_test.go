package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestRowsAreRegroupedIntoWholeSteps(t *testing.T) {
	// A row is step/step_rows/row, with - for none.
	for _, c := range []struct {
		rows  string
		sizes []int
		err   string
	}{
		{rows: "0/2/0 0/2/1 1/3/2 1/3/0 1/3/1", sizes: []int{2, 3}},
		{rows: "0/-/- 0/-/- 1/-/- 0/-/-", sizes: []int{2, 1, 1}},
		{rows: "-/-/- -/-/- -/-/-", sizes: []int{3}},
		{rows: "-/2/- -/2/- -/2/- -/2/-", sizes: []int{2, 2}},
		{rows: "0/2/0 0/2/1 0/2/0 0/2/1", sizes: []int{2, 2}},
		{rows: "0/2/0 0/2/1 1/2/0", sizes: []int{2}, err: "line 3: step 1 ends after 1 of its 2 rows"},
		{rows: "0/2/0 1/1/0", err: "step 0 ends after 1 of its 2 rows"},
		{rows: "0/2/0 0/3/1", err: "line 2: step_rows changes from 2 to 3 within step 0"},
		{rows: "0/2/0 0/2/0 0/2/1 0/2/1", err: "must rewrite step_rows and row"},
		{rows: "0/0/0", err: "at least 1"},
		{rows: "0/2147483647/0", err: "ends after 1 of its 2147483647 rows"},
	} {
		var text strings.Builder
		for row := range strings.FieldsSeq(c.rows) {
			v := strings.Split(strings.ReplaceAll(row, "-", "null"), "/")
			fmt.Fprintf(&text, `{"step":%s,"step_rows":%s,"row":%s}`+"\n", v[0], v[1], v[2])
		}
		for _, r := range atOnceAndByteByByte(text.String()) {
			steps, err := drain(format.NewStepReader(format.NewReader(r, "in")))
			var sizes []int
			for _, step := range steps {
				sizes = append(sizes, step.Len())
			}
			equal(t, []any{c.rows, sizes, err != nil}, []any{c.rows, c.sizes, c.err != ""})
			if c.err != "" {
				wantError(t, err, c.err)
			}
		}
	}
}

func TestAStepWithTooManyRowsIsRefused(t *testing.T) {
	text := strings.Repeat(`{"step":0,"step_rows":2}`+"\n", 3)
	for _, r := range atOnceAndByteByByte(text) {
		_, err := drain(format.NewStepReader(format.NewReader(r, "in")))
		wantError(t, err, "line 3: step 0 has more than its 2 rows")
	}
}

func TestCutStreamGivesNoPartialStep(t *testing.T) {
	steps, err := drain(format.NewStepReader(format.NewReader(strings.NewReader(`{"step":0} {"step":0} {`), "in")))
	equal(t, len(steps), 0)
	wantError(t, err, "cut short")
}

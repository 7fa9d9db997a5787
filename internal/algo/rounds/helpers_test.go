package rounds

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// must turns a function's error into a failure of the test: must(f())(t).
func must[T any](value T, err error) func(rapid.TB) T {
	return func(t rapid.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantClose(t rapid.TB, what string, got []float64, want ...float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, 1e-4) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// wantCounts checks how many rows have each combination of values in some columns.
// The columns, and the values in a key of want, are separated by spaces. A null is written as "-".
func wantCounts(t *testing.T, rows *format.Batch, columns string, want map[string]int) {
	t.Helper()
	got := map[string]int{}
	for i := range rows.Len() {
		var values []string
		for name := range strings.FieldsSeq(columns) {
			text := "-"
			if rows.Value(name, i) != nil {
				text = fmt.Sprint(rows.Value(name, i))
			}
			values = append(values, text)
		}
		got[strings.Join(values, " ")]++
	}
	if !maps.Equal(got, want) {
		t.Errorf("by %s, the rows are %#v, want %#v", columns, got, want)
	}
}

// A fakeRun runs a rule step after step, with a child that needs no model.
type fakeRun struct {
	// Successes has a number for each prompt, which are called Q0, Q1 and so on. That many of the first rollouts
	// of each of its groups are correct, and so are those with the indices 10 and 20.
	successes []int

	state json.RawMessage
	step  int64
}

func newFakeRun(successes ...int) *fakeRun { return &fakeRun{successes: successes} }

// next runs one step.
func (r *fakeRun) next(t rapid.TB, spec string) *format.Batch {
	t.Helper()
	var prompts []format.Object
	for i, successes := range r.successes {
		prompts = append(prompts, format.Object{
			{Name: "step", Value: r.step},
			{Name: "policy", Value: r.step},
			{Name: "seed", Value: 100*r.step + int64(i)},
			{Name: "prompt", Value: fmt.Sprint("Q", i)},
			{Name: "successes", Value: successes},
			{Name: "answer", Value: "12"},
			{Name: "solution", Value: "120 / 10 = 12."},
		})
	}
	step := &Step{Prompts: format.FromRows(prompts), Number: r.step, State: r.state, Child: fakeChild}
	rows := must(step.Run(must(Rules.New(spec))(t)))(t)
	r.state = step.State
	r.step++
	return rows
}

func fakeChild(requests *format.Batch) (*format.Batch, error) {
	scan := format.NewScanner(requests)
	firstIndices := format.Index.Require(scan)
	samples := format.Samples.Require(scan)
	successes := format.NewColumn[int32]("successes").Require(scan)
	var rows []*format.Batch
	for i, first := range firstIndices {
		for index := first; index < first+samples[i]; index++ {
			correct := index < successes[i] || index == 10 || index == 20
			row := fakeRollout(rowAt(requests, i), index, fmt.Sprint("attempt ", index), correct)
			row = format.Tokens.Fill(row, []int32{1, 2, 3, 4, index})
			row = format.Logprobs.Fill(row, []float32{-1, 0, 0, 0, 0})
			row = format.Finish.Fill(row, "stop")
			rows = append(rows, format.StopSurvival.Fill(row, 1))
		}
	}
	return format.Concat(rows...), scan.Err()
}

func fakeRollout(request *format.Batch, index int32, completion string, correct bool) *format.Batch {
	row := format.Index.Fill(request, index)
	row = format.Completion.Fill(row, completion)
	row = format.Correct.Fill(row, correct)
	return format.Reward.Fill(row, indicator(correct))
}

// A script gives the text of each rollout. The rollout is correct if that is "12".
type script func(role, question string, index int32) string

var inTraining = format.Object{{Name: "step", Value: 0}}

// runScripted runs a rule on one chat prompt with some further columns.
func runScripted(t *testing.T, spec string, columns format.Object, reply script) *format.Batch {
	t.Helper()
	child := func(requests *format.Batch) (*format.Batch, error) {
		samples := must(format.Samples.Get(requests))(t)
		var rows []*format.Batch
		for i, question := range must(template.Questions(requests))(t) {
			role := template.AsText(requests.Value("role", i))
			for index := range samples[i] {
				text := reply(role, question, index)
				row := fakeRollout(rowAt(requests, i), index, text, text == "12")
				row = format.Tokens.Fill(row, []int32{index})
				rows = append(rows, format.Extracted.Fill(row, text))
			}
		}
		return format.Concat(rows...), nil
	}
	chat := []format.Message{{Role: "user", Content: "Q"}}
	step := &Step{Prompts: format.Messages.Fill(format.FromRows([]format.Object{columns}), chat), Child: child}
	return must(step.Run(must(Rules.New(spec))(t)))(t)
}

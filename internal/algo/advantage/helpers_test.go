package advantage

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
)

// grpoOfOneInTwo is GRPO's advantage for the first of the rewards 1 and 0.
const grpoOfOneInTwo = 0.707106

// tryEstimate runs an estimator on one step. State may be nil.
func tryEstimate(spec string, state map[string][]float32, rows []format.Object) (*format.Batch, error) {
	estimator, err := Table.New(spec)
	if err != nil {
		return nil, err
	}
	step, err := NewStep(format.FromRows(rows), estimator.Needs())
	if err != nil {
		return nil, err
	}
	step.State = state
	if state == nil {
		step.State = map[string][]float32{}
	}
	if err := estimator.Estimate(step); err != nil {
		return nil, err
	}
	return step.Result()
}

// estimate is tryEstimate for rows that must be accepted.
func estimate(t rapid.TB, spec string, state map[string][]float32, rows []format.Object) *format.Batch {
	t.Helper()
	result, err := tryEstimate(spec, state, rows)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// advantagesOf runs an estimator on rewards. Each letter of groups is a row's group. A nil reward is null.
func advantagesOf[T any](t rapid.TB, spec, groups string, rewards ...T) []float64 {
	t.Helper()
	var rows []format.Object
	for i, reward := range rewards {
		rows = append(rows, format.Object{{Name: "group", Value: groups[i : i+1]}, {Name: "reward", Value: reward}})
	}
	return column(t, format.Advantage, estimate(t, spec, nil, rows))
}

// rowsFrom makes rows from the inside of a JSON object that has a list for each column.
// There is a row for each reward, and a shorter list is repeated.
//
// Unless the columns say otherwise, all rows are in one group, a row is correct if its reward is 1,
// and it has as many tokens as its per-token lists have values, or as the column length says, or one.
func rowsFrom(t rapid.TB, columnsJSON string) []format.Object {
	t.Helper()
	var columns map[string][]any
	if err := json.Unmarshal([]byte("{"+columnsJSON+"}"), &columns); err != nil {
		t.Fatal(err)
	}
	var rows []format.Object
	for i, reward := range columns["reward"] {
		values := map[string]any{"group": "a", "correct": reward == 1.0}
		for name, list := range columns {
			values[name] = list[i%len(list)]
		}
		if values["tokens"] == nil {
			values["tokens"] = slices.Repeat([]any{1.0}, impliedLength(values))
		}
		var row format.Object
		for name, value := range values {
			row = append(row, format.Field{Name: name, Value: value})
		}
		rows = append(rows, row)
	}
	return rows
}

func impliedLength(row map[string]any) int {
	if length, ok := row["length"].(float64); ok {
		return int(length)
	}
	for _, name := range []string{"logprobs", "entropy", "polarity"} {
		if list, ok := row[name].([]any); ok {
			return len(list)
		}
	}
	return 1
}

// logsOf returns the logarithms of probabilities as a JSON list.
func logsOf(probabilities ...float64) string {
	var logs []string
	for _, p := range probabilities {
		logs = append(logs, fmt.Sprint(math.Log(p)))
	}
	return "[" + strings.Join(logs, ",") + "]"
}

func column[T format.Type](t rapid.TB, c format.Column[T], rows *format.Batch) []T {
	t.Helper()
	scan := format.NewScanner(rows)
	cells := c.Lookup(scan)
	if err := scan.Err(); err != nil {
		t.Fatal(err)
	}
	return cells.Values
}

func metricOf(t rapid.TB, name string, rows *format.Batch) float64 {
	t.Helper()
	return column(t, format.NewColumn[float64](format.MetricPrefix+name), rows)[0]
}

// keptRows returns the indices of the rows whose keep is true.
func keptRows(t rapid.TB, rows *format.Batch) []int {
	t.Helper()
	var kept []int
	for i, keep := range column(t, format.Keep, rows) {
		if keep {
			kept = append(kept, i)
		}
	}
	return kept
}

// flatAdvantages lists each row's token advantages if it has some, and otherwise its advantage.
func flatAdvantages(t rapid.TB, rows *format.Batch) []float64 {
	t.Helper()
	advantages := column(t, format.Advantage, rows)
	var flat []float64
	for i, list := range column(t, format.TokenAdvantages, rows) {
		if list == nil {
			flat = append(flat, advantages[i])
		}
		for _, value := range list {
			flat = append(flat, float64(value))
		}
	}
	return flat
}

func wantClose(t rapid.TB, what string, got []float64, want ...float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, 1e-5) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// wantAdvantages checks an estimator's flatAdvantages for rows in the form that rowsFrom takes.
func wantAdvantages(t rapid.TB, spec, columnsJSON string, want ...float64) {
	t.Helper()
	result := estimate(t, spec, nil, rowsFrom(t, columnsJSON))
	wantClose(t, spec+" of "+columnsJSON, flatAdvantages(t, result), want...)
}

// Package dump reads the rollouts that other trainers and spreadsheets save, under the stream's names.
package dump

import (
	"math"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// Translate adds the stream's columns to rows that have them under other names, and says what it did.
// It leaves rlpipe's own rows alone.
func Translate(rows *format.Batch) (_ *format.Batch, note string) {
	has := func(names ...string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !rows.Has(name) })
	}
	switch {
	case rows.Has(format.Tokens.Name()):
		return rows, ""
	case has("input", "output", "score") && !has("completion"):
		rows = alias(rows, "input", "prompt", "output", "completion", "gts", "answer", "score", "reward")
		return withCorrect(rows, "acc"), "these are verl's rollouts: input, output, gts and score are read as " +
			"prompt, completion, answer and reward, and an acc of 1 as correct"
	case has("step", "prompt", "completion", "advantage") && !has("prompt_id"):
		return fromTRL(rows)
	}
	for _, name := range rows.Names() {
		if lower := strings.ToLower(name); slices.Contains([]string{"prompt", "completion", "answer", "reward", "correct", "prompt_id"}, lower) {
			rows = alias(rows, name, lower)
		}
	}
	return rows, ""
}

// alias takes pairs of their name and ours. A column of ours that is there already stays.
func alias(rows *format.Batch, pairs ...string) *format.Batch {
	for pair := range slices.Chunk(pairs, 2) {
		if !rows.Has(pair[1]) {
			rows, _ = rows.Copy(pair[0], pair[1])
		}
	}
	return rows
}

// withCorrect sets correct from a column of accuracies, in which anything under 1 is partial credit or a penalty.
func withCorrect(rows *format.Batch, accuracy string) *format.Batch {
	values, absent, err := format.NewColumn[float64](accuracy).Nullable(rows)
	if err != nil || rows.Has(format.Correct.Name()) {
		return rows
	}
	correct := make([]bool, len(values))
	for i, value := range values {
		correct[i] = value >= 1
		absent[i] = absent[i] || math.IsNaN(value)
	}
	return format.Correct.Set(rows, correct, absent)
}

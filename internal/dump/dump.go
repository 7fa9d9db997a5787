// Package dump reads the rollouts that other trainers and spreadsheets save, under the stream's names.
package dump

import (
	"fmt"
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
		return alias(rows, "input", "prompt", "output", "completion", "gts", "answer", "score", "reward", "acc", "correct"),
			"these are verl's rollouts: input, output, gts, score and acc are read as prompt, completion, answer, reward and correct"
	case has("step", "prompt", "completion", "advantage") && !has("reward"):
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

// fromTRL reads the files of log_completions. They have a column for each reward function, but not its weight.
func fromTRL(rows *format.Batch) (*format.Batch, string) {
	var parts []string
	rewards, unscored := make([]float64, rows.Len()), slices.Repeat([]bool{true}, rows.Len())
	for _, name := range rows.Names() {
		if _, isFloat := firstValue(rows, name).(float64); !isFloat || format.Known(name) {
			continue
		}
		parts = append(parts, name)
		for i := range rewards {
			if part, ok := rows.Value(name, i).(float64); ok && !math.IsNaN(part) {
				rewards[i], unscored[i] = rewards[i]+part, false
			}
		}
	}
	if _, isChat := firstValue(rows, "prompt").([]any); isChat {
		rows = rows.Rename("prompt", format.Messages.Name())
	}
	if replies, _, err := format.NewColumn[[]format.Message]("completion").Optional(rows); err == nil {
		texts := make([]string, len(replies))
		for i, turns := range replies {
			for _, turn := range turns {
				if turn.Role == "assistant" {
					texts[i] += turn.Content
				}
			}
		}
		rows = format.Completion.Set(rows.Rename("completion", "turns"), texts, nil)
	}
	if parts == nil {
		return rows, ""
	}
	if verdicts, absent, err := format.NewColumn[float64]("accuracy_reward").Nullable(rows); err == nil && !rows.Has(format.Correct.Name()) {
		correct := make([]bool, len(verdicts))
		for i, verdict := range verdicts {
			correct[i], absent[i] = verdict == 1, absent[i] || math.IsNaN(verdict)
		}
		rows = format.Correct.Set(rows, correct, absent)
	}
	return alias(format.Reward.Set(rows, rewards, unscored), "solution", "answer"),
		fmt.Sprintf("these are TRL's completions: reward is %s, unless --column reward=NAME names one", strings.Join(parts, " + "))
}

func firstValue(rows *format.Batch, name string) any {
	for i := range rows.Len() {
		if value := rows.Value(name, i); value != nil {
			return value
		}
	}
	return nil
}

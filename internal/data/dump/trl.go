package dump

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// fromTRL reads the files of log_completions.
func fromTRL(rows *format.Batch) (*format.Batch, string) {
	_, isChat := firstValue(rows, "prompt").([]any)
	if isChat {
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
	rows = alias(withCorrect(rows, "accuracy_reward"), "solution", "answer")
	if rows.Has(format.Reward.Name()) {
		return rows, ""
	}
	return withTRLReward(rows)
}

// withTRLReward adds up the rewards, if it can tell which columns they are. TRL writes a column for each
// reward function and then one for each value of log_extra, with nothing to tell them apart but their names.
func withTRLReward(rows *format.Batch) (*format.Batch, string) {
	var parts []string
	allRewards := true
	for _, name := range rows.Names() {
		_, isFloat := firstValue(rows, name).(float64)
		if isFloat && !format.Known(name) {
			parts = append(parts, name)
			allRewards = allRewards && strings.Contains(strings.ToLower(name), "reward")
		}
	}
	switch {
	case parts == nil:
		return rows, ""
	case len(parts) > 1 && !allRewards:
		return rows, fmt.Sprintf("these are TRL's completions, which do not say which of %s are rewards and which "+
			"were only logged, so no reward is read; name the rewards, with --column reward=NAME or reward=NAME+NAME",
			strings.Join(parts, ", "))
	}
	rows, _ = Sum(rows, strings.Join(parts, "+"), format.Reward.Name())
	return rows, fmt.Sprintf("these are TRL's completions: reward is %s, unless --column reward=NAME names another",
		strings.Join(parts, " + "))
}

// Sum sets the column to from an expression such as "accuracy+0.5*brevity", and reports whether that names
// columns of numbers. As in TRL, a null or NaN adds nothing, and a row with nothing else has no sum.
func Sum(rows *format.Batch, expression, to string) (*format.Batch, bool) {
	sums := make([]float64, rows.Len())
	empty := slices.Repeat([]bool{true}, rows.Len())
	for term := range strings.SplitSeq(expression, "+") {
		weight, name := 1.0, term
		if factor, rest, found := strings.Cut(term, "*"); found {
			var err error
			if weight, err = strconv.ParseFloat(strings.TrimSpace(factor), 64); err != nil {
				return rows, false
			}
			name = rest
		}
		values, nulls, err := format.NewColumn[float64](strings.TrimSpace(name)).Nullable(rows)
		if err != nil {
			return rows, false
		}
		for i, value := range values {
			if !nulls[i] && !math.IsNaN(value) {
				sums[i] += weight * value
				empty[i] = false
			}
		}
	}
	return format.NewColumn[float64](to).Set(rows, sums, empty), true
}

func firstValue(rows *format.Batch, name string) any {
	for i := range rows.Len() {
		if value := rows.Value(name, i); value != nil {
			return value
		}
	}
	return nil
}

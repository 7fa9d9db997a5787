package dump

import (
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

func isTRL(rows *format.Batch) bool {
	return hasAll(rows, "step", "prompt", "completion", "advantage") && !rows.Has(format.PromptID.Name())
}

// fromTRL reads the Parquet files that TRL writes with log_completions.
func fromTRL(rows *format.Batch) (translated *format.Batch, note string) {
	_, isChat := firstValue(rows, "prompt").([]any)
	if isChat {
		rows = rows.Rename("prompt", format.Messages.Name())
	}
	rows = withTextCompletions(rows)
	rows = withCorrect(rows, "accuracy_reward")
	rows = alias(rows, "solution", format.Answer.Name())
	if rows.Has(format.Reward.Name()) {
		return rows, ""
	}
	return withTRLReward(rows)
}

// withTextCompletions handles completions that are lists of turns, as TRL logs them when tools are used.
// The list moves to the column turns, and the completion becomes all that the assistant said.
func withTextCompletions(rows *format.Batch) *format.Batch {
	scan := format.NewScanner(rows)
	replies := format.NewColumn[[]format.Message]("completion").Lookup(scan)
	if scan.Err() != nil { // the completions are text already
		return rows
	}
	texts := make([]string, rows.Len())
	for i, turns := range replies.Values {
		for _, turn := range turns {
			if turn.Role == "assistant" {
				texts[i] += turn.Content
			}
		}
	}
	rows = rows.Rename("completion", format.Turns.Name())
	return format.Completion.Set(rows, texts, nil)
}

// withTRLReward adds up the reward columns, if it can identify them. TRL writes a column for each reward function
// and for each value of log_extra, and only a column's name shows whether it is a reward.
func withTRLReward(rows *format.Batch) (translated *format.Batch, note string) {
	var candidates []string
	allNamedReward := true
	for _, name := range rows.Names() {
		_, isFloat := firstValue(rows, name).(float64)
		if !isFloat || format.Known(name) {
			continue
		}
		candidates = append(candidates, name)
		if !strings.Contains(strings.ToLower(name), "reward") {
			allNamedReward = false
		}
	}
	if candidates == nil {
		return rows, ""
	}
	if len(candidates) > 1 && !allNamedReward {
		return rows, fmt.Sprintf("these are TRL's completions, which do not say which of %s are rewards and which "+
			"were only logged, so no reward is read; name the rewards, with --column reward=NAME or reward=NAME+NAME",
			strings.Join(candidates, ", "))
	}
	rows, _ = Sum(rows, strings.Join(candidates, "+"), format.Reward.Name())
	return rows, fmt.Sprintf("these are TRL's completions: reward is %s, unless --column reward=NAME names another",
		strings.Join(candidates, " + "))
}

// firstValue returns the first value of a column that is not null, or nil if there is none.
func firstValue(rows *format.Batch, name string) any {
	for i := range rows.Len() {
		value := rows.Value(name, i)
		if value != nil {
			return value
		}
	}
	return nil
}

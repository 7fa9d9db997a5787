package verifier

import (
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

const (
	thinkOpen, thinkClose   = "<think>", "</think>"
	answerOpen, answerClose = "<answer>", "</answer>"
)

// eachCompletion returns the verdict of judge on each row that has a completion.
func eachCompletion(rows *format.Batch, judge func(row int, completion string) Verdict) ([]Verdict, error) {
	completions, absent, err := format.Completion.Nullable(rows)
	if err != nil {
		return nil, err
	}
	verdicts := make([]Verdict, rows.Len())
	for row, completion := range completions {
		if absent[row] {
			verdicts[row].Reason = "no completion"
		} else {
			verdicts[row] = judge(row, completion)
		}
	}
	return verdicts, nil
}

// againstGold returns a verifier that gives judge each completion with its gold answer, trimmed.
func againstGold(judge func(completion, gold string) Verdict) Verifier {
	return func(rows *format.Batch) ([]Verdict, error) {
		golds, _, err := format.Answer.Nullable(rows)
		if err != nil {
			return nil, err
		}
		return eachCompletion(rows, func(row int, completion string) Verdict {
			if gold := strings.TrimSpace(golds[row]); gold != "" {
				return judge(completion, gold)
			}
			return Verdict{Reason: "no gold answer"}
		})
	}
}

func passOrFail(correct bool, extracted, reason string) Verdict {
	reward := 0.0
	if correct {
		reward = 1
	}
	return Verdict{Reward: &reward, Correct: &correct, Extracted: extracted, Reason: reason}
}

// afterReasoning returns what follows the think tags. Reasoning that never ends leaves nothing.
func afterReasoning(completion string) string {
	if end := strings.LastIndex(completion, thinkClose); end >= 0 {
		completion = completion[end+len(thinkClose):]
	}
	if strings.HasPrefix(strings.TrimSpace(completion), thinkOpen) {
		return ""
	}
	return completion
}

// needColumn returns the usual error if rows lack a column, whatever its type.
func needColumn(rows *format.Batch, name string) error {
	if rows.Has(name) {
		return nil
	}
	_, _, err := format.NewColumn[string](name).Nullable(rows)
	return err
}

// excerpt keeps a long text from filling the extracted or the reason column.
func excerpt(text string) string {
	const most = 1024
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

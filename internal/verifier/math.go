package verifier

import (
	"cmp"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/verifier/mathanswer"
)

var mathEntry = method.Entry[Verifier]{
	Name:     "math",
	Summary:  "1 if the final answer has the value of the answer column",
	Settings: []method.Setting{method.Bool("strict", false, "the answer must be marked, as by \\boxed{} or ####")},
	New: func(v method.Values) (Verifier, error) {
		return func(rows *format.Batch) ([]Verdict, error) { return verifyMath(rows, v.Bool("strict")) }, nil
	},
}

// questionOf is a row's last user message, or else its prompt, or nothing.
func questionOf(rows *format.Batch, i int) string {
	if messages, _, err := format.Messages.Optional(rows.Slice(i, i+1)); err == nil {
		for _, message := range slices.Backward(messages[0]) {
			if message.Role == "user" {
				return message.Content
			}
		}
	}
	prompt, _ := rows.Value(format.Prompt.Name(), i).(string)
	return prompt
}

func verifyMath(rows *format.Batch, strict bool) ([]Verdict, error) {
	golds, _, err := format.Answer.Nullable(rows)
	if err := cmp.Or(needColumn(rows, format.Completion.Name()), err); err != nil {
		return nil, err
	}
	return eachCompletion(rows, func(row int, completion string) Verdict {
		result, err := mathanswer.Check(completion, golds[row], mathanswer.Options{Strict: strict, Question: questionOf(rows, row)})
		if err != nil {
			return Verdict{Reason: err.Error()}
		}
		return passOrFail(result.Correct, result.Extracted, result.Reason)
	})
}

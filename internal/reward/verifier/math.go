package verifier

import (
	"cmp"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

var mathEntry = method.Entry[Verifier]{
	Name:     "math",
	Summary:  "1 if the final answer has the value of the answer column",
	Settings: []method.Setting{method.Bool("strict", false, "the answer must be marked, as by \\boxed{} or ####")},
	New: func(v method.Values) (Verifier, error) {
		strict := v.Bool("strict")
		return func(rows *format.Batch) ([]Verdict, error) { return verifyMath(rows, strict) }, nil
	},
}

func verifyMath(rows *format.Batch, strict bool) ([]Verdict, error) {
	if err := cmp.Or(needColumn(rows, format.Completion.Name()), needColumn(rows, format.Answer.Name())); err != nil {
		return nil, err
	}
	return eachCompletion(rows, func(row int, _ string) Verdict {
		options := mathanswer.Options{Strict: strict, Question: questionOf(rows, row)}
		result, err := mathanswer.Check(completionOf(rows, row), goldOf(rows, row), options)
		if err != nil {
			return Verdict{Reason: err.Error()}
		}
		verdict := passOrFail(result.Correct, result.Extracted, result.Reason)
		verdict.Unread = result.Unread
		return verdict
	})
}

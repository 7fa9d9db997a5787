package verifier

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

var mathMethod = method.Entry[Verifier]{
	Name:    "math",
	Summary: "1 if the final answer has the same value as the answer column",
	New:     func() Verifier { return &mathVerifier{} },
}

// mathVerifier compares the final answer with the gold by value, so that 0.5 equals \frac{1}{2}.
type mathVerifier struct {
	strict bool
}

func (v *mathVerifier) Settings() []method.Setting {
	return []method.Setting{
		method.Bool(&v.strict, "strict", false, `the answer must be marked, for example by \boxed{} or ####`),
	}
}

func (v *mathVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	return eachRow(rows, v.check, format.Completion.Name(), format.Answer.Name())
}

func (v *mathVerifier) check(row Row) Verdict {
	options := mathanswer.Options{Strict: v.strict, Question: row.Question()}
	result, err := mathanswer.Check(row.lastTurn(), row.Gold(), options)
	if err != nil {
		return Unscorable(err.Error())
	}
	verdict := PassOrFail(result.Correct, result.Extracted, result.Reason)
	verdict.Unparsed = result.Unparsed
	return verdict
}

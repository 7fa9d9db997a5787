package verifier

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/puzzle"
)

var sequenceMethod = method.Entry[Verifier]{
	Name:    "sequence",
	Summary: "1 if the final list has the whole numbers of the answer column, in their order",
	New:     func() Verifier { return sequenceVerifier{} },
}

// sequenceVerifier checks an answer that is a list of whole numbers, as in a sorting task.
type sequenceVerifier struct{}

func (v sequenceVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	return eachRow(rows, v.check, format.Answer.Name())
}

func (sequenceVerifier) check(row Row) Verdict {
	reply, replyErr := row.Reply()
	// An unusable gold makes the row unscorable even if it has no reply, so that error comes first.
	result, err := puzzle.Sequence(reply, row.JSON(format.Answer.Name()))
	if err != nil {
		return Unscorable(err.Error())
	}
	if replyErr != nil {
		return noAnswer(replyErr)
	}
	return PassOrFail(result.Correct, result.Extracted, result.Reason)
}

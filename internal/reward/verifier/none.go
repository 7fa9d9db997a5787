package verifier

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var noneMethod = method.Entry[Verifier]{
	Name:    "none",
	Summary: "no reward, because the gold answer needs a judge or a checker of your own",
	New:     func() Verifier { return noneVerifier{} },
}

// noneVerifier leaves every row unscorable. The prompts stage assigns it to a row whose gold answer the other
// verifiers would misread, giving 0 to right answers.
type noneVerifier struct{}

func (noneVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	return eachRow(rows, func(Row) Verdict {
		return Verdict{Reason: "no built-in verifier can check this row's gold", Unparsed: true}
	})
}

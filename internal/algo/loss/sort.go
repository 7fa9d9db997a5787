package loss

import (
	"math"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var sortMethod = method.Entry[Loss]{
	Name:    "sort",
	Summary: "the likelihood, weighted by the geometric mean of the policy's and the teacher's probability",
	New:     func() Loss { return sortLoss{} },
}

// sortLoss is SORT's −√(p·q)·log p, with the weight √(p·q) held constant. Here q is the token's probability under the
// teacher, which is the policy itself with a plan of the solution in its prompt.
//
// Source: the weight is second-hand, and the rest is our reading.
type sortLoss struct{ everyRow }

func (sortLoss) Traits() Traits {
	return Traits{Aggregation: SeqMean, Needs: TeacherLogProbs, AnyPolicy: true}
}

func (sortLoss) Compute(rows []*Row) error {
	for token := range tokensOf(rows...) {
		token.weighLikelihood(math.Exp((token.LogProb + token.TeacherLogProb) / 2))
	}
	return nil
}

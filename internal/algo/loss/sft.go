package loss

import "github.com/rlpipe/rlpipe/internal/base/method"

var sftMethod = method.Entry[Loss]{
	Name:    "sft",
	Summary: "the negative log-likelihood, weighted by the advantage if the rows have one",
	New:     func() Loss { return sft{} },
}

// sft is supervised fine-tuning: −A·log p, where A is 1 for rows that have no advantage.
type sft struct{ advantageWeighted }

func (sft) Traits() Traits { return Traits{Aggregation: TokenMean, AnyPolicy: true} }

func (sft) Compute(rows []*Row) error {
	for token := range tokensOf(rows...) {
		token.weighLikelihood(token.Advantage)
	}
	return nil
}

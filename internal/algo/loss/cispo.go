package loss

import "github.com/rlpipe/rlpipe/internal/base/method"

var cispoMethod = method.Entry[Loss]{
	Name:    "cispo",
	Summary: "the policy gradient, weighted by a ratio that is capped",
	New:     func() Loss { return &cispo{} },
}

// cispo is −min(r, cap)·A·log p, with the weight min(r, cap) held constant. So no token ever loses its gradient.
//
// Source: TRL's and verl's code. The cap is TRL's epsilon_high.
type cispo struct {
	advantageWeighted
	cap          float64
	capSetByUser bool
}

func (c *cispo) Settings() []method.Setting {
	return []method.Setting{method.Float(&c.cap, "cap", 5, "the largest ratio").Min(1).NoteGiven(&c.capSetByUser)}
}

func (c *cispo) Traits() Traits {
	return Traits{Aggregation: TokenMean, Needs: Advantages | OldLogProbs, ClipRangeSetByUser: c.capSetByUser}
}

func (c *cispo) Compute(rows []*Row) error {
	for token := range tokensOf(rows...) {
		ratio := token.Ratio()
		token.weighLikelihood(min(ratio, c.cap) * token.Advantage)
		if ratio > c.cap {
			token.Clipped = +1
		}
	}
	return nil
}

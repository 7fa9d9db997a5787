package loss

import (
	"math"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var gspoMethod = method.Entry[Loss]{
	Name:    "gspo",
	Summary: "the clipped loss with one ratio for each row",
	New:     func() Loss { return &gspo{} },
}

// gspo is the clipped loss in which every token of a row has the same ratio: the geometric mean of the tokens' ratios.
//
// Source: TRL's and verl's code.
type gspo struct {
	advantageWeighted
	clipRange
}

func (g *gspo) Settings() []method.Setting { return g.rangeSettings(clipRange{low: 3e-4, high: 4e-4}) }

func (g *gspo) Traits() Traits { return g.clippedTraits(SeqMean) }

func (g *gspo) Compute(rows []*Row) error {
	const maxMeanLogRatio = 10 // keeps the ratio finite
	for _, row := range rows {
		ratio := math.Exp(min(maxMeanLogRatio, row.meanLogRatio()))
		for token := range tokensOf(row) {
			token.Result = g.clipped(token.Advantage, ratio)
		}
	}
	return nil
}

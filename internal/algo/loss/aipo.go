package loss

import (
	"math"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var aipoMethod = method.Entry[Loss]{
	Name:    "aipo",
	Summary: "the clipped loss, plus a weighted likelihood of what advisers wrote",
	New:     func() Loss { return &aipo{} },
}

// aipo is the mean clipped loss of the policy's own tokens, plus the mean of −A·max(p, floor)·log p over the tokens
// that its advisers wrote. The weight A·max(p, floor) is held constant.
//
// Source: our reading of the abstract.
type aipo struct {
	advantageWeighted
	clipRange
	floor float64

	// These describe the current mini-batch.
	advised                map[*Token]bool
	ownScale, advisedScale float64 // factors that turn the mean over all tokens into a separate mean for each kind
}

func (a *aipo) Settings() []method.Setting {
	floor := method.Float(&a.floor, "floor", 0.2, "the least weight of an adviser's token").Min(0).Max(1)
	return append(a.rangeSettings(ppoRange), floor)
}

func (a *aipo) Traits() Traits {
	traits := a.clippedTraits(TokenMean)
	traits.AlsoTrains = &format.Advised
	return traits
}

func (a *aipo) Prepare(minibatch []*Row, onPolicy bool) error {
	a.advised = map[*Token]bool{}
	var ownWeight, advisedWeight float64
	for _, row := range minibatch {
		scan := format.NewScanner(row.Columns)
		marks := format.Advised.Lookup(scan).Values[0]
		if err := scan.Err(); err != nil {
			return err
		}
		for token := range tokensOf(row) {
			if marks != nil && marks[token.Index] {
				a.advised[token] = true
				advisedWeight += row.Weight
			} else {
				ownWeight += row.Weight
			}
		}
	}
	a.ownScale = (ownWeight + advisedWeight) / ownWeight
	a.advisedScale = (ownWeight + advisedWeight) / advisedWeight
	return a.advantageWeighted.Prepare(minibatch, onPolicy)
}

func (a *aipo) Compute(rows []*Row) error {
	for token := range tokensOf(rows...) {
		scale := a.ownScale
		if a.advised[token] {
			scale = a.advisedScale
			token.weighLikelihood(token.Advantage * max(math.Exp(token.LogProb), a.floor))
		} else {
			token.Result = a.clipped(token.Advantage, token.Ratio())
		}
		token.Loss *= scale
		token.Grad *= scale
	}
	return nil
}

package loss

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

// Corrections lists the choices of --importance. The choice "none" is a nil [Term].
var Corrections = method.NewRegistry("importance correction",
	method.Entry[Term]{
		Name:    "none",
		Summary: "the sampler's log-probabilities are not used",
		New:     func() Term { return nil },
	},
	method.Entry[Term]{
		Name:    "truncate",
		Summary: "a weight above the cap becomes the cap",
		New:     func() Term { return &importance{} },
	},
	method.Entry[Term]{
		Name:    "mask",
		Summary: "a weight above the cap becomes 0",
		New:     func() Term { return &importance{zeroAboveCap: true} },
	},
)

// importance multiplies the policy loss by the trainer's probability of a token, or of a row, divided by the sampler's.
// The two probabilities differ when the sampler had an older policy, or rounds differently.
type importance struct {
	cap          float64
	level        string
	zeroAboveCap bool // A weight above the cap becomes 0, instead of the cap.
}

func (im *importance) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&im.cap, "cap", 2, "the largest weight").Above(0),
		method.Choice(&im.level, "level", []string{"token", "sequence"},
			"a weight for each token, or the product of those weights for the whole row"),
	}
}

func (*importance) Needs() Need { return OldLogProbs | SamplerLogProbs }

func (im *importance) Apply(row *Row) {
	rowLogRatio := row.mean(samplerLogRatio) * float64(len(row.Tokens))
	for token := range tokensOf(row) {
		logRatio := rowLogRatio
		if im.level == "token" {
			logRatio = samplerLogRatio(token)
		}
		weight := im.bound(boundedExp(logRatio))
		token.Loss *= weight
		token.Grad *= weight
		floats.Scale(weight, token.TopGrad)
		row.Step.Report("sampling/importance_sampling_ratio/mean", weight)
	}
}

func (im *importance) bound(weight float64) float64 {
	if weight > im.cap && im.zeroAboveCap {
		return 0
	}
	return min(weight, im.cap)
}

// samplerLogRatio is 0 for a token that the sampler did not draw.
func samplerLogRatio(token *Token) float64 {
	if math.IsNaN(token.SamplerLogProb) {
		return 0
	}
	return token.OldLogProb - token.SamplerLogProb
}

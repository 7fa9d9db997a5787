package loss

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

// Corrections lists the choices of --importance. The one that is called none is a nil [Term].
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
		New:     func() Term { return &importance{masks: true} },
	},
)

// importance weighs the policy loss by how much likelier the trainer finds a token, or a row, than the sampler did.
// The two differ when the sampler had an older policy, or rounds in another way.
type importance struct {
	cap   float64
	level string
	masks bool
}

func (c *importance) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&c.cap, "cap", 2, "the largest weight").Above(0),
		method.Choice(&c.level, "level", []string{"token", "sequence"},
			"a weight for each token, or their product for all of a row"),
	}
}

func (*importance) Needs() Need { return OldLogProbs | SamplerLogProbs }

func (c *importance) Apply(row *Row) {
	rowLogRatio := row.mean(samplerLogRatio) * float64(len(row.Tokens))
	for token := range tokensOf(row) {
		logRatio := rowLogRatio
		if c.level == "token" {
			logRatio = samplerLogRatio(token)
		}
		weight := c.bound(boundedExp(logRatio))
		token.Loss *= weight
		token.Grad *= weight
		floats.Scale(weight, token.TopGrad)
		row.Step.Report("sampling/importance_sampling_ratio/mean", weight)
	}
}

func (c *importance) bound(weight float64) float64 {
	if weight > c.cap && c.masks {
		return 0
	}
	return min(weight, c.cap)
}

// samplerLogRatio is 0 for a token that the sampler did not draw.
func samplerLogRatio(token *Token) float64 {
	if math.IsNaN(token.SamplerLogProb) {
		return 0
	}
	return token.OldLogProb - token.SamplerLogProb
}

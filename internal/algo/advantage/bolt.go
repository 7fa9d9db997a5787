package advantage

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var boltMethod = method.Entry[Estimator]{
	Name:    "bolt",
	Summary: "weights for --loss sft: exp(reward / beta), divided by its mean over the group",
	New:     func() Estimator { return &bolt{} },
}

// bolt gives the weights of Boltzmann-targeted fine-tuning, for rollouts that the reference policy sampled:
//
//	A = exp(r / beta) / the group's mean of exp(r / beta)
//
// Source: our reading of the abstract, which states the weight.
type bolt struct {
	beta float64
}

func (b *bolt) Settings() []method.Setting {
	return []method.Setting{method.Float(&b.beta, "beta", 0.5, "the temperature that divides the reward").Above(0)}
}

func (*bolt) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (b *bolt) Estimate(step *Step) error {
	var effectiveSizes []float64
	for _, group := range step.Groups {
		weights := softmax(group.Map(func(r *Rollout) float64 { return r.Reward / b.beta }))
		effectiveSizes = append(effectiveSizes, 1/floats.Dot(weights, weights))
		floats.Scale(float64(len(group)), weights)
		group.SetAdvantages(weights)
	}
	step.Report("effective_sample_size", stat.Mean(effectiveSizes, nil))
	return nil
}

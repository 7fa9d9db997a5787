package advantage

import (
	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var ucpoMethod = method.Entry[Estimator]{
	Name:    "ucpo",
	Summary: "grpo, with more advantage for the less likely of a group's correct rollouts",
	New:     func() Estimator { return &ucpo{} },
}

// ucpo is uniform-correct policy optimization. It moves advantage from a group's likely correct rollouts to its
// unlikely correct rollouts. Among the n rollouts of a group that have a positive reward:
//
//	q = softmax(the rollout's mean token log-probability)
//	w = (1 / q) / Σ (1 / q)
//	A = A_grpo · (1 − tau + tau · n · w)
//
// The other rollouts keep GRPO's advantage.
//
// Source: the authors' code.
type ucpo struct {
	tau float64
}

func (u *ucpo) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&u.tau, "tau", 0.2,
			"the share of the correct rollouts' advantage that is redistributed by rarity").Min(0).Max(1),
	}
}

func (*ucpo) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (u *ucpo) Estimate(step *Step) error {
	const stdEps, minProbability = 1e-8, 1e-6
	logProbs, err := step.LogProbs()
	if err != nil {
		return err
	}
	for _, group := range step.Groups {
		group.SetAdvantages(standardize(group.Rewards(), sampleStd(stdEps)))
		positive := group.Filter(hasPositiveReward)
		rarities := make([]float64, len(positive))
		for i, q := range softmax(positive.Map(logProbs.Mean)) {
			rarities[i] = 1 / max(q, minProbability)
		}
		total := floats.Sum(rarities)
		for i, r := range positive {
			r.Advantage *= 1 - u.tau + u.tau*float64(len(positive))*rarities[i]/total
		}
	}
	return nil
}

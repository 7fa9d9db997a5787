package advantage

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var agpoMethod = method.Entry[Estimator]{
	Name:    "agpo",
	Summary: "a damped group advantage, with a fixed penalty for every wrong rollout",
	New:     func() Estimator { return &agpo{} },
}

// agpo is the asymmetric group advantage. With y = 1 for a correct rollout and −1 for a wrong one:
//
//	A = (y − mean) / √(variance + delta²), minus penalty if the rollout is wrong
//
// Source: second-hand. The constants are ours.
type agpo struct {
	delta   float64
	penalty float64
}

func (a *agpo) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&a.delta, "delta", 2, "delta squared is added to the group's variance").Min(0),
		method.Float(&a.penalty, "penalty", 1, "subtracted from a wrong rollout's advantage").Min(0),
	}
}

func (*agpo) Needs() Needs { return Needs{Verdicts: true, Groups: true} }

func (a *agpo) Estimate(step *Step) error {
	dampedStd := func(x []float64) float64 { return math.Hypot(stat.PopStdDev(x, nil), a.delta) }
	for _, group := range step.Groups {
		group.SetAdvantages(standardize(group.Map(signedVerdict), dampedStd))
		for _, r := range group {
			if !r.Correct {
				r.Advantage -= a.penalty
			}
		}
	}
	return nil
}

func signedVerdict(r *Rollout) float64 {
	if r.Correct {
		return 1
	}
	return -1
}

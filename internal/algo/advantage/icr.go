package advantage

import (
	"math"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var icrMethod = method.Entry[Estimator]{
	Name:    "icr",
	Summary: "grpo, with a bonus for each group's shortest correct rollouts",
	New:     func() Estimator { return &icr{} },
}

// icr is implicit compression regularization. If k correct rollouts of a group tie for the shortest:
//
//	A = A_grpo + alpha / k    for each of those k
//	A = A_grpo                for the other rollouts
//
// Source: our reading of the abstract.
type icr struct {
	alpha float64
}

func (i *icr) Settings() []method.Setting {
	return []method.Setting{method.Float(&i.alpha, "alpha", 0.5, "the bonus; tied rollouts share it").Min(0)}
}

func (*icr) Needs() Needs { return Needs{Rewards: true, Verdicts: true, Groups: true} }

func (i *icr) Estimate(step *Step) error {
	lengths, err := step.Lengths()
	if err != nil {
		return err
	}
	setGRPOAdvantages(step.Groups...)
	for _, group := range step.Groups {
		correct := group.Filter(isCorrect)
		minLength := math.MaxInt
		for _, r := range correct {
			minLength = min(minLength, lengths[r.Row])
		}
		shortest := correct.Filter(func(r *Rollout) bool { return lengths[r.Row] == minLength })
		for _, r := range shortest {
			r.Advantage += i.alpha / float64(len(shortest))
		}
	}
	return nil
}

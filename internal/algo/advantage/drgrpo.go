package advantage

import "github.com/rlpipe/rlpipe/internal/base/method"

var drGRPOMethod = method.Entry[Estimator]{
	Name:    "dr-grpo",
	Summary: "the reward minus its group's mean",
	New:     func() Estimator { return drGRPO{} },
}

// drGRPO centers the rewards within each group, and does not divide by their standard deviation:
//
//	A = r − mean
//
// Source: TRL's and verl's code.
type drGRPO struct{}

func (drGRPO) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (drGRPO) Estimate(step *Step) error {
	for _, group := range step.Groups {
		group.SetAdvantages(center(group.Rewards()))
	}
	return nil
}

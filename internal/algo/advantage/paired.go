package advantage

import "github.com/rlpipe/rlpipe/internal/base/method"

var pairedMethod = method.Entry[Estimator]{
	Name:    "paired",
	Summary: "the reward minus its group's mean, divided by the population standard deviation",
	New:     func() Estimator { return paired{} },
}

// paired is DPA-GRPO's estimator, for the pairs of actions that "rounds dpa-grpo" writes:
//
//	A = (r − mean) / the population standard deviation
//
// So a group of two gets 1 and −1, or 0 on a tie.
//
// Source: the authors' code.
type paired struct{}

func (paired) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (paired) Estimate(step *Step) error {
	for _, group := range step.Groups {
		group.SetAdvantages(standardize(group.Rewards(), populationStd(0)))
	}
	return nil
}

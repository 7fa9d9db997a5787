package advantage

import "github.com/rlpipe/rlpipe/internal/base/method"

var vprMethod = method.Entry[Estimator]{
	Name:    "vpr",
	Summary: "the reward minus its group's mean, whitened over the groups whose rewards differ",
	New:     func() Estimator { return vpr{} },
}

// vpr is the estimator of verifiable process rewards, for the rows that "rounds vpr" writes. A group is the candidate
// moves at one state of a game. Groups whose candidates all have the same reward are left out of the loss. For the
// other groups:
//
//	A = (r − the group's mean) / the population standard deviation of those differences over the step
//
// Source: the authors' code.
type vpr struct{}

func (vpr) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (vpr) Estimate(step *Step) error {
	var kept Group
	var centered []float64
	for _, group := range step.Groups {
		rewards := group.Rewards()
		if allEqual(rewards) {
			for _, r := range group {
				r.LeftOut = true
			}
			continue
		}
		kept = append(kept, group...)
		centered = append(centered, center(rewards)...)
	}
	kept.SetAdvantages(standardize(centered, populationStd(0)))
	return nil
}

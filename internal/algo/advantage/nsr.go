package advantage

import "github.com/rlpipe/rlpipe/internal/base/method"

var nsrMethod = method.Entry[Estimator]{
	Name:    "nsr",
	Summary: "-1 for a wrong rollout; correct ones are left out of the loss",
	New:     func() Estimator { return nsr{} },
}

// nsr is negative sample reinforcement, the half of W-REINFORCE that learns from wrong rollouts:
//
//	A = −1 if the rollout is wrong
//
// Source: the authors' code.
type nsr struct{}

func (nsr) Needs() Needs { return Needs{Verdicts: true} }

func (nsr) Estimate(step *Step) error {
	for _, r := range step.Rollouts() {
		if r.Correct {
			r.LeftOut = true
		} else {
			r.Advantage = -1
		}
	}
	return nil
}

package advantage

import "github.com/rlpipe/rlpipe/internal/base/method"

var psrMethod = method.Entry[Estimator]{
	Name:    "psr",
	Summary: "1 for a correct rollout; wrong ones are left out of the loss",
	New:     func() Estimator { return psr{} },
}

// psr is positive sample reinforcement, the half of W-REINFORCE that learns from correct rollouts:
//
//	A = 1 if the rollout is correct
//
// Source: the authors' code.
type psr struct{}

func (psr) Needs() Needs { return Needs{Verdicts: true} }

func (psr) Estimate(step *Step) error {
	for _, r := range step.Rollouts() {
		if r.Correct {
			r.Advantage = 1
		} else {
			r.LeftOut = true
		}
	}
	return nil
}

package advantage

import "github.com/rlpipe/rlpipe/internal/base/method"

var signMethod = method.Entry[Estimator]{
	Name:    "sign",
	Summary: "1 for a correct rollout, and -1 for a wrong one",
	New:     func() Estimator { return sign{} },
}

// sign has no baseline, so a group whose rollouts are all correct or all wrong still gives a gradient:
//
//	A = 1 if the rollout is correct, and −1 if it is wrong
//
// Source: our reading of the abstract, which states the formula.
type sign struct{}

func (sign) Needs() Needs { return Needs{Verdicts: true} }

func (sign) Estimate(step *Step) error {
	setByVerdict(step.Rollouts(), 1, -1)
	return nil
}

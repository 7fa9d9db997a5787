package advantage

import "github.com/rlpipe/rlpipe/internal/base/method"

var popoMethod = method.Entry[Estimator]{
	Name:    "popo",
	Summary: "weights for --loss popo: a softmax over the likelihoods of the rollouts with a positive reward",
	New:     func() Estimator { return popo{} },
}

// popo gives the weights of positive-only policy optimization. Among a group's rollouts with a positive reward:
//
//	A = softmax(the rollout's mean token log-probability)
//
// The other rollouts get 0.
//
// Source: the authors' code.
type popo struct{}

func (popo) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (popo) Estimate(step *Step) error {
	logProbs, err := step.LogProbs()
	if err != nil {
		return err
	}
	for _, group := range step.Groups {
		positive := group.Filter(hasPositiveReward)
		positive.SetAdvantages(softmax(positive.Map(logProbs.Mean)))
	}
	return nil
}

package advantage

import (
	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var rlooMethod = method.Entry[Estimator]{
	Name:    "rloo",
	Summary: "the reward minus the mean reward of the other rollouts in its group",
	New:     func() Estimator { return &rloo{} },
}

// rloo is REINFORCE with a leave-one-out baseline:
//
//	R = r − kl · Σ_t (ln π_t − ln π_ref,t)
//	A = R − the mean of R over the group's other rollouts
//
// Source: TRL's and verl's code.
type rloo struct {
	kl float64
}

func (rl *rloo) Settings() []method.Setting { return []method.Setting{klSetting(&rl.kl)} }

func (*rloo) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (rl *rloo) Estimate(step *Step) error {
	penalties := make(TokenValues, step.Rows.Len())
	if rl.kl != 0 {
		var err error
		penalties, err = klPenalties(step, rl.kl)
		if err != nil {
			return err
		}
	}
	penalizedReward := func(r *Rollout) float64 {
		total := r.Reward
		for _, penalty := range penalties[r.Row] {
			total -= penalty
		}
		return total
	}
	for _, group := range step.Groups {
		group.SetAdvantages(leaveOneOut(group.Map(penalizedReward)))
	}
	return nil
}

// leaveOneOut subtracts from each reward the mean of the others, in place, and returns the results.
// For n rewards that is the same as n / (n − 1) times the centered reward.
func leaveOneOut(rewards []float64) []float64 {
	n := len(rewards)
	center(rewards)
	floats.Scale(float64(n)/float64(max(1, n-1)), rewards)
	return rewards
}

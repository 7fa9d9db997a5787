package advantage

import (
	"errors"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var reinforcePPMethod = method.Entry[Estimator]{
	Name:    "reinforce-pp",
	Summary: "each token's return, whitened over the whole step",
	New:     func() Estimator { return &reinforcePP{} },
}

// reinforcePP is REINFORCE++. The reward arrives at the last token, and every token pays a KL penalty.
// G_t is the return from token t onwards, and T is the last token:
//
//	penalty_t = kl · (ln π_t − ln π_ref,t)
//	G_T       = r − penalty_T
//	G_t       = gamma · G_{t+1} − penalty_t
//	A_t       = (G_t − mean of G) / √(variance of G + 1e-8)
//
// The mean and the variance are taken over all the step's tokens.
//
// Source: verl's code.
type reinforcePP struct {
	baseline bool
	kl       float64
	gamma    float64
}

func (rp *reinforcePP) Settings() []method.Setting {
	return []method.Setting{
		method.Bool(&rp.baseline, "baseline", false, "first subtract the group's mean from the reward"),
		klSetting(&rp.kl),
		method.Float(&rp.gamma, "gamma", 1, "the discount for each token").Min(0).Max(1),
	}
}

func (rp *reinforcePP) Needs() Needs { return Needs{Rewards: true, Groups: rp.baseline} }

func (rp *reinforcePP) Estimate(step *Step) error {
	penalties, err := klPenaltiesOrZeros(step, rp.kl)
	if err != nil {
		return err
	}
	var returns []float64 // the return of every token, one rollout after another
	for _, group := range step.Groups {
		rewards := group.Rewards()
		if rp.baseline {
			center(rewards)
		}
		for i, r := range group {
			returns = append(returns, rp.discountedReturns(rewards[i], penalties[r.Row])...)
		}
	}
	if len(returns) < 2 && len(step.Groups) > 0 {
		return errors.New("whitening needs at least two scored tokens in a step")
	}

	whiten(returns)
	for _, r := range step.Rollouts() {
		length := len(penalties[r.Row])
		r.TokenAdvantages = returns[:length]
		r.Advantage = meanOrZero(r.TokenAdvantages)
		returns = returns[length:]
	}
	return nil
}

func (rp *reinforcePP) discountedReturns(reward float64, penalties []float64) []float64 {
	returns := make([]float64, len(penalties))
	future := reward
	for t, penalty := range slices.Backward(penalties) {
		returns[t] = future - penalty
		future = rp.gamma * returns[t]
	}
	return returns
}

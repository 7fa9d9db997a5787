package advantage

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var reinforcePPMethod = method.Entry[Estimator]{
	Name:    "reinforce-pp",
	Summary: "each token's return, whitened over the whole step",
	New:     func() Estimator { return &reinforcePP{} },
}

// reinforcePP is REINFORCE++. The reward arrives at the last token, and every token pays a KL penalty:
//
//	G_t = gamma · G_t+1 − kl · (ln π_t − ln π_ref,t), where the last token has r in place of gamma · G_t+1
//	A_t = (G_t − mean) / √(variance + 1e-8), over all the step's tokens
//
// Source: verl's code.
type reinforcePP struct {
	baseline bool
	kl       float64
	gamma    float64
}

func (p *reinforcePP) Settings() []method.Setting {
	return []method.Setting{
		method.Bool(&p.baseline, "baseline", false, "first subtract the group's mean from the reward"),
		klSetting(&p.kl),
		method.Float(&p.gamma, "gamma", 1, "the discount for each token").Min(0).Max(1),
	}
}

func (p *reinforcePP) Needs() Needs { return Needs{Rewards: true, Groups: p.baseline} }

func (p *reinforcePP) Estimate(step *Step) error {
	penalties, err := p.penalties(step)
	if err != nil {
		return err
	}
	var returns []float64 // of all tokens, rollout after rollout
	for _, group := range step.Groups {
		rewards := group.Rewards()
		if p.baseline {
			center(rewards)
		}
		for i, r := range group {
			returns = append(returns, p.discountedReturns(rewards[i], penalties[r.Row])...)
		}
	}
	if len(returns) < 2 && len(step.Groups) > 0 {
		return errors.New("whitening needs at least two scored tokens in a step")
	}

	const varianceEps = 1e-8
	standardize(returns, func(x []float64) float64 { return math.Sqrt(stat.Variance(x, nil) + varianceEps) })
	for _, r := range step.Rollouts() {
		length := len(penalties[r.Row])
		r.TokenAdvantages = returns[:length]
		r.Advantage = meanOrZero(r.TokenAdvantages)
		returns = returns[length:]
	}
	return nil
}

// penalties returns each token's KL penalty. With a coefficient of 0 the rows need no log-probabilities.
func (p *reinforcePP) penalties(step *Step) (TokenValues, error) {
	if p.kl != 0 {
		return klPenalties(step, p.kl)
	}
	lengths, err := step.Lengths()
	if err != nil {
		return nil, err
	}
	zeros := make(TokenValues, len(lengths))
	for row, length := range lengths {
		zeros[row] = make([]float64, length)
	}
	return zeros, nil
}

func (p *reinforcePP) discountedReturns(reward float64, penalties []float64) []float64 {
	returns := make([]float64, len(penalties))
	future := reward
	for t, penalty := range slices.Backward(penalties) {
		returns[t] = future - penalty
		future = p.gamma * returns[t]
	}
	return returns
}

package advantage

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var gaeMethod = method.Entry[Estimator]{
	Name:    "gae",
	Summary: "generalised advantage estimation, from the values of a critic",
	New:     func() Estimator { return &gae{} },
}

// gae is generalised advantage estimation. V_t is the critic's value before token t is drawn, and is 0 after the last
// token. That token also gets the row's reward, and every token pays a KL penalty:
//
//	δ_t = r_t + gamma · V_{t+1} − V_t
//	A_t = δ_t + gamma · lambda · A_{t+1}
//	R_t = A_t + V_t
//
// R is the critic's target. Only after that is A whitened over the step's tokens. Masked tokens are passed over.
//
// Source: verl's code.
type gae struct {
	gamma, lambda float64
	kl            float64
	whiten        bool
	warmup        int
}

func (g *gae) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&g.gamma, "gamma", 1, "the discount for each token").Min(0).Max(1),
		method.Float(&g.lambda, "lambda", 1, "0 trusts the next token's value, and 1 waits for the reward").Min(0).Max(1),
		klSetting(&g.kl),
		method.Bool(&g.whiten, "whiten", true, "give the step's advantages a mean of 0 and a variance of 1"),
		method.Int(&g.warmup, "warmup", 0, "the first steps, in which every advantage is 0 and only the critic learns").
			Min(0),
	}
}

func (*gae) Needs() Needs { return Needs{Rewards: true} }

func (g *gae) Estimate(step *Step) error {
	values, err := step.PerToken(format.Values)
	if err != nil {
		return err
	}
	penalties, err := klPenaltiesOrZeros(step, g.kl)
	if err != nil {
		return err
	}
	var advantages, returns []float64 // of every token, one rollout after another
	for _, r := range step.Rollouts() {
		own := g.advantages(r.Reward, values[r.Row], penalties[r.Row])
		r.Returns = floats.AddTo(make([]float64, len(own)), own, values[r.Row])
		advantages = append(advantages, own...)
		returns = append(returns, r.Returns...)
	}
	step.Report("critic/explained_variance", explainedVariance(returns, advantages))

	switch {
	case step.Number < int64(g.warmup):
		clear(advantages)
	case g.whiten && len(advantages) < 2 && len(step.Groups) > 0:
		return errors.New("whitening needs at least two scored tokens in a step")
	case g.whiten:
		whiten(advantages)
	}
	for _, r := range step.Rollouts() {
		r.TokenAdvantages = advantages[:len(r.Returns)]
		r.Advantage = meanOrZero(r.TokenAdvantages)
		advantages = advantages[len(r.Returns):]
	}
	return nil
}

func (g *gae) advantages(reward float64, values, penalties []float64) []float64 {
	advantages := make([]float64, len(values))
	future := reward // what follows the token: the reward, or the discounted value of the next token
	carried := 0.0
	for t, value := range slices.Backward(values) {
		advantages[t] = future - penalties[t] - value + carried
		future = g.gamma * value
		carried = g.gamma * g.lambda * advantages[t]
	}
	return advantages
}

// explainedVariance is 1 for a critic without errors, and 0 for one that is no better than a constant.
// It is NaN if the returns do not vary.
func explainedVariance(returns, residuals []float64) float64 {
	const rounding = 1e-12 // equal rewards give returns that differ in their last bits
	if len(returns) < 2 || stat.Variance(returns, nil) < rounding {
		return math.NaN()
	}
	return 1 - stat.Variance(residuals, nil)/stat.Variance(returns, nil)
}

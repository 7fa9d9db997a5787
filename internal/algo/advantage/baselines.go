package advantage

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// grpoEps is verl's. The methods that start from GRPO's advantage use it.
const grpoEps = 1e-6

// grpo divides by the sample standard deviation, as TRL and verl do.
func (g Group) grpo(eps float64) { g.set(standardise(g.values(reward), stat.StdDev, eps)) }

// drGRPO takes away the mean, and does not divide.
func (g Group) drGRPO() { g.set(centre(g.values(reward))) }

// centredOverStep centres each group, and divides by the spread of the whole step.
func centredOverStep(s *Step, eps float64) {
	spread := stat.StdDev(s.All().values(reward), nil) + eps
	for _, g := range s.Groups {
		if deviations := centre(g.values(reward)); !allEqual(deviations) {
			floats.Scale(1/spread, deviations)
			g.set(deviations)
		}
	}
}

// withKL is what a KL term in the reward needs, if there is one.
func withKL(beta float64) Need {
	if beta == 0 {
		return 0
	}
	return LogProbs | Reference
}

// penalty is beta times k1 at one token.
func (r *Rollout) penalty(beta float64, t int) float64 {
	if beta == 0 {
		return 0
	}
	return beta * (r.LogProbs[t] - r.Ref[t])
}

func (g Group) rloo(beta float64) {
	g.set(centre(g.values(func(r *Rollout) float64 {
		total := r.Reward
		for t := range r.Length {
			total -= r.penalty(beta, t)
		}
		return total
	})))
	for _, r := range g {
		r.Advantage *= float64(len(g)) / float64(max(1, len(g)-1))
	}
}

// reinforcePP gives each token its discounted return, whitened over the step's tokens.
func reinforcePP(s *Step, beta, gamma float64, baseline bool) error {
	for _, g := range s.Groups {
		if g.set(g.values(reward)); baseline {
			g.drGRPO()
		}
	}
	all := s.All()
	for _, r := range all {
		r.TokenAdvantages = make([]float64, r.Length)
		for t, later := r.Length-1, r.Advantage; t >= 0; t-- {
			r.TokenAdvantages[t] = later - r.penalty(beta, t)
			later = gamma * r.TokenAdvantages[t]
		}
	}
	returns := all.tokens(func(r *Rollout) []float64 { return r.TokenAdvantages })
	if len(returns) < 2 && len(all) > 0 {
		return errors.New("whitening needs at least two scored tokens in a step")
	}
	returns = standardise(returns, func(x, _ []float64) float64 { return math.Sqrt(stat.Variance(x, nil) + 1e-8) }, 0)
	for _, r := range all {
		r.TokenAdvantages, returns = returns[:r.Length], returns[r.Length:]
		r.Advantage = floats.Sum(r.TokenAdvantages) / float64(max(1, r.Length))
	}
	return nil
}

// byVerdict gives correct and wrong rollouts a fixed advantage. Those that would get 0 are left out.
func byVerdict(right, wrong float64) Estimator {
	return eachGroup(Verdicts, func(g Group) {
		for _, r := range g {
			if r.Advantage = wrong; r.Correct {
				r.Advantage = right
			}
			r.LeftOut = r.Advantage == 0
		}
	})
}

package advantage

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// agpo centres rewards of ±1, softens the division by delta, and adds a penalty for being wrong.
func (g Group) agpo(delta, penalty float64) {
	signs := g.values(func(r *Rollout) float64 { return 2*Group{r}.accuracy() - 1 })
	g.set(standardise(signs, func(x, _ []float64) float64 { return math.Hypot(stat.PopStdDev(x, nil), delta) }, 0))
	for _, r := range g {
		if !r.Correct {
			r.Advantage -= penalty
		}
	}
}

// An nsr rewards correct rollouts a little and penalises wrong ones, by schedule and by confidence.
type nsr struct {
	schedule               string // "constant" is W-REINFORCE's
	lambda                 float64
	least, most, kappa     float64 // of the penalty's schedule
	alpha, leastConfidence float64
}

func (n nsr) estimator() Estimator {
	needs := Verdicts
	if n.schedule != "constant" {
		needs |= Planned
	}
	if n.alpha != 0 {
		needs |= LogProbs
	}
	return Estimator{needs, func(s *Step) error {
		lambda, penalty := n.lambda, 1.0
		if n.schedule != "constant" {
			done := min(1, float64(s.Number)/float64(s.Planned))
			left := map[string]float64{
				"exponential": math.Exp(-n.kappa * float64(s.Number)), "cosine": (1 + math.Cos(math.Pi*done)) / 2, "accuracy": 1 - s.All().accuracy(),
			}[n.schedule]
			lambda, penalty = 0.05+0.15*done, n.least+(n.most-n.least)*left
			s.Report("positive_weight", lambda)
			s.Report("negative_weight", penalty)
		}
		for _, r := range s.All() {
			if r.Advantage = lambda; !r.Correct {
				r.Advantage = -penalty * max(n.leastConfidence, math.Exp(n.alpha*meanLogProb(r)))
			}
		}
		return nil
	}}
}

// icr shares a bonus among the shortest correct rollouts.
func (g Group) icr(bonus float64) {
	g.grpo(grpoEps)
	right := g.where(isCorrect)
	shortest := right.where(func(r *Rollout) bool {
		return !slices.ContainsFunc(right, func(other *Rollout) bool { return other.Length < r.Length })
	})
	for _, r := range shortest {
		r.Advantage += bonus / float64(len(shortest))
	}
}

// ucpo moves the share tau of the positive rollouts' advantage towards the less likely ones.
func (g Group) ucpo(tau float64) {
	g.grpo(1e-8)
	positive := g.where(isPositive)
	rarity := softmax(positive.values(meanLogProb))
	for i, q := range rarity {
		rarity[i] = 1 / max(q, 1e-6)
	}
	for i, r := range positive {
		r.Advantage *= 1 - tau + tau*float64(len(positive))*rarity[i]/floats.Sum(rarity)
	}
}

// bolt gives weights for a likelihood: exp(reward / beta) over its group's mean.
func bolt(s *Step, beta float64) error {
	var effective []float64
	for _, g := range s.Groups {
		weights := softmax(g.values(func(r *Rollout) float64 { return r.Reward / beta }))
		effective = append(effective, 1/floats.Dot(weights, weights))
		floats.Scale(float64(len(g)), weights)
		g.set(weights)
	}
	s.Report("effective_sample_size", stat.Mean(effective, nil))
	return nil
}

// popo gives weights to the positive rollouts, more to the likelier.
func (g Group) popo() {
	positive := g.where(isPositive)
	positive.set(softmax(positive.values(meanLogProb)))
}

// ReportWrongWinners adds the share of rollouts with a positive advantage that are not correct, as partial credit makes them.
func (s *Step) ReportWrongWinners() {
	s.Report("frac_positive_incorrect", 1-s.All().where(func(r *Rollout) bool { return r.Advantage > 0 }).accuracy())
}

package stats

import (
	"errors"
	"fmt"
	"math"
)

// TargetRate returns an analysis that finds the KL coefficient at which training would reach a pass rate.
//
// With rewards of 0 and 1, the policy that maximises E[reward] - beta*KL(policy || base) is proportional to
// base(y)*exp(reward(y)/beta). On a prompt that the base model passes at the rate a, its pass rate is
//
//	a / (a + (1 - a)*exp(-1/beta))
//
// The analysis reports kl_coefficient, the beta at which the mean of this over prompts is the target, and
// kl_from_base, the mean KL divergence of that policy.
//
// Source: derived from the abstract of "Binary Rewards: Fundamental Challenges".
func TargetRate(target float64) Analysis { return targetRate{target: target} }

// targetRate is its own accumulator.
type targetRate struct {
	target    float64
	baseRates []float64 // one for each prompt
}

func (t targetRate) start(scope) []accumulator { return []accumulator{&targetRate{target: t.target}} }

func (t *targetRate) add(p, _ *prompt) {
	if p.attempts() == 0 {
		return
	}
	// Half a pass and half a failure are added, because a few samples never show that a rate is exactly 0 or 1.
	t.baseRates = append(t.baseRates, (p.correct.sum+0.5)/float64(p.attempts()+1))
}

func (t *targetRate) results() ([]result, error) {
	if t.baseRates == nil {
		return nil, errors.New("--target-rate needs rows with correct; verify --correct-at REWARD sets it")
	}
	beta, err := coefficientFor(t.baseRates, t.target)
	if err != nil {
		return nil, err
	}
	var kl tally
	for _, base := range t.baseRates {
		kl.add(bernoulliKL(optimalPassRate(base, beta), base))
	}
	return []result{pointResult("kl_coefficient", beta), pointResult("kl_from_base", kl.mean())}, nil
}

func optimalPassRate(baseRate, beta float64) float64 {
	return baseRate / (baseRate + (1-baseRate)*math.Exp(-1/beta))
}

// coefficientFor finds beta by bisection on a logarithmic scale. Each base rate must lie strictly between 0 and 1.
func coefficientFor(baseRates []float64, target float64) (float64, error) {
	const (
		minBeta    = 1e-6
		maxBeta    = 1e6 // leaves the base policy all but unchanged
		bisections = 100
	)
	meanRate := func(beta float64) float64 {
		var rates tally
		for _, base := range baseRates {
			rates.add(optimalPassRate(base, beta))
		}
		return rates.mean()
	}
	ownRate := meanRate(maxBeta)
	if ownRate >= target {
		return 0, fmt.Errorf("the target rate %g is not above the model's own, which is about %.3g", target, ownRate)
	}
	low := minBeta
	high := maxBeta
	for range bisections {
		middle := math.Sqrt(low * high)
		if meanRate(middle) > target {
			low = middle
		} else {
			high = middle
		}
	}
	return high, nil
}

// bernoulliKL returns the KL divergence between two pass rates. It equals that between the two policies,
// because the optimal policy scales all correct completions by one factor and all wrong ones by another.
func bernoulliKL(rate, baseRate float64) float64 {
	term := func(p, q float64) float64 { return p * math.Log(max(p, math.SmallestNonzeroFloat64)/q) }
	return term(rate, baseRate) + term(1-rate, 1-baseRate)
}

package stats

import (
	"fmt"
	"math"
)

// Validity is the pass rate of the policy that maximises the reward, 0 or 1, less beta times its KL
// divergence from a base policy with the given pass rate.
func Validity(base, beta float64) float64 { return base / (base + (1-base)*math.Exp(-1/beta)) }

// CoefficientFor is the beta at which the prompts' mean Validity is target. Each base rate lies strictly between 0 and 1.
func CoefficientFor(bases []float64, target float64) (float64, error) {
	mean := func(beta float64) float64 {
		var t tally
		for _, base := range bases {
			t.add(Validity(base, beta))
		}
		return t.mean()
	}
	low, high := 1e-6, 1e6
	if mean(high) >= target {
		return 0, fmt.Errorf("the target rate %g is not above the model's own, which is about %.3g", target, mean(high))
	}
	for range 100 {
		if middle := math.Sqrt(low * high); mean(middle) > target {
			low = middle
		} else {
			high = middle
		}
	}
	return high, nil
}

// divergence is the KL divergence between two pass rates, which is also that of the two policies.
func divergence(rate, base float64) float64 {
	term := func(p, q float64) float64 { return p * math.Log(max(p, math.SmallestNonzeroFloat64)/q) }
	return term(rate, base) + term(1-rate, 1-base)
}

// baseRate adds half a pass and half a failure, as a few samples never show that a rate is 0 or 1.
func (p *prompt) baseRate() float64 { return (p.correct.sum + 0.5) / float64(p.attempts()+1) }

func targetResults(bases []float64, target float64) ([]result, error) {
	if bases == nil {
		return nil, fmt.Errorf("--target-rate needs rows with correct; verify --correct-at REWARD sets it")
	}
	beta, err := CoefficientFor(bases, target)
	var kl tally
	for _, base := range bases {
		kl.add(divergence(Validity(base, beta), base))
	}
	return []result{{"kl_coefficient", Estimate{beta, math.NaN(), math.NaN()}}, {"kl_from_base", Estimate{kl.mean(), math.NaN(), math.NaN()}}}, err
}

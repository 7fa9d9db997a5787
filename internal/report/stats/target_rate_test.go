package stats

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestTargetRateMatchesWorkedExamples(t *testing.T) {
	beta, err := coefficientFor([]float64{0.1}, 0.9)
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct{ got, want float64 }{
		"beta from 0.1 to 0.9":       {beta, 0.22756},
		"KL from 0.1 to 0.9":         {bernoulliKL(optimalPassRate(0.1, beta), 0.1), 1.75778},
		"KL from 0.9 to 1":           {bernoulliKL(1, 0.9), 0.105361},
		"rate from 0.1 at beta 0.5":  {optimalPassRate(0.1, 0.5), 0.450853},
		"rate from 0.25 at beta 0.5": {optimalPassRate(0.25, 0.5), 0.711235},
	} {
		if math.Abs(test.got-test.want) > 1e-5 {
			t.Errorf("%s: got %v, want %v", name, test.got, test.want)
		}
	}
}

func TestATargetBelowTheModelsOwnRateIsRefused(t *testing.T) {
	if _, err := coefficientFor([]float64{0.5, 0.9}, 0.6); err == nil {
		t.Error("there is a coefficient for it")
	}
}

func TestCoefficientForInvertsTheOptimalPassRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		baseRates := rapid.SliceOfN(rapid.Float64Range(0.01, 0.99), 1, 5).Draw(t, "base rates")
		beta := rapid.Float64Range(0.1, 10).Draw(t, "beta")
		var rates tally
		for _, base := range baseRates {
			rates.add(optimalPassRate(base, beta))
		}
		got, err := coefficientFor(baseRates, rates.mean())
		if err != nil || math.Abs(got-beta) > 1e-6 {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

package stats

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"
)

func TestValidityWorkedExamples(t *testing.T) {
	beta, err := CoefficientFor([]float64{0.1}, 0.9)
	got := []float64{beta, divergence(Validity(0.1, beta), 0.1), divergence(1, 0.9), Validity(0.1, 0.5), Validity(0.25, 0.5)}
	if want := []float64{0.22756, 1.75778, 0.105361, 0.450853, 0.711235}; err != nil || !floats.EqualApprox(got, want, 1e-5) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := CoefficientFor([]float64{0.5, 0.9}, 0.6); err == nil {
		t.Error("a target below the model's own rate has a coefficient")
	}
}

func TestCoefficientInvertsValidity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bases, beta := rapid.SliceOfN(rapid.Float64Range(0.01, 0.99), 1, 5).Draw(t, "bases"), rapid.Float64Range(0.1, 10).Draw(t, "beta")
		var mean tally
		for _, base := range bases {
			mean.add(Validity(base, beta))
		}
		if got, err := CoefficientFor(bases, mean.mean()); err != nil || math.Abs(got-beta) > 1e-6 {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestUnevenPromptsGiveMoreFlatGroupsThanPredicted(t *testing.T) {
	var flat flatForecast
	flat.add(&prompt{groups: []*group{{scores: make([]float64, 4)}}})
	if got := []float64{(flat.at(0.1) + flat.at(0.9)) / 2, flat.at(0.5)}; !floats.EqualApprox(got, []float64{0.6562, 0.125}, 1e-9) {
		t.Errorf("got %v", got)
	}
}

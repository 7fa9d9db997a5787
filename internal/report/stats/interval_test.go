package stats

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

func momentsOf(values []float64) moments {
	var s series
	for _, value := range values {
		s.add(stratum{}, value)
	}
	return s.moments()
}

func repeated(value float64, count int) []float64 { return slices.Repeat([]float64{value}, count) }

func wantEstimate(t *testing.T, got, want estimate) {
	t.Helper()
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }
	if !near(got.value, want.value) || !near(got.low, want.low) || !near(got.high, want.high) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// The expected values are from SciPy's binomtest(k, n).proportion_ci(method="wilson").
func TestWilsonIntervalMatchesSciPy(t *testing.T) {
	tests := []struct {
		ones, zeros int
		want        estimate
	}{
		{ones: 0, zeros: 20, want: estimate{0, 0, 0.1611252}},
		{ones: 20, zeros: 0, want: estimate{1, 0.8388748, 1}},
		{ones: 38, zeros: 162, want: estimate{0.19, 0.1416717, 0.2500124}},
		{ones: 1, zeros: 0, want: estimate{1, 0.2065493, 1}},
	}
	for _, test := range tests {
		values := slices.Concat(repeated(1, test.ones), repeated(0, test.zeros))
		wantEstimate(t, momentsOf(values).wilson(), test.want)
	}
}

// The expected values are from SciPy's t.interval.
func TestStudentIntervalMatchesSciPy(t *testing.T) {
	wantEstimate(t, momentsOf([]float64{2, 4, 4, 5, 10}).student(), estimate{5, 1.2750080, 8.7249920})
}

func TestEqualValuesGiveNoStudentInterval(t *testing.T) {
	for _, values := range [][]float64{{3}, {3, 3, 3}} {
		got := momentsOf(values).student()
		if got.value != 3 || !math.IsNaN(got.low) || !math.IsNaN(got.high) {
			t.Errorf("%v gives %+v", values, got)
		}
	}
}

// With 12 of 100 prompts gained and 4 lost, p = 13/102 and q = 5/102, and Bonett and Price's
// interval is p - q ± 1.959964 sqrt((p + q - (p - q)²) / 102).
func TestProportionDifferenceMatchesAWorkedExample(t *testing.T) {
	differences := slices.Concat(repeated(1, 12), repeated(-1, 4), repeated(0, 84))
	wantEstimate(t, momentsOf(differences).proportionDifference(), estimate{0.08, -0.0016589, 0.1585217})
}

func TestAStratifiedSeriesHasGonumsWeightedMoments(t *testing.T) {
	values := []float64{0, 0.25, 1, 1, 0.5, 0.75}
	strata := []stratum{{"x", "a"}, {"y", "b"}, {"x", "a"}, {"y", "c"}, {"y", "b"}, {"y", "b"}}
	weights := []float64{1.0 / 4, 1.0 / 12, 1.0 / 4, 1.0 / 4, 1.0 / 12, 1.0 / 12}
	var s series
	for i, value := range values {
		s.add(strata[i], value)
	}
	squaredWeights := floats.MulTo(make([]float64, len(weights)), weights, weights)
	mean := stat.Mean(values, weights)
	want := []float64{mean, stat.MomentAbout(2, values, mean, squaredWeights), 1 / floats.Sum(squaredWeights)}
	got := s.moments()
	if !floats.EqualApprox([]float64{got.mean, got.variance, got.n}, want, 1e-12) {
		t.Errorf("got %+v, want the mean, variance and n %v", got, want)
	}
}

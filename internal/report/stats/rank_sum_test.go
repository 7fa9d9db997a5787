package stats

import (
	"math"
	"testing"
)

// The expected values are from SciPy's mannwhitneyu(a, b, method="asymptotic").
func TestMannWhitneyMatchesSciPy(t *testing.T) {
	tests := []struct {
		a, b []float64
		want float64
	}{
		{a: []float64{19, 22, 16, 29, 24}, b: []float64{20, 11, 17, 12}, want: 0.1113469},
		{a: []float64{0.4, 0.4, 0.5, 1, 1, 0.35}, b: []float64{0.4, 0.05, 0.05, 0.35, 0.4}, want: 0.059809},
		{a: []float64{1, 1}, b: []float64{1, 1}, want: 1},
	}
	for _, test := range tests {
		got := mannWhitneyP(test.a, test.b)
		if math.Abs(got-test.want) > 1e-6 {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

package stats

import (
	"math"
	"testing"
)

// The expected values are SciPy's: mannwhitneyu(a, b, method="asymptotic").
func TestRankSumMatchesSciPy(t *testing.T) {
	for _, c := range []struct {
		a, b []float64
		want float64
	}{
		{[]float64{19, 22, 16, 29, 24}, []float64{20, 11, 17, 12}, 0.1113469},
		{[]float64{0.4, 0.4, 0.5, 1, 1, 0.35}, []float64{0.4, 0.05, 0.05, 0.35, 0.4}, 0.059809},
		{[]float64{1, 1}, []float64{1, 1}, 1},
	} {
		if got := rankSum(c.a, c.b); math.Abs(got-c.want) > 1e-6 {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

package stats

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

func TestPassAtKWorkedExample(t *testing.T) {
	for k, want := range map[int]float64{1: 0.3, 2: 0.533333, 5: 0.916667, 8: 1} {
		if got := PassAtK(10, 3, k); math.Abs(got-want) > 1e-6 {
			t.Errorf("pass@%d = %v, want %v", k, got, want)
		}
	}
	if got := PassAtK(4000, 1, 2000); math.Abs(got-0.5) > 1e-12 {
		t.Errorf("one correct sample in 4000 gives pass@2000 = %v", got)
	}
}

func TestPassAtKIsTheShareOfSubsetsWithACorrectSample(t *testing.T) {
	for n := 1; n <= 9; n++ {
		for c := 0; c <= n; c++ {
			subsets, hits := make([]float64, n+1), make([]float64, n+1)
			for subset := uint(1); subset < 1<<n; subset++ {
				subsets[bits.OnesCount(subset)]++
				if subset&(1<<c-1) != 0 {
					hits[bits.OnesCount(subset)]++
				}
			}
			for k := 1; k <= n; k++ {
				if got, want := PassAtK(n, c, k), hits[k]/subsets[k]; math.Abs(got-want) > 1e-12 {
					t.Errorf("n=%d c=%d k=%d: got %v, want %v", n, c, k, got, want)
				}
			}
		}
	}
}

func near(a, b Estimate) bool {
	return math.Abs(a.Value-b.Value) < 1e-6 && math.Abs(a.Low-b.Low) < 1e-6 && math.Abs(a.High-b.High) < 1e-6
}

// The expected values are SciPy's: binomtest(k, n).proportion_ci(method="wilson") and t.interval.
func TestIntervalsMatchSciPy(t *testing.T) {
	for _, c := range []struct {
		ones, n int
		want    Estimate
	}{
		{0, 20, Estimate{0, 0, 0.1611252}},
		{20, 20, Estimate{1, 0.8388748, 1}},
		{38, 200, Estimate{0.19, 0.1416717, 0.2500124}},
		{1, 1, Estimate{1, 0.2065493, 1}},
	} {
		values := make([]float64, c.n)
		for i := range c.ones {
			values[i] = 1
		}
		if got := momentsOf(values).wilson(); !near(got, c.want) {
			t.Errorf("%d of %d: got %v, want %v", c.ones, c.n, got, c.want)
		}
	}
	if got, want := momentsOf([]float64{2, 4, 4, 5, 10}).student(), (Estimate{5, 1.2750080, 8.7249920}); !near(got, want) {
		t.Errorf("Mean: got %v, want %v", got, want)
	}
}

func TestMeanWithoutSpreadHasNoInterval(t *testing.T) {
	for _, values := range [][]float64{{3}, {3, 3, 3}} {
		if got := momentsOf(values).student(); got.Value != 3 || !math.IsNaN(got.Low) || !math.IsNaN(got.High) {
			t.Errorf("Mean(%v) = %v", values, got)
		}
	}
}

// Prompts get a pass rate from a beta distribution and samples from that rate. An interval over
// rows covers the truth far too seldom here, as most prompts are always or never solved.
func TestShareCoversTheTruth(t *testing.T) {
	const trials = 1000
	source := rand.NewPCG(1, 2)
	random := rand.New(source)
	lowest, total, settings := 1.0, 0.0, 0.0
	for _, rates := range []distuv.Beta{{Alpha: 0.2, Beta: 0.2}, {Alpha: 0.1, Beta: 2}, {Alpha: 3, Beta: 0.1}, {Alpha: 2, Beta: 5}} {
		rates.Src = source
		for _, prompts := range []int{10, 30, 200} {
			for _, samples := range []int{1, 8} {
				covered := 0.0
				values := make([]float64, prompts)
				for range trials {
					for i := range values {
						rate, correct := rates.Rand(), 0
						for range samples {
							if random.Float64() < rate {
								correct++
							}
						}
						values[i] = PassAtK(samples, correct, 1)
					}
					if e := momentsOf(values).wilson(); e.Low <= rates.Mean() && rates.Mean() <= e.High {
						covered++
					}
				}
				coverage := covered / trials
				t.Logf("beta(%v, %v), %d prompts of %d samples: %.3f", rates.Alpha, rates.Beta, prompts, samples, coverage)
				lowest, total, settings = min(lowest, coverage), total+coverage, settings+1
			}
		}
	}
	// Counts are discrete, so Wilson's coverage swings by a few points around 95% for small sets.
	if mean := total / settings; lowest < 0.91 || mean < 0.945 || mean > 0.975 {
		t.Errorf("coverage is %.3f on average and %.3f at worst", mean, lowest)
	}
}

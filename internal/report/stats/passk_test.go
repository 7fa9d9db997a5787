package stats

import (
	"math"
	"math/bits"
	"testing"

	"pgregory.net/rapid"
)

func TestPassAtKMatchesWorkedExamples(t *testing.T) {
	for k, want := range map[int]float64{1: 0.3, 2: 0.533333, 5: 0.916667, 8: 1} {
		got := passAtK(10, 3, k)
		if math.Abs(got-want) > 1e-6 {
			t.Errorf("pass@%d = %v, want %v", k, got, want)
		}
	}
	got := passAtK(4000, 1, 2000)
	if math.Abs(got-0.5) > 1e-12 {
		t.Errorf("one correct sample in 4000 gives pass@2000 = %v", got)
	}
}

// meanOverSubsets averages valueOf over all the subsets of k out of n samples. A subset has one bit for each sample.
func meanOverSubsets(n, k int, valueOf func(subset uint) float64) float64 {
	var values tally
	for subset := range uint(1) << n {
		if bits.OnesCount(subset) == k {
			values.add(valueOf(subset))
		}
	}
	return values.mean()
}

func TestPassAtKIsTheShareOfSubsetsWithACorrectSample(t *testing.T) {
	for n := 1; n <= 9; n++ {
		for c := 0; c <= n; c++ {
			correctSamples := uint(1)<<c - 1
			passes := func(subset uint) float64 { return indicator(subset&correctSamples != 0) }
			for k := 1; k <= n; k++ {
				got := passAtK(n, c, k)
				want := meanOverSubsets(n, k, passes)
				if math.Abs(got-want) > 1e-12 {
					t.Errorf("n=%d c=%d k=%d: got %v, want %v", n, c, k, got, want)
				}
			}
		}
	}
}

func TestExpectedBestOfIsTheMeanOverAllSubsets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		qualities := rapid.SliceOfN(rapid.SampledFrom([]float64{0, 0, 0.25, 0.7, 1, 1.5}), 1, 7).Draw(t, "qualities")
		k := rapid.IntRange(1, len(qualities)).Draw(t, "k")
		want := meanOverSubsets(len(qualities), k, func(subset uint) float64 {
			best := 0.0
			for i, quality := range qualities {
				if subset>>i&1 == 1 {
					best = max(best, quality)
				}
			}
			return best
		})
		got := expectedBestOf(k, qualities, 0, func(quality float64) float64 { return quality })
		if math.Abs(got-want) > 1e-12 {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

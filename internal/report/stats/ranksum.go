package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// rankSum is the two-sided p of Mann and Whitney's test, by the normal approximation, corrected for ties and continuity.
func rankSum(a, b []float64) float64 {
	slices.Sort(b)
	all, wins, ties := slices.Sorted(slices.Values(slices.Concat(a, b))), 0.0, 0.0
	span := func(sorted []float64, value float64) (below, equal float64) {
		from, _ := slices.BinarySearch(sorted, value)
		to, _ := slices.BinarySearch(sorted, math.Nextafter(value, math.Inf(1)))
		return float64(from), float64(to - from)
	}
	for _, value := range a {
		below, equal := span(b, value)
		wins += below + equal/2
	}
	for _, value := range all {
		_, equal := span(all, value)
		ties += equal*equal - 1
	}
	pairs, n := float64(len(a))*float64(len(b)), float64(len(all))
	spread := math.Sqrt(pairs / 12 * (n + 1 - ties/(n*(n-1))))
	if !(spread > 0) {
		return 1
	}
	return min(1, 2*distuv.UnitNormal.Survival((math.Abs(wins-pairs/2)-0.5)/spread))
}

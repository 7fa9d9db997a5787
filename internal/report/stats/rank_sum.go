package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// RankSum returns an analysis that tests whether the prompts' mean rewards differ from the baseline's.
// It reports reward_rank_sum_p, the two-sided p-value of the Mann-Whitney U test.
func RankSum() Analysis { return rankSum{} }

// rankSum is its own accumulator.
type rankSum struct {
	uncheckedReward float64
	rewards         []float64
	baselineRewards []float64
}

func (rankSum) start(s scope) []accumulator {
	return []accumulator{&rankSum{uncheckedReward: s.uncheckedReward}}
}

func (r *rankSum) add(p, baseline *prompt) {
	if baseline == nil {
		return
	}
	reward := p.meanReward(r.uncheckedReward)
	baselineReward := baseline.meanReward(r.uncheckedReward)
	if !math.IsNaN(reward) && !math.IsNaN(baselineReward) {
		r.rewards = append(r.rewards, reward)
		r.baselineRewards = append(r.baselineRewards, baselineReward)
	}
}

func (r *rankSum) results() ([]result, error) {
	if r.rewards == nil {
		return nil, nil
	}
	return []result{pointResult("reward_rank_sum_p", mannWhitneyP(r.rewards, r.baselineRewards))}, nil
}

// mannWhitneyP returns the two-sided p-value by the normal approximation, corrected for ties and for continuity.
func mannWhitneyP(a, b []float64) float64 {
	sortedB := slices.Sorted(slices.Values(b))
	u := 0.0 // the pairs in which a has the larger value; a tie counts half
	for _, value := range a {
		below, equal := countBelowAndEqual(sortedB, value)
		u += below + equal/2
	}
	pooled := slices.Sorted(slices.Values(slices.Concat(a, b)))
	ties := 0.0 // the sum of t³ - t over the groups of t equal values
	for _, value := range pooled {
		_, equal := countBelowAndEqual(pooled, value)
		ties += equal*equal - 1
	}
	pairs := float64(len(a)) * float64(len(b))
	n := float64(len(pooled))
	deviation := math.Sqrt(pairs / 12 * (n + 1 - ties/(n*(n-1))))
	if deviation == 0 || math.IsNaN(deviation) { // all the values are equal
		return 1
	}
	const continuityCorrection = 0.5
	z := (math.Abs(u-pairs/2) - continuityCorrection) / deviation
	return min(1, 2*distuv.UnitNormal.Survival(z))
}

func countBelowAndEqual(sorted []float64, value float64) (below, equal float64) {
	start, _ := slices.BinarySearch(sorted, value)
	end, _ := slices.BinarySearch(sorted, math.Nextafter(value, math.Inf(1)))
	return float64(start), float64(end - start)
}

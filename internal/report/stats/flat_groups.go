package stats

import (
	"maps"
	"math"
	"slices"
)

// flatGroups reports the share of groups whose scores are all equal. GRPO learns nothing from such a group.
//
// It also reports flat_groups_predicted, which is what that share would be if all prompts were equally hard:
//
//	p^G + (1 - p)^G    for the overall accuracy p and the group size G
type flatGroups struct {
	observed *meanMetric
	accuracy series
	// sizeWeights maps a group size to the total weight of the groups of that size. Each prompt has a weight of 1,
	// which is divided evenly among its comparable groups.
	sizeWeights map[int]float64
}

func newFlatGroups() *flatGroups {
	isFlat := func(g *group) float64 { return indicator(allEqual(g.scores)) }
	flatShare := func(p *prompt) float64 { return p.meanOverGroups(isFlat) }
	return &flatGroups{
		observed:    newMeanMetric("flat_groups", unitInterval, flatShare),
		sizeWeights: map[int]float64{},
	}
}

func (f *flatGroups) add(p, baseline *prompt) {
	f.observed.add(p, baseline)
	f.accuracy.add(stratum{}, p.correct.mean())
	groups := slices.DeleteFunc(slices.Clone(p.groups), func(g *group) bool { return !g.isComparable() })
	for _, g := range groups {
		f.sizeWeights[len(g.scores)] += 1 / float64(len(groups))
	}
}

func (f *flatGroups) results() ([]result, error) {
	observed, err := f.observed.results()
	predicted := f.predicted()
	if len(observed) == 0 || math.IsNaN(predicted.value) {
		return observed, err
	}
	// The prediction goes right after the observed value, before any comparison with the baseline.
	return slices.Insert(observed, 1, result{name: "flat_groups_predicted", estimate: predicted}), err
}

// predicted returns the predicted share. Its interval is its range over the interval of the accuracy.
func (f *flatGroups) predicted() estimate {
	accuracy := f.accuracy.moments().wilson()
	nearestToHalf := min(max(0.5, accuracy.low), accuracy.high) // where the share is lowest
	return estimate{
		value: f.shareAt(accuracy.value),
		low:   f.shareAt(nearestToHalf),
		high:  max(f.shareAt(accuracy.low), f.shareAt(accuracy.high)),
	}
}

// shareAt returns the share of flat groups if every sample is correct with the same probability.
func (f *flatGroups) shareAt(accuracy float64) float64 {
	var flat, total float64
	for _, size := range slices.Sorted(maps.Keys(f.sizeWeights)) {
		allCorrect := math.Pow(accuracy, float64(size))
		allWrong := math.Pow(1-accuracy, float64(size))
		flat += f.sizeWeights[size] * (allCorrect + allWrong)
		total += f.sizeWeights[size]
	}
	return flat / total
}

package batching

import (
	"cmp"
	"slices"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// balanced fills each mini-batch with whole groups. It starts with the first that is left, and then always adds the
// one that brings its positive and negative rows nearest to even. Groups without an advantage are left out.
//
// Source: our reading of the abstract. A step arrives whole, so no group waits for a better balance.
func balanced(groups [][]*loss.Row, n int, _ *random.Stream) [][]*loss.Row {
	var left []weighedGroup
	for _, group := range groups {
		if slices.ContainsFunc(group, (*loss.Row).HasAdvantage) {
			left = append(left, weighedGroup{rows: group, surplus: surplusOf(group)})
		}
	}
	groupsEach := (len(groups) + n - 1) / n
	var minibatches [][]*loss.Row
	for len(left) > 0 {
		var minibatch []*loss.Row
		var surplus, next int
		for range min(groupsEach, len(left)) {
			minibatch = append(minibatch, left[next].rows...)
			surplus += left[next].surplus
			left = slices.Delete(left, next, next+1)
			next = bestMatch(left, surplus)
		}
		minibatches = append(minibatches, minibatch)
	}
	return minibatches
}

type weighedGroup struct {
	rows    []*loss.Row
	surplus int
}

// surplusOf is the number of rows with a positive advantage, less that of rows with a negative one.
func surplusOf(rows []*loss.Row) int {
	surplus := 0
	for _, row := range rows {
		sum := 0.0
		for _, token := range row.Tokens {
			sum += token.Advantage
		}
		surplus += cmp.Compare(sum, 0)
	}
	return surplus
}

// bestMatch is the index of the first group that best cancels a surplus.
func bestMatch(groups []weighedGroup, surplus int) int {
	imbalance := func(i int) int { return max(surplus+groups[i].surplus, -surplus-groups[i].surplus) }
	best := 0
	for i := range groups {
		if imbalance(i) < imbalance(best) {
			best = i
		}
	}
	return best
}

package batching

import (
	"cmp"
	"slices"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// balanced fills each mini-batch with whole groups. It starts with the first remaining group. Then it keeps adding the
// group that brings the mini-batch closest to equal numbers of rows with positive and with negative advantages.
// Groups whose advantages are all 0 are left out.
//
// Source: our reading of the abstract. Groups are balanced within one step, and never held back for a later step.
func balanced(groups [][]*loss.Row, n int, _ *random.Stream) [][]*loss.Row {
	var remaining []groupWithSurplus
	for _, group := range groups {
		if slices.ContainsFunc(group, (*loss.Row).HasAdvantage) {
			remaining = append(remaining, groupWithSurplus{rows: group, surplus: surplusOf(group)})
		}
	}
	groupsEach := (len(groups) + n - 1) / n
	var minibatches [][]*loss.Row
	for len(remaining) > 0 {
		var minibatch []*loss.Row
		var surplus, next int
		for range min(groupsEach, len(remaining)) {
			minibatch = append(minibatch, remaining[next].rows...)
			surplus += remaining[next].surplus
			remaining = slices.Delete(remaining, next, next+1)
			next = bestMatch(remaining, surplus)
		}
		minibatches = append(minibatches, minibatch)
	}
	return minibatches
}

type groupWithSurplus struct {
	rows    []*loss.Row
	surplus int
}

// surplusOf is the number of rows with a positive advantage, minus the number with a negative advantage.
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
func bestMatch(groups []groupWithSurplus, surplus int) int {
	imbalance := func(i int) int { return max(surplus+groups[i].surplus, -surplus-groups[i].surplus) }
	best := 0
	for i := range groups {
		if imbalance(i) < imbalance(best) {
			best = i
		}
	}
	return best
}

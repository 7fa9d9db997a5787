package optbench

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

type setCover struct {
	Elements int     `json:"elements"`
	Subsets  [][]int `json:"subsets"`
}

func drawSetCover(r *random.Stream, n int) instance {
	subsets := make([]set, 2+n*2/3)
	var covered set
	for i := range subsets {
		subsets[i] = setOf(some(r, r.IntBetween(2, 2+n/4), n)...)
		covered |= subsets[i]
	}
	for _, missing := range (setOf(upTo(n)...) &^ covered).members() {
		subsets[r.IntBetween(0, len(subsets)-1)] |= setOf(missing)
	}
	c := &setCover{Elements: n}
	for _, s := range subsets {
		c.Subsets = append(c.Subsets, s.members())
	}
	return c
}

func (c setCover) wellFormed() bool {
	return len(c.Subsets) > 0 && c.Elements > 0 && allUpTo(slices.Concat(c.Subsets...), c.Elements-1)
}

func (c setCover) statement() string {
	return lines(len(c.Subsets), func(i int) string { return fmt.Sprintf("Subset %d: %s", i, listText(c.Subsets[i])) }) +
		fmt.Sprintf("Choose as few subsets as you can that together hold all the elements 0 to %d.", c.Elements-1)
}

func (c setCover) objective(a answer) (int, error) {
	if err := distinct("subset", a[0], len(c.Subsets)); err != nil {
		return 0, err
	}
	covered := map[int]bool{}
	for _, i := range a[0] {
		for _, element := range c.Subsets[i] {
			covered[element] = true
		}
	}
	for element := range c.Elements {
		if !covered[element] {
			return 0, fmt.Errorf("element %d is not covered", element)
		}
	}
	return len(a[0]), nil
}

// solve covers greedily from each subset in turn, and drops the subsets that turn out to be needless.
func (c setCover) solve(r *random.Stream) answer {
	const rounds = 4 // which differ in how ties fall
	subsets := make([]set, len(c.Subsets))
	for i, elements := range c.Subsets {
		subsets[i] = setOf(elements...)
	}
	universe, all := setOf(upTo(c.Elements)...), setOf(upTo(len(subsets))...)
	uncovered := func(chosen set) set {
		left := universe
		for _, i := range chosen.members() {
			left &^= subsets[i]
		}
		return left
	}
	best := all
	for start := range rounds * len(subsets) {
		chosen := setOf(start % len(subsets))
		for left := uncovered(chosen); left != 0; left = uncovered(chosen) {
			chosen |= setOf(all.best(r, func(i int) int { return (subsets[i] & left).size() }))
		}
		for _, i := range chosen.members() {
			if uncovered(chosen&^setOf(i)) == 0 {
				chosen &^= setOf(i)
			}
		}
		if chosen.size() < best.size() {
			best = chosen
		}
	}
	return answer{best.members()}
}

type subsetSum struct {
	Numbers []int `json:"numbers"`
	Target  int   `json:"target"`
}

func drawSubsetSum(r *random.Stream, n int) instance {
	numbers := r.Ints(n, 1, 4*n)
	return &subsetSum{numbers, sumAt(numbers, some(r, r.IntBetween(2, max(2, n*2/3)), n))}
}

func (s subsetSum) wellFormed() bool {
	return len(s.Numbers) > 0 && s.Target > 0 && allUpTo(s.Numbers, largestNumber)
}

func (s subsetSum) statement() string {
	return lines(len(s.Numbers), func(i int) string { return fmt.Sprintf("Index %d: %d", i, s.Numbers[i]) }) +
		fmt.Sprintf("Choose as many different indices as you can whose numbers add up to exactly %d.", s.Target)
}

func (s subsetSum) objective(a answer) (int, error) {
	if err := distinct("index", a[0], len(s.Numbers)); err != nil {
		return 0, err
	}
	if sum := sumAt(s.Numbers, a[0]); sum != s.Target {
		return 0, fmt.Errorf("the sum is %d, not %d", sum, s.Target)
	}
	return len(a[0]), nil
}

func (s subsetSum) solve(*random.Stream) answer {
	_, items := bestByWeight(s.Numbers, slices.Repeat([]int{1}, len(s.Numbers)), s.Target)
	return answer{items(s.Target)}
}

type knapsack struct {
	Weights  []int `json:"weights"`
	Values   []int `json:"values"`
	Capacity int   `json:"capacity"`
}

// drawKnapsack lets values follow weights, which is what makes the greedy choice fail.
func drawKnapsack(r *random.Stream, n int) instance {
	k := &knapsack{Weights: r.Ints(n, 5, 40)}
	for _, weight := range k.Weights {
		k.Values = append(k.Values, weight+r.IntBetween(0, 20))
	}
	k.Capacity = max(slices.Max(k.Weights), sumAt(k.Weights, upTo(n))*r.IntBetween(25, 50)/100)
	return k
}

func (k knapsack) wellFormed() bool {
	return len(k.Weights) > 0 && len(k.Weights) == len(k.Values) && k.Capacity > 0 && allUpTo(slices.Concat(k.Weights, k.Values), largestNumber)
}

func (k knapsack) statement() string {
	return lines(len(k.Weights), func(i int) string { return fmt.Sprintf("Item %d: weight %d, value %d", i, k.Weights[i], k.Values[i]) }) +
		fmt.Sprintf("Choose different items that weigh at most %d in all. Make their total value as large as you can.", k.Capacity)
}

func (k knapsack) objective(a answer) (int, error) {
	if err := distinct("item", a[0], len(k.Weights)); err != nil {
		return 0, err
	}
	if weight := sumAt(k.Weights, a[0]); weight > k.Capacity {
		return 0, fmt.Errorf("the weight is %d, and the capacity %d", weight, k.Capacity)
	}
	return sumAt(k.Values, a[0]), nil
}

func (k knapsack) solve(*random.Stream) answer {
	values, items := bestByWeight(k.Weights, k.Values, k.Capacity)
	return answer{items(slices.Index(values, slices.Max(values)))}
}

// bestByWeight is an exact dynamic programme. It returns the highest value of items that weigh
// exactly w, for each w up to limit, or -1; and a function that lists those items.
func bestByWeight(weights, values []int, limit int) (best []int, items func(w int) []int) {
	best = slices.Repeat([]int{-1}, limit+1)
	best[0] = 0
	taken := make([][]bool, len(weights))
	for i, weight := range weights {
		taken[i] = make([]bool, limit+1)
		for w := limit; w >= weight; w-- {
			if without := best[w-weight]; without >= 0 && without+values[i] > best[w] {
				best[w], taken[i][w] = without+values[i], true
			}
		}
	}
	return best, func(w int) []int {
		var chosen []int
		for i, weight := range slices.Backward(weights) {
			if taken[i][w] {
				chosen, w = append(chosen, i), w-weight
			}
		}
		slices.Reverse(chosen)
		return chosen
	}
}

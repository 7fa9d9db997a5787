package optbench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var knapsackKind = Kind{
	Name:           "knapsack",
	Category:       "selection",
	Summary:        "the most valuable items within a weight",
	measure:        "total value",
	answerForm:     "[item, item, ...]",
	easySizes:      sizeRange{14, 25},
	benchmarkSizes: sizeRange{55, 80},
	draw:           drawKnapsack,
	newInstance:    func() instance { return new(knapsack) },
}

type knapsack struct {
	Weights  []int `json:"weights"`
	Values   []int `json:"values"`
	Capacity int   `json:"capacity"`
}

// drawKnapsack correlates the values with the weights, which is what makes the greedy choice fail.
func drawKnapsack(r *random.Stream, n int) instance {
	k := &knapsack{Weights: r.Ints(n, 5, 40)}
	totalWeight := 0
	for _, weight := range k.Weights {
		k.Values = append(k.Values, weight+r.IntBetween(0, 20))
		totalWeight += weight
	}
	percent := r.IntBetween(25, 50)
	k.Capacity = max(slices.Max(k.Weights), totalWeight*percent/100)
	return k
}

func (k knapsack) wellFormed() bool {
	hasItems := len(k.Weights) > 0 && len(k.Weights) == len(k.Values)
	return hasItems && k.Capacity > 0 && allUpTo(k.Weights, largestNumber) && allUpTo(k.Values, largestNumber)
}

func (k knapsack) statement() string {
	var text strings.Builder
	for i, weight := range k.Weights {
		fmt.Fprintf(&text, "Item %d: weight %d, value %d\n", i, weight, k.Values[i])
	}
	fmt.Fprintf(&text, "Choose different items that weigh at most %d in all. ", k.Capacity)
	return text.String() + "Make their total value as large as you can."
}

func (k knapsack) objective(a answer) (int, error) {
	chosen := a.flat()
	if err := checkDistinct("item", chosen, len(k.Weights)); err != nil {
		return 0, err
	}
	weight := sumAt(k.Weights, chosen)
	if weight > k.Capacity {
		return 0, fmt.Errorf("the weight is %d, and the capacity %d", weight, k.Capacity)
	}
	return sumAt(k.Values, chosen), nil
}

// solve is exact.
func (k knapsack) solve(*random.Stream) answer {
	table := newKnapsackTable(k.Weights, k.Values, k.Capacity)
	bestWeight := slices.Index(table.bestValue, slices.Max(table.bestValue))
	return answer{table.items(bestWeight)}
}

// A knapsackTable is the dynamic programme for the 0/1 knapsack problem.
type knapsackTable struct {
	weights []int
	// bestValue[w] is the highest value of items that weigh exactly w in all, or unreachable.
	bestValue []int
	// taken[i][w] says whether item i is in the best choice of weight w among the items 0 to i.
	taken [][]bool
}

const unreachable = -1

func newKnapsackTable(weights, values []int, capacity int) knapsackTable {
	bestValue := slices.Repeat([]int{unreachable}, capacity+1)
	bestValue[0] = 0
	taken := make([][]bool, len(weights))
	for i, weight := range weights {
		taken[i] = make([]bool, capacity+1)
		for w := capacity; w >= weight; w-- {
			rest := bestValue[w-weight]
			if rest != unreachable && rest+values[i] > bestValue[w] {
				bestValue[w] = rest + values[i]
				taken[i][w] = true
			}
		}
	}
	return knapsackTable{weights: weights, bestValue: bestValue, taken: taken}
}

// items returns the most valuable items that weigh exactly totalWeight, in order.
func (t knapsackTable) items(totalWeight int) []int {
	var chosen []int
	for i, weight := range slices.Backward(t.weights) {
		if t.taken[i][totalWeight] {
			chosen = append(chosen, i)
			totalWeight -= weight
		}
	}
	slices.Reverse(chosen)
	return chosen
}

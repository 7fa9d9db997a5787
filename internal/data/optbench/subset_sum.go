package optbench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var subsetSumKind = Kind{
	Name:           "subset-sum",
	Category:       "selection",
	Summary:        "the most numbers that add up to a target",
	measure:        "number of indices",
	answerForm:     "[index, index, ...]",
	easySizes:      sizeRange{5, 10},
	benchmarkSizes: sizeRange{15, 20},
	draw:           drawSubsetSum,
	newInstance:    func() instance { return new(subsetSum) },
}

type subsetSum struct {
	Numbers []int `json:"numbers"`
	Target  int   `json:"target"`
}

// drawSubsetSum takes the sum of up to two thirds of the numbers as the target, so that a solution exists.
func drawSubsetSum(r *random.Stream, n int) instance {
	numbers := r.Ints(n, 1, 4*n)
	count := r.IntBetween(2, max(2, n*2/3))
	return &subsetSum{Numbers: numbers, Target: sumAt(numbers, randomSubset(r, count, n))}
}

func (s subsetSum) wellFormed() bool {
	return len(s.Numbers) > 0 && s.Target > 0 && allUpTo(s.Numbers, largestNumber)
}

func (s subsetSum) statement() string {
	var text strings.Builder
	for i, number := range s.Numbers {
		fmt.Fprintf(&text, "Index %d: %d\n", i, number)
	}
	fmt.Fprintf(&text, "Choose as many different indices as you can whose numbers add up to exactly %d.", s.Target)
	return text.String()
}

func (s subsetSum) objective(a answer) (int, error) {
	chosen := a.flat()
	if err := checkDistinct("index", chosen, len(s.Numbers)); err != nil {
		return 0, err
	}
	sum := sumAt(s.Numbers, chosen)
	if sum != s.Target {
		return 0, fmt.Errorf("the sum is %d, not %d", sum, s.Target)
	}
	return len(chosen), nil
}

// solve is exact. It fills a knapsack to just the target with items that are each worth 1.
func (s subsetSum) solve(*random.Stream) answer {
	ones := slices.Repeat([]int{1}, len(s.Numbers))
	table := newKnapsackTable(s.Numbers, ones, s.Target)
	return answer{table.items(s.Target)}
}

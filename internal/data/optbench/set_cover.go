package optbench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var setCoverKind = Kind{
	Name:           "set-cover",
	Category:       "selection",
	Summary:        "the fewest subsets that hold every element",
	measure:        "number of subsets",
	minimise:       true,
	answerForm:     "[subset, subset, ...]",
	easySizes:      sizeRange{10, 20},
	benchmarkSizes: sizeRange{30, 40},
	draw:           drawSetCover,
	newInstance:    func() instance { return new(setCover) },
}

type setCover struct {
	Elements int     `json:"elements"`
	Subsets  [][]int `json:"subsets"`
}

// drawSetCover adds each element that no subset got to a random subset, so that a cover exists.
func drawSetCover(r *random.Stream, n int) instance {
	subsetCount := 2 + n*2/3
	maxSubsetSize := 2 + n/4
	subsets := make([]set, subsetCount)
	uncovered := fullSet(n)
	for i := range subsets {
		size := r.IntBetween(2, maxSubsetSize)
		subsets[i] = setOf(randomSubset(r, size, n)...)
		uncovered &^= subsets[i]
	}
	for _, element := range uncovered.members() {
		i := r.IntBetween(0, subsetCount-1)
		subsets[i] |= setOf(element)
	}
	c := &setCover{Elements: n}
	for _, subset := range subsets {
		c.Subsets = append(c.Subsets, subset.members())
	}
	return c
}

func (c setCover) wellFormed() bool {
	return len(c.Subsets) > 0 && c.Elements > 0 && allUpTo(slices.Concat(c.Subsets...), c.Elements-1)
}

func (c setCover) statement() string {
	var text strings.Builder
	for i, subset := range c.Subsets {
		fmt.Fprintf(&text, "Subset %d: %s\n", i, listText(subset))
	}
	fmt.Fprintf(&text, "Choose as few subsets as you can that together hold all the elements 0 to %d.", c.Elements-1)
	return text.String()
}

func (c setCover) objective(a answer) (int, error) {
	chosen := a.flat()
	if err := checkDistinct("subset", chosen, len(c.Subsets)); err != nil {
		return 0, err
	}
	covered := map[int]bool{}
	for _, i := range chosen {
		for _, element := range c.Subsets[i] {
			covered[element] = true
		}
	}
	for element := range c.Elements {
		if !covered[element] {
			return 0, fmt.Errorf("element %d is not covered", element)
		}
	}
	return len(chosen), nil
}

// solve builds a greedy cover from each subset in turn, and drops the subsets that turn out to be redundant.
func (c setCover) solve(r *random.Stream) answer {
	const attemptsPerSubset = 4 // the attempts from one subset differ in how ties are broken
	subsets := make([]set, len(c.Subsets))
	for i, elements := range c.Subsets {
		subsets[i] = setOf(elements...)
	}
	uncoveredBy := func(chosen set) set {
		uncovered := fullSet(c.Elements)
		for _, i := range chosen.members() {
			uncovered &^= subsets[i]
		}
		return uncovered
	}
	allSubsets := fullSet(len(subsets))
	best := allSubsets
	for attempt := range attemptsPerSubset * len(subsets) {
		chosen := setOf(attempt % len(subsets))
		for uncovered := uncoveredBy(chosen); uncovered != 0; uncovered = uncoveredBy(chosen) {
			next := allSubsets.best(r, func(i int) int { return (subsets[i] & uncovered).size() })
			chosen |= setOf(next)
		}
		for _, i := range chosen.members() {
			fewer := chosen &^ setOf(i)
			if uncoveredBy(fewer) == 0 {
				chosen = fewer
			}
		}
		if chosen.size() < best.size() {
			best = chosen
		}
	}
	return answer{best.members()}
}

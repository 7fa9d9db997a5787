package optbench

// This file has the helpers for lists of numbers that the problems share.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// largestNumber bounds the numbers of an instance that is read from a row, so that no sum overflows.
const largestNumber = 1 << 30

// indices returns the numbers from 0 to n-1.
func indices(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// permutation returns the numbers from 0 to n-1 in a random order.
func permutation(r *random.Stream, n int) []int {
	numbers := indices(n)
	random.Shuffle(r, numbers)
	return numbers
}

// randomSubset returns count different numbers below n, in order.
func randomSubset(r *random.Stream, count, n int) []int {
	return slices.Sorted(slices.Values(permutation(r, n)[:count]))
}

// allUpTo reports whether every number is from 0 to high.
func allUpTo(numbers []int, high int) bool {
	return !slices.ContainsFunc(numbers, func(n int) bool { return n < 0 || n > high })
}

// sumAt returns the sum of the numbers at the chosen indices.
func sumAt(numbers, chosen []int) int {
	sum := 0
	for _, i := range chosen {
		sum += numbers[i]
	}
	return sum
}

// checkDistinct checks that list has different numbers from 0 to n-1. Noun is the error's word for an item, such as
// "vertex".
func checkDistinct(noun string, list []int, n int) error {
	seen := map[int]bool{}
	for _, i := range list {
		if i < 0 || i >= n {
			return fmt.Errorf("there is no %s %d", noun, i)
		}
		if seen[i] {
			return fmt.Errorf("%s %d occurs twice", noun, i)
		}
		seen[i] = true
	}
	return nil
}

// roundTripStops checks that walk returns to its start and repeats nothing else.
// It returns the walk without that last step.
func roundTripStops(noun string, walk []int, n int) ([]int, error) {
	if len(walk) < 2 || walk[0] != walk[len(walk)-1] {
		return nil, fmt.Errorf("the list must end with its first %s", noun)
	}
	stops := walk[:len(walk)-1]
	return stops, checkDistinct(noun, stops, n)
}

// listText writes numbers as "[1, 2, 3]".
func listText(numbers []int) string {
	items := make([]string, len(numbers))
	for i, n := range numbers {
		items[i] = strconv.Itoa(n)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

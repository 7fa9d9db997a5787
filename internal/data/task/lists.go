package task

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var (
	listLengths = [levels]int{3, 4, 6, 10, 16}
	listLargest = [levels]int{30, 99, 99, 999, 9999}
)

// drawList returns different numbers that are not in order, and the same in order.
func drawList(r *random.Stream, level int) (numbers, sorted []int) {
	for {
		numbers = r.Ints(listLengths[level-1], 1, listLargest[level-1])
		sorted = slices.Compact(slices.Sorted(slices.Values(numbers)))
		if len(sorted) == len(numbers) && !slices.IsSorted(numbers) {
			return numbers, sorted
		}
	}
}

func drawLargest(r *random.Stream, level int) problem {
	numbers, sorted := drawList(r, level)
	for numbers[len(numbers)-1] == slices.Max(numbers) { // else repeating the question would answer it
		random.Shuffle(r, numbers)
	}
	return problem{
		key:      "list " + commas(sorted), // as for sorting, which gives the answer away
		question: fmt.Sprintf("Which of the numbers %s is the largest?", commas(numbers)),
		columns:  worked("math", strconv.Itoa(slices.Max(numbers)), "In rising order they are "+commas(sorted)+"."),
	}
}

func drawSorting(r *random.Stream, level int) problem {
	numbers, sorted := drawList(r, level)
	return problem{
		key:      "list " + commas(sorted),
		question: "Sort these numbers from smallest to largest, separated by commas: " + commas(numbers),
		columns:  worked("sequence", commas(sorted), fmt.Sprintf("The smallest is %d and the largest is %d.", sorted[0], sorted[len(sorted)-1])),
	}
}

var countedWords = []string{"cat", "dog", "fox", "owl", "pig", "cow", "hen", "bee", "ant", "elk", "ram", "bat"}

func drawCounting(r *random.Stream, level int) problem {
	kinds := slices.Clone(countedWords)
	random.Shuffle(r, kinds)
	words := make([]string, [levels]int{5, 8, 12, 20, 32}[level-1])
	// The count is drawn first, so that no one number is a good guess.
	count := r.IntBetween(1, len(words)-1)
	for i := range words {
		if words[i] = kinds[0]; i >= count {
			words[i] = oneOf(r, kinds[1:4]...)
		}
	}
	random.Shuffle(r, words)
	var places []int
	for i, word := range words {
		if word == kinds[0] {
			places = append(places, i+1)
		}
	}
	return problem{
		key:      fmt.Sprint("count ", kinds[0], slices.Sorted(slices.Values(words))),
		question: fmt.Sprintf("How many times is %q in this list: %s? Answer with a number.", kinds[0], strings.Join(words, ", ")),
		columns:  worked("math", strconv.Itoa(count), "Its places in the list are: "+commas(places)+"."),
	}
}

package task

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var countingTask = newLevelledEntry("counting", "how often a word occurs in a list", levels, drawCounting)

var (
	animals = []string{"cat", "dog", "fox", "owl", "pig", "cow", "hen", "bee", "ant", "elk", "ram", "bat"}
	// wordListLengths has the length of the list at each level.
	wordListLengths = [levels]int{5, 8, 12, 20, 32}
)

func drawCounting(r *random.Stream, level int) problem {
	const distractorCount = 3
	vocabulary := slices.Clone(animals)
	random.Shuffle(r, vocabulary)
	counted := vocabulary[0]
	distractors := vocabulary[1 : 1+distractorCount]

	// The count is drawn first, and uniformly, so that no one number is a good guess.
	length := wordListLengths[level-1]
	count := r.IntBetween(1, length-1)
	words := slices.Repeat([]string{counted}, count)
	for len(words) < length {
		words = append(words, oneOf(r, distractors...))
	}
	random.Shuffle(r, words)

	var positions []int
	for i, word := range words {
		if word == counted {
			positions = append(positions, i+1)
		}
	}
	explanation := "Its places in the list are: " + joinNumbers(positions) + "."
	list := strings.Join(words, ", ")
	return problem{
		key:      fmt.Sprint("count ", counted, slices.Sorted(slices.Values(words))),
		question: fmt.Sprintf("How many times is %q in this list: %s? Answer with a number.", counted, list),
		columns:  workedColumns("math", strconv.Itoa(count), explanation),
	}
}

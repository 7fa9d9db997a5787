package task

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

const largestTarget = 999

// A term is a part of a Countdown solution.
type term struct {
	value int
	text  string
}

func drawCountdown(r *random.Stream, level int) problem {
	for {
		numbers := r.Ints(level+1, 1, [levels]int{40, 50, 99, 99, 99}[level-1])
		whole, working := combine(r, numbers)
		if whole.value > largestTarget || slices.Contains(numbers, whole.value) {
			continue
		}
		return problem{
			key: fmt.Sprint("countdown ", slices.Sorted(slices.Values(numbers)), whole.value),
			question: fmt.Sprintf("Write an expression that equals %d. Use each of the numbers %s exactly once, with +, -, *, / and brackets.",
				whole.value, commas(numbers)),
			columns: func() format.Object {
				nums := make([]any, len(numbers))
				for i, n := range numbers {
					nums[i] = int64(n)
				}
				return format.Object{
					{Name: "answer", Value: strconv.Itoa(whole.value)},
					{Name: "solution", Value: strings.Join(working, "\n") + "\nAnswer: " + whole.text[1:len(whole.text)-1]},
					{Name: "verifier", Value: "countdown"},
					{Name: "nums", Value: nums},
				}
			},
		}
	}
}

// combine joins random pairs until one term is left. Every step gives a whole number above 0.
func combine(r *random.Stream, numbers []int) (whole term, working []string) {
	terms := make([]term, len(numbers))
	for i, n := range numbers {
		terms[i] = term{n, strconv.Itoa(n)}
	}
	for len(terms) > 1 {
		random.Shuffle(r, terms)
		a, b := terms[0], terms[1]
		if a.value < b.value {
			a, b = b, a
		}
		options := []term{{a.value + b.value, "+"}, {a.value * b.value, "*"}}
		if a.value > b.value {
			options = append(options, term{a.value - b.value, "-"})
		}
		if a.value%b.value == 0 {
			options = append(options, term{a.value / b.value, "/"})
		}
		op := oneOf(r, options...)
		working = append(working, fmt.Sprintf("%d %s %d = %d", a.value, op.text, b.value, op.value))
		terms = append(terms[2:], term{op.value, fmt.Sprintf("(%s %s %s)", a.text, op.text, b.text)})
	}
	return terms[0], working
}

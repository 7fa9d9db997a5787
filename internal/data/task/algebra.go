package task

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

func drawProgression(r *random.Stream, level int) problem {
	terms, shown := []int{r.IntBetween(1, 300)}, 6
	step, other := r.IntBetween(1, 10), r.IntBetween(2, 9)
	var rule string
	var next func(last int) int
	switch level {
	case 1, 2:
		if shown = 4; level == 2 {
			step = oneOf(r, 1, -1) * r.IntBetween(11, 99)
		}
		rule, next = fmt.Sprintf("Each step adds %d.", step), func(last int) int { return last + step }
	case 3:
		other = -other
		rule = fmt.Sprintf("The steps add %d and %d in turn.", step, other)
		next = func(last int) int { return last + [2]int{other, step}[len(terms)%2] }
	case 4:
		rule = fmt.Sprintf("The first step adds %d, and each adds %d more than the one before.", step, other)
		next = func(last int) int { return last + step + other*(len(terms)-1) }
	default:
		other = 2 + other%2
		rule, next = fmt.Sprintf("Each step multiplies by %d and adds %d.", other, step), func(last int) int { return last*other + step }
	}
	for len(terms) < shown {
		terms = append(terms, next(terms[len(terms)-1]))
	}
	return problem{
		key:      "progression " + commas(terms),
		question: "What is the next number in the sequence " + commas(terms) + "?",
		columns:  worked("math", strconv.Itoa(next(terms[shown-1])), rule),
	}
}

// drawEquation wraps x in one operation for each level. The working takes them off again.
func drawEquation(r *random.Stream, level int) problem {
	x := r.IntBetween(1, 40)
	side, value := "x", x
	var working []string
	for i, multiply := 0, r.Below(4) == 0; i < level; i, multiply = i+1, !multiply {
		working = append(working, fmt.Sprintf("%s = %d", side, value))
		switch n := r.IntBetween(2, 40); {
		case multiply:
			if n = 2 + n%8; i > 0 {
				side = "(" + side + ")"
			}
			side, value = strconv.Itoa(n)+side, n*value
		case n < value && r.Below(2) == 0:
			side, value = fmt.Sprintf("%s - %d", side, n), value-n
		default:
			side, value = fmt.Sprintf("%s + %d", side, n), value+n
		}
	}
	slices.Reverse(working)
	equation := fmt.Sprintf("%s = %d", side, value)
	return problem{key: equation, question: "If " + equation + ", what is x?", columns: worked("math", strconv.Itoa(x), working...)}
}

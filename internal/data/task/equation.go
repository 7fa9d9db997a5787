package task

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var equationTask = newLevelledEntry("equation", "a linear equation in x", levels, drawEquation)

// drawEquation wraps x in one operation for each level, with products and sums in turn, as in 3(x + 4) - 5 = 16.
// The worked solution undoes the operations one by one.
func drawEquation(r *random.Stream, level int) problem {
	x := r.IntBetween(1, 40)
	left := "x"
	right := x
	multiplies := r.Below(4) == 0 // a quarter of the equations begin with a product

	var steps []string
	for depth := range level {
		steps = append(steps, fmt.Sprintf("%s = %d", left, right))
		operand := r.IntBetween(2, 40)
		switch {
		case multiplies:
			factor := 2 + operand%8 // from 2 to 9
			if depth > 0 {
				left = "(" + left + ")"
			}
			left = strconv.Itoa(factor) + left
			right *= factor
		case operand < right && r.Below(2) == 0:
			left = fmt.Sprintf("%s - %d", left, operand)
			right -= operand
		default:
			left = fmt.Sprintf("%s + %d", left, operand)
			right += operand
		}
		multiplies = !multiplies
	}
	slices.Reverse(steps)
	equation := fmt.Sprintf("%s = %d", left, right)
	return problem{
		key:      equation,
		question: "If " + equation + ", what is x?",
		columns:  workedColumns("math", strconv.Itoa(x), steps...),
	}
}

package task

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var calculationTask = newLevelledEntry("calculation", "a product of large numbers, to be solved with a calculator tool",
	levels, drawCalculation)

var productQuestions = []string{
	"What is %d times %d?",
	"Multiply %d by %d.",
	"A depot has %d crates of %d bolts. How many bolts is that?",
	"A field is %d by %d metres. What is its area?",
}

// drawCalculation asks for the product of two numbers that have level+2 digits each.
func drawCalculation(r *random.Stream, level int) problem {
	smallest := int64(10)
	for range level {
		smallest *= 10
	}
	largest := 10*smallest - 1
	a := r.Between(smallest, largest)
	b := r.Between(smallest, largest)
	return problem{
		key:      fmt.Sprint(max(a, b), min(a, b)),
		question: fmt.Sprintf(oneOf(r, productQuestions...), a, b),
		columns: func() format.Object {
			call := toolCallTurn("calculator", "expression", fmt.Sprintf("%d * %d", a, b))
			return toolUseColumns("math", fmt.Sprint(a*b), call)
		},
	}
}

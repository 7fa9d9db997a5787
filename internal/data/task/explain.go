package task

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// drawExplanation has a rubric of one rule, one merit and one fault.
func drawExplanation(r *random.Stream, level int) problem {
	have, change := r.IntBetween(12*level, 40*level), r.IntBetween(2, 11*level)
	things, verb, sign, left := oneOf(r, "chairs", "books", "lamps", "bicycles"), "buys", "+", have+change
	if r.Below(2) == 0 {
		verb, sign, left = "sells", "-", have-change
	}
	question := fmt.Sprintf("A shop has %d %s and %s %d. What is %[1]d %[5]s %[4]d? Explain.", have, things, verb, change, sign)
	return problem{fmt.Sprint(have, sign, change), question, func() format.Object {
		return format.Object{
			{Name: "answer", Value: fmt.Sprint(left)},
			{Name: "reference", Value: fmt.Sprintf("%d %s %d = %d, so it has %[4]d %s.", have, sign, change, left, things)},
			{Name: "rubric", Value: fmt.Sprintf(`[{"criterion": "It gives the right number.", "pattern": "\\b%d\\b", "weight": 3}, `+
				`{"criterion": "It shows the calculation.", "weight": 2}, {"criterion": "It brings up things that the question does not.", "weight": -1}]`, left)},
		}
	}}
}

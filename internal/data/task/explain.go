package task

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var explainTask = newLevelledEntry("explain", "a sum to explain, with a rubric and a reference for a judge",
	levels, drawExplanation)

// explainRubric has one criterion of each kind: a pattern checks the first, and a judge rewards the second
// and penalises the third.
const explainRubric = `[{"criterion": "It gives the right number.", "pattern": "\\b%d\\b", "weight": 3}, ` +
	`{"criterion": "It shows the calculation.", "weight": 2}, ` +
	`{"criterion": "It brings up things that the question does not.", "weight": -1}]`

func drawExplanation(r *random.Stream, level int) problem {
	stock := r.IntBetween(12*level, 40*level)
	change := r.IntBetween(2, 11*level) // less than the stock
	goods := oneOf(r, "chairs", "books", "lamps", "bicycles")
	verb := "buys"
	sign := "+"
	result := stock + change
	if r.Below(2) == 0 {
		verb = "sells"
		sign = "-"
		result = stock - change
	}
	calculation := fmt.Sprintf("%d %s %d", stock, sign, change)
	return problem{
		key:      fmt.Sprint(stock, sign, change),
		question: fmt.Sprintf("A shop has %d %s and %s %d. What is %s? Explain.", stock, goods, verb, change, calculation),
		columns: func() format.Object {
			return format.Object{
				{Name: "answer", Value: fmt.Sprint(result)},
				{Name: "reference", Value: fmt.Sprintf("%s = %d, so it has %d %s.", calculation, result, result, goods)},
				{Name: "rubric", Value: fmt.Sprintf(explainRubric, result)},
			}
		},
	}
}

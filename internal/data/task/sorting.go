package task

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var sortingTask = newLevelledEntry("sorting", "numbers in rising order", levels, drawSorting)

func drawSorting(r *random.Stream, level int) problem {
	numbers, sorted := drawList(r, level)
	explanation := fmt.Sprintf("The smallest is %d and the largest is %d.", sorted[0], sorted[len(sorted)-1])
	return problem{
		key:      listKey(sorted),
		question: "Sort these numbers from smallest to largest, separated by commas: " + joinNumbers(numbers),
		columns:  workedColumns("sequence", joinNumbers(sorted), explanation),
	}
}

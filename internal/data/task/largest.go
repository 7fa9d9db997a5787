package task

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var largestTask = newLevelledEntry("largest", "the largest of some numbers", levels, drawLargest)

func drawLargest(r *random.Stream, level int) problem {
	numbers, sorted := drawList(r, level)
	largest := slices.Max(numbers)
	// The verifier reads the last number of a reply, so a model that repeats the question must not pass.
	for numbers[len(numbers)-1] == largest {
		random.Shuffle(r, numbers)
	}
	explanation := "In rising order they are " + joinNumbers(sorted) + "."
	return problem{
		key:      listKey(sorted),
		question: fmt.Sprintf("Which of the numbers %s is the largest?", joinNumbers(numbers)),
		columns:  workedColumns("math", strconv.Itoa(largest), explanation),
	}
}

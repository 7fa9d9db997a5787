package task

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var countdownTask = newLevelledEntry("countdown", "an expression that makes a target from given numbers",
	levels, drawCountdown)

const (
	countdownQuestion = "Write an expression that equals %d. " +
		"Use each of the numbers %s exactly once, with +, -, *, / and brackets."
	largestTarget = 999
)

// countdownMaxima has the largest given number at each level.
var countdownMaxima = [levels]int{40, 50, 99, 99, 99}

// An expression is a number, or an operation in brackets.
type expression struct {
	text  string
	value int
}

// drawCountdown builds a random expression first and takes its value as the target, so every problem has a solution.
func drawCountdown(r *random.Stream, level int) problem {
	for {
		numbers := r.Ints(level+1, 1, countdownMaxima[level-1])
		solution, steps := drawExpression(r, numbers)
		target := solution.value
		if target > largestTarget || slices.Contains(numbers, target) {
			continue
		}
		return problem{
			key:      fmt.Sprint("countdown ", slices.Sorted(slices.Values(numbers)), target),
			question: fmt.Sprintf(countdownQuestion, target, joinNumbers(numbers)),
			columns:  func() format.Object { return countdownColumns(numbers, solution, steps) },
		}
	}
}

func countdownColumns(numbers []int, solution expression, steps []string) format.Object {
	nums := make([]any, len(numbers))
	for i, n := range numbers {
		nums[i] = int64(n)
	}
	withoutOuterBrackets := solution.text[1 : len(solution.text)-1]
	return format.Object{
		{Name: "answer", Value: strconv.Itoa(solution.value)},
		{Name: "solution", Value: strings.Join(steps, "\n") + "\nAnswer: " + withoutOuterBrackets},
		{Name: "verifier", Value: "countdown"},
		{Name: "nums", Value: nums},
	}
}

// drawExpression joins random pairs until one expression is left. Steps has a line of the worked solution for each
// operation.
func drawExpression(r *random.Stream, numbers []int) (whole expression, steps []string) {
	parts := make([]expression, len(numbers))
	for i, n := range numbers {
		parts[i] = expression{text: strconv.Itoa(n), value: n}
	}
	for len(parts) > 1 {
		random.Shuffle(r, parts)
		larger := parts[0]
		smaller := parts[1]
		if larger.value < smaller.value {
			larger, smaller = smaller, larger
		}
		operator, result := drawOperation(r, larger.value, smaller.value)
		steps = append(steps, fmt.Sprintf("%d %s %d = %d", larger.value, operator, smaller.value, result))
		text := fmt.Sprintf("(%s %s %s)", larger.text, operator, smaller.text)
		parts = append(parts[2:], expression{text: text, value: result})
	}
	return parts[0], steps
}

// drawOperation picks one of the operations that give a whole number above 0.
func drawOperation(r *random.Stream, larger, smaller int) (operator string, result int) {
	type operation struct {
		operator string
		result   int
	}
	allowed := []operation{{"+", larger + smaller}, {"*", larger * smaller}}
	if larger > smaller {
		allowed = append(allowed, operation{"-", larger - smaller})
	}
	if larger%smaller == 0 {
		allowed = append(allowed, operation{"/", larger / smaller})
	}
	chosen := oneOf(r, allowed...)
	return chosen.operator, chosen.result
}

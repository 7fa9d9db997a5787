package task

// This file has the functions that several tasks use to draw their problems and to write their columns.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// oneOf returns a random one of items.
func oneOf[T any](r *random.Stream, items ...T) T {
	return items[r.Below(int64(len(items)))]
}

// The length of a list of numbers, and the largest number in it, at each level.
var (
	listLengths = [levels]int{3, 4, 6, 10, 16}
	listMaxima  = [levels]int{30, 99, 99, 999, 9999}
)

// drawList returns different numbers that are not in order, and the same numbers in order.
func drawList(r *random.Stream, level int) (numbers, sorted []int) {
	for {
		numbers = r.Ints(listLengths[level-1], 1, listMaxima[level-1])
		sorted = slices.Compact(slices.Sorted(slices.Values(numbers)))
		if len(sorted) == len(numbers) && !slices.IsSorted(numbers) {
			return numbers, sorted
		}
	}
}

// listKey is shared by the tasks largest and sorting, so that a list is in the same split in both tasks. A sorted
// list in the train split would give away the largest number of a test problem.
func listKey(sorted []int) string { return "list " + joinNumbers(sorted) }

// joinNumbers writes numbers as "1, 2, 3".
func joinNumbers(numbers []int) string {
	items := make([]string, len(numbers))
	for i, n := range numbers {
		items[i] = strconv.Itoa(n)
	}
	return strings.Join(items, ", ")
}

// workedColumns returns the columns of a problem whose solution is some steps, one on each line, and then the answer.
func workedColumns(verifier, answer string, steps ...string) func() format.Object {
	return func() format.Object {
		return format.Object{
			{Name: "answer", Value: answer},
			{Name: "solution", Value: strings.Join(steps, "\n") + "\nAnswer: " + answer},
			{Name: "verifier", Value: verifier},
		}
	}
}

// gameProblem returns a problem that an environment sets up from instance, and that the environment also scores.
func gameProblem(question, instance string) problem {
	columns := func() format.Object {
		return format.Object{
			{Name: "instance", Value: instance},
			{Name: "verifier", Value: "env"},
		}
	}
	return problem{key: question, question: question, columns: columns}
}

// toolUseColumns returns the columns of a problem whose solution is some tool calls and then the answer.
func toolUseColumns(verifier, answer string, callTurns ...any) format.Object {
	return format.Object{
		{Name: "answer", Value: answer},
		{Name: "verifier", Value: verifier},
		{Name: "solution_turns", Value: append(callTurns, assistantTurn("Answer: "+answer, nil))},
	}
}

// toolCallTurn returns an assistant's turn that calls a tool with one argument.
// The call is JSON text, which is how the stream stores it.
func toolCallTurn(tool, parameter, value string) format.Object {
	const call = `[{"id": "call00000", "type": "function", "function": {"name": %q, "arguments": {%q: %q}}}]`
	return assistantTurn("", fmt.Sprintf(call, tool, parameter, value))
}

func assistantTurn(content string, toolCalls any) format.Object {
	return format.Object{
		{Name: "role", Value: "assistant"},
		{Name: "content", Value: content},
		{Name: "tool_calls", Value: toolCalls},
	}
}

package task

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A clause is something about the number x: in words, in Python, and in Go for the tests.
type clause[T any] struct {
	words, python string
	of            func(x int) T
}

func drawChange(r *random.Stream) clause[int] {
	n := r.IntBetween(2, 30)
	k := strconv.Itoa(n)
	return oneOf(r,
		clause[int]{"x plus " + k, "x + " + k, func(x int) int { return x + n }},
		clause[int]{"x minus " + k, "x - " + k, func(x int) int { return x - n }},
		clause[int]{"x times " + k, "x * " + k, func(x int) int { return x * n }})
}

// drawCondition returns a condition and six inputs. It holds for the first three and fails for the
// others, and both kinds include the ones next to its boundary.
func drawCondition(r *random.Stream) (clause[bool], []int) {
	n := r.IntBetween(4, 30)
	k := strconv.Itoa(n)
	near, far := r.IntBetween(2, 3), r.IntBetween(4, 20)
	switch r.Below(3) {
	case 0:
		return clause[bool]{"x is greater than " + k, "x > " + k, func(x int) bool { return x > n }}, []int{n + far, n + near, n + 1, n, n - near, n - far}
	case 1:
		return clause[bool]{"x is less than " + k, "x < " + k, func(x int) bool { return x < n }}, []int{n - near, n - far, n - 1, n, n + near, n + far}
	}
	return clause[bool]{"x is divisible by " + k, "x % " + k + " == 0", func(x int) bool { return x%n == 0 }}, []int{n * near, n * far, n, n + 1, n - 1, n*far + near}
}

func drawFunction(r *random.Stream, level int) problem {
	change, otherwise := drawChange(r), clause[int]{"x", "x", func(x int) int { return x }}
	condition, inputs := drawCondition(r)
	if level == 2 || level == 5 {
		otherwise = drawChange(r)
	}
	var tests []any
	if level <= 2 {
		for _, x := range inputs {
			want := otherwise.of(x)
			if condition.of(x) {
				want = change.of(x)
			}
			tests = append(tests, fmt.Sprintf("assert f(%d) == %d", x, want))
		}
		return function("f(x)", fmt.Sprintf("%s if %s, and otherwise %s", change.words, condition.words, otherwise.words),
			fmt.Sprintf("if %s:\n        return %s\n    return %s", condition.python, change.python, otherwise.python), tests)
	}

	mixed := slices.Clone(inputs)
	random.Shuffle(r, mixed)
	for _, xs := range [][]int{mixed, inputs[:3], inputs[3:], inputs[2:4], {inputs[0], inputs[5], inputs[0]}, {}} {
		var results []int
		sum := 0
		for _, x := range xs {
			if condition.of(x) {
				results, sum = append(results, change.of(x)), sum+change.of(x)
			} else if level == 5 {
				sum += otherwise.of(x)
			}
		}
		want := strconv.Itoa(sum)
		if level == 3 {
			want = "[" + commas(results) + "]"
		}
		tests = append(tests, fmt.Sprintf("assert f([%s]) == %s", commas(xs), want))
	}
	words := fmt.Sprintf("%s for each x in the list xs where %s", change.words, condition.words)
	python := fmt.Sprintf("%s for x in xs if %s", change.python, condition.python)
	switch level {
	case 3:
		return function("f(xs)", "the list of "+words, "return ["+python+"]", tests)
	case 4:
		return function("f(xs)", "the sum of "+words, "return sum("+python+")", tests)
	}
	return function("f(xs)", fmt.Sprintf("the sum of %s, and of %s for each other x", words, otherwise.words),
		fmt.Sprintf("return sum(%s if %s else %s for x in xs)", change.python, condition.python, otherwise.python), tests)
}

func function(signature, returns, body string, tests []any) problem {
	question := fmt.Sprintf("Write a Python function %s that returns %s.", signature, returns)
	return problem{key: question, question: question, columns: func() format.Object {
		return format.Object{
			{Name: "solution", Value: fmt.Sprintf("```python\ndef %s:\n    %s\n```", signature, body)},
			{Name: "verifier", Value: "code"},
			{Name: "test_list", Value: tests},
		}
	}}
}

package task

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var functionsTask = newLevelledEntry("functions", "a small Python function, checked by tests", levels, drawFunction)

// A clause says something about the number x in three languages: English for the question, Python for the
// solution, and Go to compute what the tests expect.
type clause[T any] struct {
	words  string
	python string
	eval   func(x int) T
}

// A conditional is the rule "then(x) if condition(x), else otherwise(x)", from which every function is built.
type conditional struct {
	condition clause[bool]
	then      clause[int]
	otherwise clause[int]
	// inputs are six values of x. The condition holds for the first three and fails for the others.
	// The middle two lie on either side of its boundary.
	inputs []int
}

func drawFunction(r *random.Stream, level int) problem {
	var rule conditional
	rule.then = drawArithmeticClause(r)
	rule.condition, rule.inputs = drawCondition(r)
	rule.otherwise = clause[int]{words: "x", python: "x", eval: func(x int) int { return x }}
	switch level {
	case 1:
		return rule.branchProblem()
	case 2:
		rule.otherwise = drawArithmeticClause(r)
		return rule.branchProblem()
	case 3:
		return rule.filteredListProblem(r)
	case 4:
		return rule.filteredSumProblem(r)
	default:
		rule.otherwise = drawArithmeticClause(r)
		return rule.branchingSumProblem(r)
	}
}

func drawArithmeticClause(r *random.Stream) clause[int] {
	n := r.IntBetween(2, 30)
	text := strconv.Itoa(n)
	return oneOf(r,
		clause[int]{words: "x plus " + text, python: "x + " + text, eval: func(x int) int { return x + n }},
		clause[int]{words: "x minus " + text, python: "x - " + text, eval: func(x int) int { return x - n }},
		clause[int]{words: "x times " + text, python: "x * " + text, eval: func(x int) int { return x * n }},
	)
}

// drawCondition returns the condition and the inputs of a [conditional].
func drawCondition(r *random.Stream) (condition clause[bool], inputs []int) {
	n := r.IntBetween(4, 30)
	near := r.IntBetween(2, 3)
	far := r.IntBetween(4, 20)
	switch r.Below(3) {
	case 0:
		condition.words = fmt.Sprintf("x is greater than %d", n)
		condition.python = fmt.Sprintf("x > %d", n)
		condition.eval = func(x int) bool { return x > n }
		inputs = []int{n + far, n + near, n + 1, n, n - near, n - far}
	case 1:
		condition.words = fmt.Sprintf("x is less than %d", n)
		condition.python = fmt.Sprintf("x < %d", n)
		condition.eval = func(x int) bool { return x < n }
		inputs = []int{n - near, n - far, n - 1, n, n + near, n + far}
	default:
		condition.words = fmt.Sprintf("x is divisible by %d", n)
		condition.python = fmt.Sprintf("x %% %d == 0", n)
		condition.eval = func(x int) bool { return x%n == 0 }
		inputs = []int{n * near, n * far, n, n + 1, n - 1, n*far + near}
	}
	return condition, inputs
}

// branchProblem asks for the rule itself, as a function of one number.
func (c conditional) branchProblem() problem {
	var tests []any
	for _, x := range c.inputs {
		tests = append(tests, fmt.Sprintf("assert f(%d) == %d", x, c.eval(x)))
	}
	returns := fmt.Sprintf("%s if %s, and otherwise %s", c.then.words, c.condition.words, c.otherwise.words)
	body := fmt.Sprintf("if %s:\n        return %s\n    return %s", c.condition.python, c.then.python, c.otherwise.python)
	return functionProblem("f(x)", returns, body, tests)
}

// filteredListProblem asks for a list comprehension with a filter.
func (c conditional) filteredListProblem(r *random.Stream) problem {
	tests := c.listTests(r, func(xs []int) string {
		var results []int
		for _, x := range c.filter(xs) {
			results = append(results, c.then.eval(x))
		}
		return "[" + joinNumbers(results) + "]"
	})
	return functionProblem("f(xs)", "the list of "+c.filterInWords(), "return ["+c.filterInPython()+"]", tests)
}

// filteredSumProblem asks for the sum of such a list.
func (c conditional) filteredSumProblem(r *random.Stream) problem {
	tests := c.listTests(r, func(xs []int) string { return c.sum(c.filter(xs)) })
	return functionProblem("f(xs)", "the sum of "+c.filterInWords(), "return sum("+c.filterInPython()+")", tests)
}

// branchingSumProblem asks for the sum of the rule over a whole list.
func (c conditional) branchingSumProblem(r *random.Stream) problem {
	returns := fmt.Sprintf("the sum of %s, and of %s for each other x", c.filterInWords(), c.otherwise.words)
	body := fmt.Sprintf("return sum(%s if %s else %s for x in xs)", c.then.python, c.condition.python, c.otherwise.python)
	return functionProblem("f(xs)", returns, body, c.listTests(r, c.sum))
}

// listTests returns the asserts for a function of a list. Want returns the function's expected result as Python text.
func (c conditional) listTests(r *random.Stream, want func(xs []int) string) []any {
	shuffled := slices.Clone(c.inputs)
	random.Shuffle(r, shuffled)
	allPass := c.inputs[:3]
	allFail := c.inputs[3:]
	atBoundary := c.inputs[2:4]
	withRepeat := []int{c.inputs[0], c.inputs[5], c.inputs[0]}

	var tests []any
	for _, xs := range [][]int{shuffled, allPass, allFail, atBoundary, withRepeat, {}} {
		tests = append(tests, fmt.Sprintf("assert f([%s]) == %s", joinNumbers(xs), want(xs)))
	}
	return tests
}

func (c conditional) eval(x int) int {
	if c.condition.eval(x) {
		return c.then.eval(x)
	}
	return c.otherwise.eval(x)
}

func (c conditional) sum(xs []int) string {
	sum := 0
	for _, x := range xs {
		sum += c.eval(x)
	}
	return strconv.Itoa(sum)
}

func (c conditional) filter(xs []int) []int {
	return slices.DeleteFunc(slices.Clone(xs), func(x int) bool { return !c.condition.eval(x) })
}

func (c conditional) filterInWords() string {
	return fmt.Sprintf("%s for each x in the list xs where %s", c.then.words, c.condition.words)
}

func (c conditional) filterInPython() string {
	return fmt.Sprintf("%s for x in xs if %s", c.then.python, c.condition.python)
}

// functionProblem returns a problem in the layout of MBPP, with its asserts in test_list.
func functionProblem(signature, returns, body string, tests []any) problem {
	question := fmt.Sprintf("Write a Python function %s that returns %s.", signature, returns)
	columns := func() format.Object {
		return format.Object{
			{Name: "solution", Value: fmt.Sprintf("```python\ndef %s:\n    %s\n```", signature, body)},
			{Name: "verifier", Value: "code"},
			{Name: "test_list", Value: tests},
		}
	}
	return problem{key: question, question: question, columns: columns}
}

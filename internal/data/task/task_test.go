package task

import (
	"fmt"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
)

func newTask(t rapid.TB, spec string) *Task {
	t.Helper()
	task, err := Tasks.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return task
}

// text returns a column of a row as text.
func text(row format.Object, column string) string {
	value, _ := row.Get(column)
	return fmt.Sprint(value)
}

// evaluate computes an expression with Go's own evaluator of constants.
func evaluate(expression string) (string, error) {
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, expression)
	if err != nil {
		return "", err
	}
	return result.Value.ExactString(), nil
}

// A calculation is a question of the task arithmetic.
type calculation struct {
	left     int
	operator rune
	right    int
}

// checkArithmetic checks that the rows are distinct and have the right answers, and returns their questions.
func checkArithmetic(t rapid.TB, rows []format.Object) map[calculation]bool {
	t.Helper()
	seen := map[calculation]bool{}
	for _, row := range rows {
		question := text(row, "question")
		answer := text(row, "answer")
		var c calculation
		_, err := fmt.Sscanf(question, "What is %d %c %d?", &c.left, &c.operator, &c.right)
		if err != nil || seen[c] {
			t.Fatalf("%q is misworded or repeated: %v", question, err)
		}
		want, err := evaluate(fmt.Sprintf("%d %c %d", c.left, c.operator, c.right))
		if err != nil || answer != want || strings.HasPrefix(answer, "-") {
			t.Fatalf("%s has the answer %s, want %s (%v)", question, answer, want, err)
		}
		seen[c] = true
	}
	return seen
}

func TestArithmeticHasItsDefaultSizesAndDependsOnTheSeed(t *testing.T) {
	task := newTask(t, "arithmetic")
	train := checkArithmetic(t, task.Train(0))
	test := checkArithmetic(t, task.Test())
	if len(train) != 2000 || len(test) != 200 {
		t.Errorf("%d train and %d test problems", len(train), len(test))
	}
	if !cmp.Equal(task.Train(0), task.Train(0)) || cmp.Equal(task.Train(0), task.Train(1)) {
		t.Error("the seed alone must decide the problems")
	}
}

func TestArithmeticCoversExactlyItsDefaultRanges(t *testing.T) {
	task := newTask(t, "arithmetic:train=9999,test=9999")
	all := checkArithmetic(t, append(task.Train(0), task.Test()...))
	const (
		sums        = 39 * 39
		differences = 39 * 40 / 2
		products    = 19 * 11
	)
	if len(all) != sums+differences+products {
		t.Errorf("%d problems in all, want %d", len(all), sums+differences+products)
	}
	// The maps hold the extremes of the left and the right operand, by operator.
	lowest := map[rune][2]int{}
	highest := map[rune][2]int{}
	for c := range all {
		low, seen := lowest[c.operator]
		if !seen {
			low = [2]int{c.left, c.right}
		}
		high := highest[c.operator]
		lowest[c.operator] = [2]int{min(low[0], c.left), min(low[1], c.right)}
		highest[c.operator] = [2]int{max(high[0], c.left), max(high[1], c.right)}
	}
	if !cmp.Equal(lowest, map[rune][2]int{'+': {2, 2}, '-': {2, 2}, '*': {2, 2}}) {
		t.Errorf("the lowest operands are %v", lowest)
	}
	if !cmp.Equal(highest, map[rune][2]int{'+': {40, 40}, '-': {40, 40}, '*': {20, 12}}) {
		t.Errorf("the highest operands are %v", highest)
	}
}

func TestSplitsNeverOverlapWhateverTheSettings(t *testing.T) {
	heldOut := checkArithmetic(t, newTask(t, "arithmetic:test=1000").Test()) // all that there are
	rapid.Check(t, func(t *rapid.T) {
		largest := rapid.SampledFrom([]int{15, 40, 60, largestOperand}).Draw(t, "max")
		seed := rapid.Int64().Draw(t, "seed")
		task := newTask(t, fmt.Sprintf("arithmetic:train=60,max=%d", largest))
		for c := range checkArithmetic(t, task.Train(seed)) {
			mirrored := calculation{left: c.right, operator: c.operator, right: c.left}
			if heldOut[c] || heldOut[mirrored] {
				t.Fatalf("%d %c %d is in both splits", c.left, c.operator, c.right)
			}
		}
	})
}

func TestAnExhaustedTaskGivesAllItsProblems(t *testing.T) {
	task := newTask(t, "arithmetic:ops=*,factor=9,times=9")
	count := len(checkArithmetic(t, task.Train(3))) + len(checkArithmetic(t, task.Test()))
	if count != 8*8 {
		t.Errorf("got %d products of 2 to 9", count)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for spec, want := range map[string]string{
		"arithmetic:ops=+/":    "some of +-*",
		"arithmetic:max=1":     "max must be a whole number, at least 2",
		"arithmetic:train=0":   "train must be a whole number, at least 1",
		"algebra":              "arithmetic",
		"sorting:level=6":      "from 1 to 5",
		"tsp:level=5":          "from 1 to 4",
		"sorting:level=3-2":    "a range",
		"sorting:level=1-":     "a range",
		"minesweeper:mines=24": "too many mines",
	} {
		_, err := Tasks.New(spec)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

package puzzle

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

func TestCountdownAcceptsOnlyAValidExpression(t *testing.T) {
	right := []string{
		"8/(3-8/3)",
		"So 8 / (3 - 8 / 3) = 24.",
		"<answer>24 = 8 ÷ (3 − 8 ÷ 3)</answer>",
		"3 * 8 = 24, no.\n**Answer:** `8/(3-8/3)`",
		`$\boxed{\frac{8}{3 - \frac{8}{3}}}$`,
		"The answer is **8 / [3 - 8/3] = 8 / (1/3) = 24**, I think",
	}
	wrong := []string{
		// The wrong numbers, or the wrong value
		"", "24", "3 * 8", "3 * 8 * 3 / 3", "3 * 8 * 8 / 8 * 3 / 3", "8/(3-8/3) = 25", "8/(3-3)+8", "3+3+8+8 = 24",
		// Syntax that the game does not allow
		"8/(3-8/3", "8//(3-8/3)", "8.0/(3-8/3)", "8/(3-8/3)^2", "sqrt(8)/(3-8/3)", "8/(3-8/3)!",
		strings.Repeat("(", 1<<20) + "3+3",
		// No single final answer
		"<answer>8/(3-8/3)", "Answer: 3+3+8+8 or 8/(3-8/3)", "8/(3-8/3)\nAnswer: 3+3+8+8",
	}
	check := func(completions []string, want bool) {
		for _, completion := range completions {
			got := Countdown(final.Reply{Text: completion}, []int64{3, 8, 3, 8}, 24)
			if got.Correct != want {
				t.Errorf("%.60q: %+v", completion, got)
			}
		}
	}
	check(right, true)
	check(wrong, false)
}

// evaluateAsGo computes an expression with Go's exact arithmetic on constants.
func evaluateAsGo(expression string) (value int64, isWhole bool) {
	withFloats := regexp.MustCompile(`\d+`).ReplaceAllString(expression, "${0}.0") // so that / does not truncate
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, withFloats)
	if err != nil {
		return 0, false
	}
	return constant.Int64Val(constant.ToInt(result.Value))
}

func TestCountdownEvaluatesAsGoDoes(t *testing.T) {
	forms := []string{"%[1]s %[2]s %[3]d", "(%[1]s) %[2]s %[3]d", "%[3]d %[2]s (%[1]s)"}
	rapid.Check(t, func(t *rapid.T) {
		numbers := rapid.SliceOfN(rapid.Int64Range(1, 12), 2, 6).Draw(t, "numbers")
		expression := fmt.Sprint(numbers[0])
		for _, n := range numbers[1:] {
			form := rapid.SampledFrom(forms).Draw(t, "form")
			operator := rapid.SampledFrom([]string{"+", "-", "*", "/"}).Draw(t, "operator")
			expression = fmt.Sprintf(form, expression, operator, n)
		}
		target, isWhole := evaluateAsGo(expression)
		reply := final.Reply{Text: expression}
		if Countdown(reply, numbers, target).Correct != isWhole {
			t.Fatalf("%s against %d: correct should be %v", expression, target, isWhole)
		}
		if Countdown(reply, numbers, target+1).Correct {
			t.Fatalf("%s is accepted for %d", expression, target+1)
		}
		if Countdown(reply, numbers[1:], target).Correct {
			t.Fatalf("%s is accepted although it has a number too many", expression)
		}
	})
}

func TestSequenceAcceptsOnlyTheGoldsNumbersInOrder(t *testing.T) {
	right := []string{
		"2, 5, 11",
		"11, 2, 5 sorted is [2,5,11].",
		"2 < 5 < 11",
		"They are 2, 5, and 11. That is all 3 of them",
		`\boxed{2 5 11}`,
		"Answer:\n2, 5, 11\nNot 5, 2",
	}
	wrong := []string{
		// Another list
		"", "2, 11, 5", "2, 5", "2, 5, 11, 11", "1, 2, 5, 11", "9; 2, 5, 11",
		// Numbers that only contain the right digits
		"1/2, 5, 11", "-2, 5, 11", "0.2, 5, 11", "2, 5, 11.5", "2, 5, 110",
		// No single final answer
		"2, 5, 11 or rather 11, 5, 2", "Answer: 11, 5, 2 or 2, 5, 11", "Answer: 2, 5, 11 then 12", "<answer>2, 5, 11",
	}
	check := func(completions []string, want bool) {
		for _, completion := range completions {
			got, err := Sequence(final.Reply{Text: completion}, "2, 5, 11")
			if err != nil || got.Correct != want {
				t.Errorf("%q: %+v, %v", completion, got, err)
			}
		}
	}
	check(right, true)
	check(wrong, false)
}

func TestSequenceRefusesAGoldWithoutNumbers(t *testing.T) {
	if _, err := Sequence(final.Reply{Text: "1, 2"}, "one, two"); err == nil {
		t.Error("a gold answer without numbers is accepted")
	}
}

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

func TestCountdown(t *testing.T) {
	for want, completions := range map[bool][]string{
		true: {
			"8/(3-8/3)", "So 8 / (3 - 8 / 3) = 24.", "<answer>24 = 8 ÷ (3 − 8 ÷ 3)</answer>", "3 * 8 = 24, no.\n**Answer:** `8/(3-8/3)`",
			`$\boxed{\frac{8}{3 - \frac{8}{3}}}$`, "The answer is **8 / [3 - 8/3] = 8 / (1/3) = 24**, I think",
		},
		false: {
			"", "24", "3 * 8", "3 * 8 * 3 / 3", "3 * 8 * 8 / 8 * 3 / 3", "8/(3-8/3) = 25", "8/(3-3)+8", "8/(3-8/3", "8//(3-8/3)", "8.0/(3-8/3)",
			"8/(3-8/3)^2", "sqrt(8)/(3-8/3)", "8/(3-8/3)!", "<answer>8/(3-8/3)", "Answer: 3+3+8+8 or 8/(3-8/3)", "8/(3-8/3)\nAnswer: 3+3+8+8",
			"3+3+8+8 = 24", strings.Repeat("(", 1<<20) + "3+3",
		},
	} {
		for _, completion := range completions {
			if got := Countdown(final.Reply{Text: completion}, []int64{3, 8, 3, 8}, 24); got.Correct != want {
				t.Errorf("%.60q: %+v", completion, got)
			}
		}
	}
}

// Go's exact arithmetic on constants is the reference.
func TestCountdownEvaluatesAsGoDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		numbers := rapid.SliceOfN(rapid.Int64Range(1, 12), 2, 6).Draw(t, "numbers")
		expression := fmt.Sprint(numbers[0])
		for _, n := range numbers[1:] {
			form := rapid.SampledFrom([]string{"%[1]s %[2]s %[3]d", "(%[1]s) %[2]s %[3]d", "%[3]d %[2]s (%[1]s)"}).Draw(t, "form")
			expression = fmt.Sprintf(form, expression, rapid.SampledFrom([]string{"+", "-", "*", "/"}).Draw(t, "op"), n)
		}
		var target int64
		whole := false
		if got, err := types.Eval(token.NewFileSet(), nil, token.NoPos, regexp.MustCompile(`\d+`).ReplaceAllString(expression, "${0}.0")); err == nil {
			target, whole = constant.Int64Val(constant.ToInt(got.Value))
		}
		reply := final.Reply{Text: expression}
		if Countdown(reply, numbers, target).Correct != whole || Countdown(reply, numbers, target+1).Correct ||
			Countdown(reply, numbers[1:], target).Correct {
			t.Fatalf("%s against %d", expression, target)
		}
	})
}

func TestSequence(t *testing.T) {
	for want, completions := range map[bool][]string{
		true: {"2, 5, 11", "11, 2, 5 sorted is [2,5,11].", "2 < 5 < 11", "They are 2, 5, and 11. That is all 3 of them", `\boxed{2 5 11}`, "Answer:\n2, 5, 11\nNot 5, 2"},
		false: {
			"", "2, 11, 5", "2, 5", "2, 5, 11, 11", "1, 2, 5, 11", "1/2, 5, 11", "-2, 5, 11", "0.2, 5, 11", "2, 5, 11.5", "2, 5, 110", "9; 2, 5, 11",
			"2, 5, 11 or rather 11, 5, 2", "Answer: 11, 5, 2 or 2, 5, 11", "Answer: 2, 5, 11 then 12", "<answer>2, 5, 11",
		},
	} {
		for _, completion := range completions {
			if got, err := Sequence(final.Reply{Text: completion}, "2, 5, 11"); err != nil || got.Correct != want {
				t.Errorf("%q: %+v, %v", completion, got, err)
			}
		}
	}
	if _, err := Sequence(final.Reply{Text: "1, 2"}, "one, two"); err == nil {
		t.Error("a gold answer without numbers is accepted")
	}
}

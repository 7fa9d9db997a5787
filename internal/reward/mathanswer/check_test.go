package mathanswer

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/internal/reward/final"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// examples pairs gold answers with completions.
type examples []struct {
	gold        string
	completions []string
}

func (e examples) expect(t *testing.T, want bool) {
	t.Helper()
	for _, example := range e {
		for _, completion := range example.completions {
			if got := mustCheck(t, completion, example.gold); got.Correct != want {
				t.Errorf("gold %q, completion %.100q: %+v", example.gold, completion, got)
			}
		}
	}
}

func TestTheAnswerIsFoundWhereverItIsStated(t *testing.T) {
	examples{
		{"42", []string{
			`So \boxed{42}.`, `\fbox{42}`, `$\boxed 42$`, `\boxed{\boxed{42}}`, `\boxed{\text{42}}`,
			`\boxed{ 42 } and 7 more`,
			`\boxed{41} no, \boxed{42}`, `\boxed{42}, put in \boxed{} as asked`,
			`\boxed{42}. I hope the answer is clear.`,
			`\boxed{42}. We check our answer: $42 - 30 = 12$.`,
			"\\boxed{41}\nWait, the answer is 42.", "The answer is 41.\n\\boxed{42}",
			`The answer is $\boxed{42}$, from 6 and 7`,
			"#### 42", "####42", "The sample ended in #### 12\nMine is\n#### 42",
			"#### 42\n" + strings.Repeat("All done here. ", 40),
			"#### Step 1: add\n12 + 30 = 42", "#### 1. Add the tens\nThat makes 42", "#### Final Answer\n42",
			"#### 42\nI hope the answer is right",
			"<answer>42</answer> 7", "<ANSWER>\n42\n</ANSWER>", "<answer>The sum is 42.</answer>",
			`<answer>\boxed{42}</answer>`,
			"Answer: 42\nIt took 3 steps", "6*7 gives it.\nFinal Answer: **42**", "**Answer:** 42", "**Answer**: 42",
			"Answer:\n\n42\n\n1 more",
			"A: 42", "A: 42\r\nQ: and 7?", "The answer is 42. It took 3 steps.", "the answer is: $42$",
			"The answer is 42!",
			"The answer is 42 because 6 times 7", "The answer is 42 (6 times 7).",
			"Answer: 42, the product of 6 and 7", "The answer is 42, which is 6 times 7",
			"The answer is 42 apples in total.",
			"The answer is:\n\\[\n42\n\\]\nin 3 steps", "Answer: 12 + 30 = 42", "Answer: 6 x 7 = 42",
			"Answer: x = 12 + 30 = 42", "Answer: Total = 42",
			"Answer: The sum of 12 and 30 is 42.", "Answer: She has 42 apples.",
			"Final answer: She has **42** apples. It took 3 steps.",
			"A: She has 12 eggs. She buys 30. Now she has 42.", "The answer is as follows:\n12 + 30 = 42",
			"The answer is 42</s>",
			"12 + 30 = 42.", "12+30=42", "12 + 30 = <<12+30=42>>42", "12 + 30 = 42\n\nThe answer is",
			"It makes **42**!", "It makes $42.00, all told",
			`We get \(42\).`, "(that is, 42)", "It is 42cm long", "Total:42", "答案是42。", "４２", "- 42",
			"Plan A: 7 gives 42", `\frac{84}{2} = 42`,
			`With \sqrt{4} we get 42`, "It is 42. Million thanks",
		}},
		{"-8", []string{
			"42 - 50 = -8", "42-50=-8.", "It is −8", "42 - 50 = - 8", "It is negative 8", "It costs -$8",
			"It was 3\n-8", "The answer is negative 8",
		}},
		{"3/4", []string{
			"We get 3/4.", `We get $\frac{3}{4}$.`, `We get \frac{ 3 }{ 4 }`, `We get \frac{3} {4}`, "We get ¾",
			"We get .75", "It is 75 percent",
		}},
		{"23/4", []string{"The answer is 5 3/4", "We get 5 3/4 cups", `We get 5\frac{3}{4}`}},
		{"1500", []string{`We get 1.5 \times 10^3.`, "We get 1,500.", "We get 1.5 thousand", "We get 1.5e3"}},
		{"Paris", []string{
			" Paris.\n", "The answer is Paris.", "Answer: paris\nIt has 2 million people", `\boxed{\text{Paris}}`,
		}},
	}.expect(t, true)
}

func TestEqualFormsOfANumberMatch(t *testing.T) {
	boxed := func(gold string, answers ...string) examples {
		for i, answer := range answers {
			answers[i] = `\boxed{` + answer + `}`
		}
		return examples{{gold, answers}}
	}
	for _, e := range []examples{
		boxed(
			"1340", "1,340", "$1,340.00", `\$1{,}340`, `1,\!340`, `1\,340`, "+1340", "1340.", "€1340", "1340 dollars",
			"1.34e3", `1.34\times10^{3}`, "1.34 × 10^3", "x = 1340",
		),
		boxed("1234567", "1,234,567", "12,34,567"),
		boxed(
			`\dfrac{11}{4}`, "11/4", "2.75", `2\frac34`, `2\tfrac{3}{4}`, "2 3/4", "2¾", `\frac{22}{8}`,
			`{11 \over 4}`, `\frac{-11}{-4}`, `\frac{5.5}{2}`, `\frac{\frac{11}{2}}{2}`,
		),
		boxed("-5/2", `-\frac{5}{2}`, `\frac{-5}{2}`, "−2.5", "-2 1/2", "5/-2", `\left(-\frac52\right)`),
		boxed("025", "25", "025/01"), boxed("27.0", "27"), boxed("$27$", "27"), boxed("1e-3", "0.001"),
		boxed("0", "-0", "0.00"),
		boxed(
			"9", "9 ft", `9\text{ cm}^2`, `9\,\mathrm{m}`, "9 square feet", "$9/hour", "9 km/h", `9^\circ`, "9°C",
			`\mathbf{9}`,
		),
		boxed(`9\text{ cm}`, "9", "9 centimeters"), boxed(`336^\circ`, "336", "336 degrees"),
		boxed(`35\%`, "35 percent", "35", "35%", "0.35"), boxed("0.35", `35\%`), boxed("1800000000", "1.8 billion"),
		boxed("x=5", "5", "x = 5"), boxed("She has 9.\n#### 1,018", "1018"), boxed(`So it is $\boxed{\frac12}$.`, "0.5"),
		boxed(`(-\infty,7)`, `\left(-\infty, 7\right)`), boxed(`$3\sqrt{5}$`, `3 \sqrt{5}`), boxed(`\{1,2\}`, `\{1, 2\}`),
		boxed("123456789012345678901234567890", "123,456,789,012,345,678,901,234,567,890"),
	} {
		e.expect(t, true)
	}
}

func TestRefusesWrongAnswers(t *testing.T) {
	examples{
		{"5", []string{
			"", " \n", "no idea", `\boxed{}`, `\boxed{5`, `\boxed{5} or \boxed{6`, "<answer>5", `\boxed{6} not 5`,
			"#### 5\n#### 6",
			`\boxed{4, 5, 6}`, `\boxed{5 or 6}`, `\boxed{5 \text{ or more}}`, `\boxed{5\sqrt(5)}`, `\boxed{5\pi}`,
			`\boxed{5 pi}`, `\boxed{5x}`, `\boxed{5 x}`,
			`\boxed{5m}`, `\boxed{5 ab}`, `\boxed{5xyz}`, `\boxed{5 i}`, `\boxed{5!}`, `\boxed{5^2}`, `\boxed{5²}`,
			`\boxed{5_8}`, `\boxed{-5}`, `\boxed{\pm 5}`, `\boxed{5 million}`,
			`\boxed{5 thirds}`, `\boxed{5 and a half}`, `\boxed{5.0000000000000000001}`, `\boxed{5/0}`,
			`\boxed{x > 5}`, `\boxed{x >= 5}`, `\boxed{3 != 5}`, `\boxed{2x = 5}`,
			`\boxed{x = 4, y = 5}`, `\boxed{5*cost}`, `\boxed{5:30}`, `\boxed{5 M}`, `\boxed{5,0}`,
			"The answer is 5 3/4", "The answer is not 5", "The answer is 5 (or maybe 6)", "The answer is 5 (x+1)",
			"The answer is 4 or 5", "The answer is less than 5", "The answer is 5 squared",
			"Answer: The values are 3, 4, 5",
			"The answer is the square root of 5", "A: 5+John's age", "2 + 3 = 5. The answer is unknown.",
			"Answer: 6x-y+1=5",
			"It is x^5", `It is \sqrt{5}`, `It is \sqrt 5`, "It is √5", `It is 5\pi`, "It is 5 million", "It is 2.5",
			"It is 1/5", "It is -5", "It is 4:05", "5 and then 6", `It is \frac{x + 1}{ 5}`,
		}},
		{"-8", []string{"50 - 8", "50-8", "x-8"}},
		{"8", []string{"50 - 8", "50 -8", "50 − 8"}},
		{"3", []string{"12 / 4", `\boxed{7^{7^{7^{7}}}}`, `\boxed{(10^{12})!}`}},
		{"1/3", []string{`\boxed{0.333}`, `\boxed{0.3333333333333333333333}`}},
		{"7/2", []string{`\boxed{2\frac{3}{2}}`}},
		{"53", []string{`\boxed{5 3}`, `\boxed{5,3}`}},
		{"1,234", []string{`\boxed{1, 234}`, `\boxed{1.234}`}},
		{"9007199254740993", []string{"9007199254740992"}},
		{"9 cm", []string{`\boxed{9 m}`, `\boxed{9 cm^2}`}},
		{`0.35\%`, []string{`\boxed{35\%}`}},
		{"x=5", []string{`\boxed{y=5}`}},
		{"2x+9y-4=0", []string{"Answer: 6x-y+1=0", `\boxed{0}`}},
		{`\frac{1}{3^{70}}`, []string{`\boxed{\frac{1}{3^{71}}}`, `\boxed{0}`}},
		{`\pm 17`, []string{`\boxed{17}`}},
		{`x \le 4`, []string{`\boxed{(-\infty, 4)}`, `\boxed{4}`}},
		{"(1,2)", []string{`\boxed{(2,1)}`, `\boxed{2}`, `\boxed{[1,2]}`}},
		{"Paris", []string{"Paris or Rome", "not Paris"}},
		{"2x", []string{`\boxed{2X}`, `\boxed{2}`}},
	}.expect(t, false)
}

func TestSaysWhatItFoundAndWhy(t *testing.T) {
	for completion, want := range map[string]Result{
		"12 + 30 = 42.":            {Correct: true, Extracted: "42", Reason: "the last number equals the gold"},
		"Answer: **41**":           {Extracted: "41", Reason: "the answer phrase differs from the gold"},
		`\boxed{41, 42}`:           {Extracted: "41, 42", Reason: "the box differs from the gold"},
		`\boxed{41} or \boxed{42}`: {Extracted: "41 or 42", Reason: "the list of answers differs from the gold"},
		`\boxed{42`:                {Reason: "the box is not closed"},
		"nothing to show":          {Reason: "no answer found"},
		`<think>\boxed{42}`:        {Reason: "the reasoning never ends"},
		`It is not \boxed{42}`:     {Reason: "the answer is denied or taken back"},
	} {
		if got := mustCheck(t, completion, "42"); got != want {
			t.Errorf("%q: got %+v, want %+v", completion, got, want)
		}
	}
}

func TestUnusableGoldIsAnError(t *testing.T) {
	tooLong := strings.Repeat("1", maxAnswerBytes+1)
	for _, gold := range []string{"", "  ", "$$", "NaN", "n/a", "#DIV/0!", `\boxed{4`, tooLong} {
		if result, err := Check(final.Completion{Text: `\boxed{2}`}, gold, Options{}); err == nil {
			t.Errorf("gold %.20q gave %+v", gold, result)
		}
	}
}

func TestAnswersAtAndBeyondTheLimits(t *testing.T) {
	nested := func(n int) string {
		return `\boxed{` + strings.Repeat("(", n) + "1" + strings.Repeat(")", n) + "}"
	}
	zeros := func(n int) string { return strings.Repeat("0", n) + "1" }
	examples{
		{"1", []string{nested(maxDepth), zeros(maxAnswerBytes - 1)}},
		{"1e4096", []string{"10e4095"}}, {"10e4096", []string{"1e4097"}}, {"1", []string{nested(formula.MaxDepth - 1)}},
	}.expect(t, true)
	examples{
		{"1", []string{
			nested(formula.MaxDepth), nested(1e6), zeros(maxAnswerBytes), "#### " + zeros(1e6), "1e999999999999",
			"Answer: 1" + strings.Repeat(" ", 5000) + "or 2",
		}},
		{"1", []string{
			strings.Repeat(`\boxed{`, 1e5), strings.Repeat("answer: ", 1e5), strings.Repeat("#", 1e6),
			strings.Repeat(`\boxed{}`, 1e5),
		}},
	}.expect(t, false)
}

func TestEveryFormOfAFractionMatchesItAndNoNeighbour(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(-1e12, 1e12).Draw(t, "numerator")
		d := rapid.SampledFrom([]int64{1, 2, 4, 5, 8, 1000}).Draw(t, "denominator")
		form := rapid.SampledFrom([]string{
			fmt.Sprintf("%d/%d", 3*n, 3*d), fmt.Sprintf(`\frac{%d}{%d}`, n, d), big.NewRat(n, d).FloatString(3),
			fmt.Sprintf("%de-3", n*(1000/d)),
		}).Draw(t, "form")
		frames := []string{`\boxed{%s}`, "#### %s", "The answer is $%s$.", "<answer>%s</answer>", "1 + 2 = %s."}
		frame := rapid.SampledFrom(frames).Draw(t, "frame")
		completion := fmt.Sprintf(frame, form)
		for offset := int64(-1); offset <= 1; offset++ {
			if got := mustCheck(t, completion, fmt.Sprintf("%d/%d", n+offset, d)); got.Correct != (offset == 0) {
				t.Fatalf("%q against %d/%d: %+v", completion, n+offset, d, got)
			}
		}
	})
}

func TestAnswersWithoutTheGoldsDigitsNeverMatch(t *testing.T) {
	pieces := []string{
		`\boxed{`, "}", "{", `\frac`, `\`, "####", "Answer:", "A:", "<answer>", "</answer>", "\n", " ", "1", "0", ".",
		",", "-", "−", "/", "$", "=", "(", ")", "e", "^", "%", "½", "m", "\xff",
	}
	rapid.Check(t, func(t *rapid.T) {
		completion := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12).Draw(t, "pieces"), "")
		if got := mustCheck(t, completion, "7919"); got.Correct {
			t.Fatalf("%q: %+v", completion, got)
		}
	})
}

func TestAnAnswerMayNameWhatTheQuestionAsksFor(t *testing.T) {
	for question, want := range map[string]bool{
		"Let $ab = 2$. Find $a + b$.": true, "What is a+b if ab = 2?": true, "Find $a + b + c$.": false,
		"Let $a + b = 3$. Find $c$.": false, "": false,
	} {
		result, err := Check(final.Completion{Text: `\boxed{a+b=3}`}, "3", Options{Question: question})
		if err != nil || result.Correct != want {
			t.Errorf("%q: %+v, %v", question, result, err)
		}
	}
}

// mustCheck is Check for a gold that must be usable.
func mustCheck(t rapid.TB, completion, gold string) Result {
	t.Helper()
	result, err := Check(final.Completion{Text: completion}, gold, Options{})
	if err != nil {
		t.Fatalf("Check(%q, %q): %v", completion, gold, err)
	}
	return result
}

func TestUnmarkedValuesAreAListOnlyUnderOneName(t *testing.T) {
	examples{
		{"14", []string{"If $x = 3$, y = 14", "If $α = 3$, y = 14"}},
	}.expect(t, true)
	examples{
		{"14", []string{"So $x = 3$, x = 14", "So $α = 3$, $α = 14$"}},
	}.expect(t, false)
}

package mathanswer

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// A form is an answer, and whether it should match the gold.
type form struct {
	gold, answer string
	right        bool
}

// readForms reads testdata/forms.txt, in which a line is a gold, then right answers after ✓ and wrong ones after ✗.
func readForms(t testing.TB) (forms []form) {
	text, err := os.ReadFile("testdata/forms.txt")
	if err != nil {
		t.Fatal(err)
	}
	answers := regexp.MustCompile(`([✓✗]) ([^✓✗]*)`)
	for line := range strings.Lines(string(text)) {
		at := strings.IndexAny(line, "✓✗")
		if at < 0 || line[0] == '#' {
			continue
		}
		gold := strings.TrimSpace(line[:at])
		for _, m := range answers.FindAllStringSubmatch(line, -1) {
			forms = append(forms, form{gold: gold, answer: strings.TrimSpace(m[2]), right: m[1] == "✓"})
		}
	}
	return forms
}

func TestOtherFormsMatchAndNearMissesDoNot(t *testing.T) {
	for _, f := range readForms(t) {
		for _, gold := range []string{f.gold, "$" + f.gold + "$"} {
			if got := mustCheck(t, `So it is $\boxed{`+f.answer+`}$.`, gold); got.Correct != f.right {
				t.Errorf("%s against %s: %s", f.answer, gold, got.Reason)
				break
			}
		}
	}
}

// Each of these was reported against another checker.
func TestFaultsReportedAgainstOtherCheckers(t *testing.T) {
	file, err := os.Open("testdata/reported.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for rows := json.NewDecoder(file); rows.More(); {
		var row struct {
			Kind, Answer, Completion string
			Expected                 *bool
		}
		if err := rows.Decode(&row); err != nil {
			t.Fatal(err)
		}
		got, err := Check(final.Completion{Text: row.Completion}, row.Answer, Options{})
		if (err != nil) != (row.Expected == nil) || err == nil && got.Correct != *row.Expected {
			t.Errorf("%s: %+v, %v", row.Kind, got, err)
		}
	}
}

// drawTwins returns a random expression, which is positive wherever it has a value, in LaTeX and
// rewritten by identities in plain text.
func drawTwins(t *rapid.T, depth int) (latex, plain string) {
	if depth == 0 {
		n := rapid.IntRange(2, 99).Draw(t, "number")
		leaves := [][2]string{
			{fmt.Sprint(n), fmt.Sprintf("(%d/7)", 7*n)}, {`\pi`, "(4*arctan(1))"}, {"(x^2+1)", "((x+1)^2-2x)"},
			{"2^{y}", "exp(y*ln(2))"},
			{fmt.Sprintf(`\sqrt{%d}`, 4*n), fmt.Sprintf("(2√%d)", n)},
			{fmt.Sprintf(`\binom{%d}{2}`, n), fmt.Sprintf("(%d*%d/2)", n, n-1)},
		}
		leaf := rapid.SampledFrom(leaves).Draw(t, "leaf")
		return leaf[0], leaf[1]
	}
	a, sameA := drawTwins(t, depth-1)
	b, sameB := drawTwins(t, rapid.IntRange(0, depth-1).Draw(t, "depth"))
	rule := rapid.SampledFrom([][2]string{
		{`\left(%s+%s\right)`, "(%[2]s + %[1]s)"}, {`(%s\cdot %s)`, "(%[2]s × %[1]s)"},
		{`\frac{%s}{%s}`, "(%[2]s^(-1)*%[1]s)"},
		{`\sqrt{%s \times %s}`, "(sqrt(%s)*sqrt(%s))"}, {`{(%s+%s)^2}`, "(%[1]s**2 + 2*%[1]s*%[2]s + %[2]s²)"},
	}).Draw(t, "rule")
	return fmt.Sprintf(rule[0], a, b), fmt.Sprintf(rule[1], sameA, sameB)
}

func TestEqualFormsMatchAndPerturbedOnesDoNot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		gold, answer := drawTwins(t, rapid.IntRange(0, 3).Draw(t, "depth"))
		frames := []string{
			"%s", "(1, %s)", `\{-1, %s\}`, `\begin{pmatrix} 0 \\ %s \end{pmatrix}`, "z = %s", "1 : %s : 2",
		}
		changes := []string{"%s + 1", "-%s", "%s + 10^{-25}", "%s * 1.000000000001", "%s * w", "%s + i"}
		frame := rapid.SampledFrom(frames).Draw(t, "frame")
		change := rapid.SampledFrom(changes).Draw(t, "change")
		for text, want := range map[string]bool{answer: true, fmt.Sprintf(change, answer): false} {
			got := mustCheck(t, `\boxed{`+fmt.Sprintf(frame, text)+`}`, fmt.Sprintf(frame, gold))
			if got.Correct != want {
				t.Fatalf("%s against %s in %s: %s", text, gold, frame, got.Reason)
			}
		}
	})
}

func TestAnIntervalIsItsInequalityAndNoOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		low := rapid.IntRange(-50, 50).Draw(t, "low")
		high := low + rapid.IntRange(1, 9).Draw(t, "width")
		ends := rapid.IntRange(0, 3).Draw(t, "ends") // A bit is set for each end that is closed.
		gold := fmt.Sprintf(`%c\frac{%d}{2}, %d\sqrt{1}/2%c`, "(["[ends&1], low, high, ")]"[ends>>1])
		for other := range 4 {
			signs := []string{"<", `\le`}
			answer := fmt.Sprintf(`\boxed{%g %s t %s %g}`,
				float64(low)/2, signs[other&1], signs[other>>1], float64(high)/2)
			if got := mustCheck(t, answer, gold); got.Correct != (other == ends) {
				t.Fatalf("%s against %s: %s", answer, gold, got.Reason)
			}
		}
	})
}

func FuzzCheck(f *testing.F) {
	for _, form := range readForms(f) {
		f.Add(form.answer, form.gold)
	}
	f.Fuzz(func(t *testing.T, answer, gold string) {
		for _, completion := range []string{`\boxed{` + answer + `}`, answer} {
			first, err := Check(final.Completion{Text: completion}, gold, Options{})
			again, _ := Check(final.Completion{Text: completion}, gold, Options{})
			if err == nil && (first.Reason == "" || again != first) {
				t.Errorf("first %+v, then %+v", first, again)
			}
		}
	})
}

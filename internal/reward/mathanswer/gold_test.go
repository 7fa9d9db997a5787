package mathanswer

import "testing"

func TestDamagedGoldsAreRepairedAndIntactOnesKept(t *testing.T) {
	for damaged, want := range map[string]string{
		"rac{2}{9}":                            `\frac{2}{9}`,
		"\frac{2}{9}":                          `\frac{2}{9}`,
		"2 \times 3\text{ cm}, \theta":         `2 \times 3\text{ cm}, \theta`,
		"\boxed{\binom{4}{2}}":                 `\boxed{\binom{4}{2}}`,
		"\\left(1, \alpha\right)":              `\left(1, \alpha\right)`,
		"x \neq 2, y \ne 3, \vec{a}":           `x \neq 2, y \ne 3, \vec{a}`,
		`\\left(\\frac{2}{7},4\\right)`:        `\left(\frac{2}{7},4\right)`,
		`\\\\sqrt{2}`:                          `\sqrt{2}`,
		`\\frac{\pi}{2}`:                       `\frac{\pi}{2}`,
		`\\begin{pmatrix}1\\\\2\\end{pmatrix}`: `\begin{pmatrix}1\\2\end{pmatrix}`,
	} {
		if got := repairGold(damaged); got != want {
			t.Errorf("%q became %q, want %q", damaged, got, want)
		}
	}
	for _, intact := range []string{
		`\begin{pmatrix}ab\\pi\\\frac12\end{pmatrix}`, `x=1\\y=2`, "The sum\nequals 5.\r\nso\textra\ne = 2\n#### 5",
	} {
		if got := repairGold(intact); got != intact {
			t.Errorf("%q became %q", intact, got)
		}
	}
}

func TestPlaceholdersAreUnusableGolds(t *testing.T) {
	for _, gold := range []string{
		"proof", `\text{Proof.}`, "notfound", "Not found", "See solution", "NaN", "-", "?", "证明见解析", "略",
		`{"target": 24, "numbers": [1, 2]}`, `{'target': 24}`, `[{"a": 1}]`,
	} {
		if checkGoldIsUsable(parseAnswer(gold)) == nil {
			t.Errorf("%q is taken for an answer", gold)
		}
	}
	for _, gold := range []string{
		"none", "None", "no solution", "0", "{}", "{1, 2}", "{x : x > 0}", "undefined", "Na", "roof",
	} {
		if err := checkGoldIsUsable(parseAnswer(gold)); err != nil {
			t.Errorf("%q: %v", gold, err)
		}
	}
}

package mathanswer

import (
	"math/big"
	"regexp"
	"strings"

	"golang.org/x/text/width"
)

// A reading is an answer made ready for comparison.
type reading struct {
	text     string    // normalised
	variable string    // x, for "x = 5"
	quantity *quantity // nil unless the answer is one number
	result   *quantity // 42, for the worked sum "12 + 30 = 42"
}

var (
	name     = regexp.MustCompile(`^(?:\pL|\\[a-z]+)(?:_\{?\w+\}?)?$`)
	timesX   = regexp.MustCompile(`\d ?x ?\d`)
	unknowns = regexp.MustCompile(`(?:^|\PL)\pL{1,2}(?:\PL|$)|\d\pL|[<>!,]\D|[<>!]$|\\(?:[lgn]eq?|not)\b`)
)

func read(answer string) reading {
	r := reading{text: normalise(answer)}
	sides := strings.Split(r.text, "=")
	last := parseQuantity(sides[len(sides)-1])
	if len(sides) == 1 {
		r.quantity = last
		return r
	}
	working := sides[:len(sides)-1]
	if first := strings.TrimSpace(working[0]); name.MatchString(first) {
		r.variable, working = first, working[1:]
	}
	if len(working) == 0 {
		r.quantity = last
		return r
	}
	for _, side := range working {
		// With an unknown in it, this is an equation, which is more than its right side.
		if unknowns.MatchString(timesX.ReplaceAllString(side, "0")) {
			return r
		}
	}
	r.result = last
	return r
}

// compare reports whether got is the gold answer, and how that was decided.
func compare(got, gold reading) (correct bool, how string) {
	if gold.quantity == nil {
		if got.quantity == nil && asText(got.text) == asText(gold.text) {
			return true, "equals the gold as text"
		}
		return false, "differs from the gold as text"
	}
	number := got.quantity
	if number == nil {
		number = got.result
	}
	switch {
	case number == nil:
		return false, "is not a single number"
	case got.variable != "" && gold.variable != "" && got.variable != gold.variable:
		return false, "is for another variable"
	case number.unit != "" && gold.quantity.unit != "" && number.unit != gold.quantity.unit:
		return false, "has another unit"
	case sameValue(number, gold.quantity):
		return true, "equals the gold"
	}
	return false, "differs from the gold"
}

// sameValue lets a percentage match both its figure and its value: 35% is 35 and 0.35.
func sameValue(a, b *quantity) bool {
	if b.unit == percent {
		a, b = b, a
	}
	if a.unit == percent && b.unit == "" && new(big.Rat).Quo(a.value, big.NewRat(100, 1)).Cmp(b.value) == 0 {
		return true
	}
	return a.value.Cmp(b.value) == 0
}

var (
	spellings = strings.NewReplacer(
		"−", "-", "–", "-", "﹣", "-", "⁄", "/", "×", `\times `, "·", `\cdot `, "π", `\pi `,
		`\dfrac`, `\frac`, `\tfrac`, `\frac`, `\cfrac`, `\frac`, `\displaystyle`, "",
		`\left(`, "(", `\left[`, "[", `\left\{`, `\{`, `\left|`, "|",
		`\right)`, ")", `\right]`, "]", `\right\}`, `\}`, `\right|`, "|",
		`\\`, `\\`, `\%`, "%", `\$`, "$", "{,}", ",", `\!`, "",
		`\,`, thinSpace, "\u202f", thinSpace, `\;`, " ", `\:`, " ", `\ `, " ", "~", " ", "\u00a0", " ",
		"\x00", " ", "\n", " ", "\r", " ", "\t", " ", `\qquad`, " ", `\quad`, " ",
		`\(`, "", `\)`, "", `\[`, "", `\]`, "", "`", "",
		`^{\circ}`, "°", `^\circ`, "°", `\degree`, "°",
	)
	fontCommand = regexp.MustCompile(`\\(?:text(?:bf|it|rm|normal)?|math(?:bf|rm|it)|mbox|bm|boldsymbol) ?\{([^{}]*)\}`)
	strongText  = regexp.MustCompile(`\*\*( |$)|(^| )\*\*`)
	onlyWords   = regexp.MustCompile(`^[\pL ]+$`)
)

const thinSpace = "\u2009"

// normalise removes what changes only the look of an answer.
func normalise(answer string) string {
	s := spellings.Replace(width.Fold.String(answer))
	s = fontCommand.ReplaceAllString(s, " $1")
	s = strongText.ReplaceAllString(s, " ")
	return strings.Trim(strings.TrimSuffix(strings.Trim(s, " *"+thinSpace), "."), " *"+thinSpace)
}

// asText drops dollar signs and every space that does not separate two digits, and the case of
// words. Formulas keep their case, where x and X differ.
func asText(s string) string {
	words := strings.Fields(strings.ReplaceAll(s, "$", ""))
	var text strings.Builder
	for i, word := range words {
		if i > 0 && isDigit(rune(word[0])) && isDigit(rune(words[i-1][len(words[i-1])-1])) {
			text.WriteByte(' ')
		}
		text.WriteString(word)
	}
	if onlyWords.MatchString(text.String()) && text.Len() > 2 {
		return strings.ToLower(text.String())
	}
	return text.String()
}

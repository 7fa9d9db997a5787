package mathanswer

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// This file turns the text of an answer into a [parsedAnswer].

// A parsedAnswer is an answer in each of the forms that a comparison may need.
type parsedAnswer struct {
	written  string // the original text
	text     string // the text after normalise
	source   string // the text after rewriteAnswer, which the formula parser reads
	variable string // the x of "x = 5"

	// At most one of these is set by parseAnswer.
	quantity  *quantity // the answer, if it is one number
	result    *quantity // the 42 of the worked sum "12 + 30 = 42"
	ambiguous *quantity // "5m" read as 5 metres, used only if the other answer is in metres
}

// number returns the one number that the answer states or ends in, or nil.
func (a parsedAnswer) number() *quantity { return cmp.Or(a.quantity, a.result) }

var (
	// x, \alpha, x_1
	variableName = lazy.Regexp(`^(?:\pL|\\[a-z]+)(?:_\{?\w+\}?)?$`)
	// 6 x 7, where x is a multiplication sign
	timesX = lazy.Regexp(`\d ?x ?\d`)
	// a variable, a comparison or a list, none of which plain arithmetic has
	unknowns = lazy.Regexp(`(?:^|\PL)\pL{1,2}(?:\PL|$)|\d\pL|[<>!,]\D|[<>!≠≤≥]$|\\(?:[lgn]eq?|not)\b`)
	// "The minimum value is "
	statement = lazy.Regexp(`^(?:[A-Za-z]{2,} +)+?(?:is|are|equals):? +`)
	// also "She needs " and "The value of x is "
	statementInLaTeX = lazy.Regexp(`^(?:(?:[A-Za-z]{2,} +)+?(?:is|are|equals|was|were|has|have|needs?|costs|takes)|` +
		`The [^=<>:,;]+? is):? +`)
	// 12th and 12^{th}, with the number as a group
	ordinal = lazy.Regexp(`^([$ ]*\d+)(?:\^(?:\{ *(?:st|nd|rd|th) *\}| *(?:st|nd|rd|th)\b)| ?(?:st|nd|rd|th)\b)`)
	// 1 000 000
	spacedDigits = lazy.Regexp(`^[$ ]*-?[1-9]\d{0,2}(?: \d{3})+(?:\.\d+)?(?:[$ ]*$| +[^\d ])`)
)

// plainDigits reads 12th as 12, and 1 000 as 1000.
func plainDigits(text string) string {
	if strings.Contains(text, " ") {
		if at := spacedDigits().FindStringIndex(text); at != nil {
			end := strings.LastIndexFunc(text[:at[1]], isDigit)
			return strings.ReplaceAll(text[:end], " ", "") + text[end:]
		}
	}
	if strings.ContainsAny(text, "td") {
		return ordinal().ReplaceAllString(text, "$1 ")
	}
	return text
}

// parseAnswer never fails. An answer that is not a number is left to the formula parser, or compared as text.
func parseAnswer(answer string) parsedAnswer {
	// Most answers are plain integers.
	n, err := strconv.ParseInt(answer, 10, 64)
	if err == nil && answer == strconv.FormatInt(n, 10) {
		value := new(big.Rat).SetInt64(n)
		return parsedAnswer{written: answer, text: answer, source: answer, quantity: &quantity{value: value}}
	}
	a := parsedAnswer{written: answer, text: normalise(answer), source: rewriteAnswer(answer)}
	text := a.text
	if a.source != answer {
		text = normalise(a.source)
	}
	if rest, found := afterStatement(text, answer); found {
		return parseAnswer(rest)
	}
	a.quantity = spelledQuantity(text)
	if a.quantity != nil {
		return a
	}
	sides := strings.Split(text, "=")
	last := a.lastQuantity(sides[len(sides)-1])
	working := sides[:len(sides)-1]
	if len(working) > 0 && isVariableName(working[0]) {
		a.variable = strings.TrimSpace(working[0])
		working = working[1:]
	}
	switch {
	case last == nil:
	case len(working) == 0 && last.unit.isAmbiguous:
		a.ambiguous = last
	case len(working) == 0:
		a.quantity = last
	case !last.unit.isAmbiguous && !slices.ContainsFunc(working, hasUnknownOrHedge):
		a.result = last
	}
	return a
}

func isVariableName(side string) bool {
	return variableName().MatchString(strings.TrimSpace(side)) && !strings.ContainsFunc(side, isUnspaced)
}

// afterStatement returns the 5 of "The minimum value is 5".
func afterStatement(text, written string) (rest string, found bool) {
	text = strings.TrimPrefix(text, "$")
	if !strings.Contains(text, " ") || !isLetter(rune(text[0])) {
		return "", false
	}
	pattern := statement
	// A sentence that is set in LaTeX was written as the answer, so more verbs are accepted.
	if strings.HasPrefix(written, `\text`) || strings.HasSuffix(strings.TrimRight(written, ".$"), `\)`) {
		pattern = statementInLaTeX
	}
	lead := pattern().FindString(text)
	rest = text[len(lead):]
	isOneValue := strings.ContainsFunc(rest, isDigit) && !strings.Contains(rest, " is ")
	return rest, lead != "" && !isQualified(lead) && isOneValue
}

// hasUnknownOrHedge reports whether one side of an equation is more than arithmetic or a label.
// The last side alone is then not the answer, as 10 is not the answer in "2x = 10".
func hasUnknownOrHedge(side string) bool {
	isQualifiedLabel := !strings.ContainsFunc(side, isDigit) && isQualified(side)
	hasUnknown := unknowns().MatchString(timesX().ReplaceAllString(side, "0"))
	return hasUnknown || isQualifiedLabel || hedge.MatchString(side) || hasQualifyingPhrase(side)
}

// lastQuantity reads the normalised last side of the answer as one number, or returns nil.
func (a parsedAnswer) lastQuantity(side string) *quantity {
	q := parseAmbiguous(plainDigits(side))
	if (q == nil || q.unit.letters != "") && hasUprightFont(a.source) {
		// The font may show that the letters are a unit.
		marked := normaliseMarked(a.source)
		q = parseAmbiguous(plainDigits(marked[strings.LastIndexByte(marked, '=')+1:]))
	}
	if q == nil {
		return nil
	}
	if strings.ContainsAny(a.written, "万亿") { // rewriteAnswer has multiplied these scales in.
		q.isScaled = true
	}
	if strings.Contains(a.source, `\$`) && !q.unit.addCurrency(dollar) {
		return nil
	}
	if q.unit.name == anyNoun && len(datesOf(side)) > 0 { // "9 April" is not nine of something.
		return nil
	}
	return q
}

func hasUprightFont(latex string) bool {
	return containsAny(latex, `\text`, "rm", `\mbox`, `\operatorname`)
}

// The two readings of the comma in 1,234, for the argument thousands.
const (
	commaGroupsDigits   = true
	commaSeparatesItems = false
)

// parseFormula returns nil if text is not a formula. With thousands set, 1,234 is one number.
func parseFormula(text string, thousands bool) *formula.Formula {
	return parseRewritten(rewriteAnswer(text), thousands)
}

// parseRewritten is parseFormula for text that has been through rewriteAnswer.
func parseRewritten(source string, thousands bool) *formula.Formula {
	f, _ := formula.Parse(source, vocabulary, thousands) // What cannot be parsed is compared as text.
	return f
}

func (q *quantity) formula() *formula.Formula {
	return formula.Number(q.value, q.places, formula.Unit{Name: q.unit.name})
}

// formulas returns each way to read the answer as a formula: "2 m" is 2 times the variable m, or two metres.
// With commaMaySeparate, 1,234 is also read as two numbers.
func (a parsedAnswer) formulas(commaMaySeparate bool) []*formula.Formula {
	all := []*formula.Formula{parseRewritten(a.source, commaGroupsDigits)}
	if a.quantity != nil && (a.variable == "" || all[0] == nil) {
		all = append(all, a.quantity.formula())
	}
	if commaMaySeparate {
		all = append(all, parseRewritten(a.source, commaSeparatesItems))
	}
	return slices.DeleteFunc(all, func(f *formula.Formula) bool { return f == nil })
}

// isUnfinished reports whether text only adds, subtracts or multiplies integers.
func isUnfinished(text string) bool {
	f := parseFormula(text, commaGroupsDigits)
	return f != nil && f.Operands() != nil
}

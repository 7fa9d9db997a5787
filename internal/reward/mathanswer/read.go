package mathanswer

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// A reading is an answer made ready for comparison.
type reading struct {
	written  string
	text     string    // normalised
	source   string    // restated, for the parser of formulas
	variable string    // x, for "x = 5"
	quantity *quantity // nil unless the answer is one number
	result   *quantity // 42, for the worked sum "12 + 30 = 42"
	doubtful *quantity // 5 metres, for "5m", which is that only beside an answer in metres
}

var (
	name             = lazy.Regexp(`^(?:\pL|\\[a-z]+)(?:_\{?\w+\}?)?$`)
	timesX           = lazy.Regexp(`\d ?x ?\d`)
	unknowns         = lazy.Regexp(`(?:^|\PL)\pL{1,2}(?:\PL|$)|\d\pL|[<>!,]\D|[<>!≠≤≥]$|\\(?:[lgn]eq?|not)\b`)
	statement        = lazy.Regexp(`^(?:[A-Za-z]{2,} +)+?(?:is|are|equals):? +`)
	statementInLaTeX = lazy.Regexp(`^(?:(?:[A-Za-z]{2,} +)+?(?:is|are|equals|was|were|has|have|needs?|costs|takes)|` +
		`The [^=<>:,;]+? is):? +`)
	ordinal      = lazy.Regexp(`^([$ ]*\d+)(?:\^(?:\{ *(?:st|nd|rd|th) *\}| *(?:st|nd|rd|th)\b)| ?(?:st|nd|rd|th)\b)`)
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

func read(answer string) reading {
	if n, err := strconv.ParseInt(answer, 10, 64); err == nil && answer == strconv.FormatInt(n, 10) { // most answers are
		return reading{written: answer, text: answer, source: answer, quantity: &quantity{value: new(big.Rat).SetInt64(n)}}
	}
	r := reading{written: answer, text: normalise(answer), source: restate(answer)}
	text := r.text
	if r.source != answer {
		text = normalise(r.source)
	}
	if rest, found := afterStatement(text, answer); found {
		return read(rest)
	}
	r.quantity = spelledQuantity(text)
	if r.quantity != nil {
		return r
	}
	sides := strings.Split(text, "=")
	last := r.lastQuantity(sides[len(sides)-1])
	working := sides[:len(sides)-1]
	if len(working) > 0 && name().MatchString(strings.TrimSpace(working[0])) && !strings.ContainsFunc(working[0], isUnspaced) {
		r.variable, working = strings.TrimSpace(working[0]), working[1:]
	}
	switch {
	case last == nil:
	case len(working) == 0 && last.unit.isDoubtful:
		r.doubtful = last
	case len(working) == 0:
		r.quantity = last
	case !last.unit.isDoubtful && !slices.ContainsFunc(working, isMoreThanWorking):
		r.result = last
	}
	return r
}

// afterStatement gives the 5 of "The minimum value is 5".
func afterStatement(text, written string) (rest string, found bool) {
	text = strings.TrimPrefix(text, "$")
	if !strings.Contains(text, " ") || !isLetter(rune(text[0])) {
		return "", false
	}
	pattern := statement
	// A sentence that is set in LaTeX is no passing remark.
	if strings.HasPrefix(written, `\text`) || strings.HasSuffix(strings.TrimRight(written, ".$"), `\)`) {
		pattern = statementInLaTeX
	}
	lead := pattern().FindString(text)
	rest = text[len(lead):]
	return rest, lead != "" && !isQualified(lead) && strings.ContainsFunc(rest, isDigit) && !strings.Contains(rest, " is ")
}

// isMoreThanWorking reports whether the side of an equation has an unknown or a hedge, so that its last side is not all.
func isMoreThanWorking(side string) bool {
	isQualifiedLabel := !strings.ContainsFunc(side, isDigit) && isQualified(side)
	hasUnknown := unknowns().MatchString(timesX().ReplaceAllString(side, "0"))
	return hasUnknown || isQualifiedLabel || hedge.MatchString(side) || hasQualifyingPhrase(side)
}

// lastQuantity reads the last side of the answer, which is given normalised.
func (r reading) lastQuantity(side string) *quantity {
	q := parseDoubtful(plainDigits(side))
	if (q == nil || q.unit.letters != "") && hasUprightFont(r.source) {
		marked := normaliseMarked(r.source)
		q = parseDoubtful(plainDigits(marked[strings.LastIndexByte(marked, '=')+1:]))
	}
	if q == nil {
		return nil
	}
	if strings.ContainsAny(r.written, "万亿") { // which restate has worked in
		q.isScaled = true
	}
	if strings.Contains(r.source, `\$`) && !q.unit.addCurrency(dollar) {
		return nil
	}
	if q.unit.name == someThings && len(datesOf(side)) > 0 { // 9 April
		return nil
	}
	return q
}

func hasUprightFont(latex string) bool {
	return containsAny(latex, `\text`, "rm", `\mbox`, `\operatorname`)
}

func parse(text string, thousands bool) *formula.Formula {
	return parseRestated(restate(text), thousands)
}

func parseRestated(source string, thousands bool) *formula.Formula {
	f, _ := formula.Parse(source, vocabulary, thousands) // what cannot be read is compared as text
	return f
}

func (q *quantity) formula() *formula.Formula {
	return formula.Number(q.value, q.places, formula.Unit{Name: q.unit.name})
}

// formulas are the ways to take an answer: "2 m" is two metres, or twice m.
func (r reading) formulas(commaMaySeparate bool) []*formula.Formula {
	all := []*formula.Formula{parseRestated(r.source, true)}
	if r.quantity != nil && (r.variable == "" || all[0] == nil) {
		all = append(all, r.quantity.formula())
	}
	if commaMaySeparate {
		all = append(all, parseRestated(r.source, false))
	}
	return slices.DeleteFunc(all, func(f *formula.Formula) bool { return f == nil })
}

func isUnfinished(text string) bool {
	f := parse(text, true)
	return f != nil && f.Operands() != nil
}

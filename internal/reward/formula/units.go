package formula

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file has the parts of the lexer and the parser that read the unit after a value.

// maxUnitBytes limits the text after a value that may be its unit.
const maxUnitBytes = 128

const (
	// LaTeX's spacing commands and the marks that may come before a unit
	spaceBeforeUnit = `(?:[ ~$(/]|\\[ ,;:!]|\\q?quad)*`
	// \text, \Omega, \frac{\text
	unitCommand = `\\(?:text|math(?:rm|sf)|mbox|operatorname|Omega|mu|AA|frac\{\\(?:text|mathrm))`
)

var (
	// unitStart matches the start of a unit. One letter alone is a variable.
	unitStart = lazy.Regexp(`^` + spaceBeforeUnit +
		`(?:` + unitCommand + `|\{\\rm|[^\x00-\x7f]|[A-Za-z]{2}|m/s|M_\{?\\odot)`)
	// connector matches a word or command that ends a unit, such as "or" and \approx.
	connector = lazy.Regexp(`^(?:\\(?:text[a-z]*|mathrm|mbox) *\{[ ,]*)?(?:or|and)\b|` +
		`^\\(?:approx|[lg]eq?|cup|right|end|in|\\|[})\]])(?:[^A-Za-z]|$)`)
	// temperatureScale matches the C of °C, which must not be read as coulombs.
	temperatureScale = lazy.Regexp(`^(?:[ ~]|\\[ ,;!])*(?:\\[a-z]+ *\{[ ~]*)?[CF]\b`)
)

// unit emits the unit that follows a value, and reports whether a unit follows.
func (l *lexer) unit() bool {
	if l.vocabulary.Unit == nil || l.openBraces > 0 || !l.afterValue() {
		return false
	}
	if !mayStartUnit(l.rest) || !unitStart().MatchString(l.rest) {
		return false
	}
	text := l.rest[:endOfItem(l.rest)]
	if text == "" || len(text) > maxUnitBytes {
		return false
	}
	lastTwo := l.tokens[max(0, len(l.tokens)-2):]
	afterDegrees := slices.ContainsFunc(lastTwo, func(t token) bool { return t.isOneOf("°") })
	if afterDegrees && temperatureScale().MatchString(text) {
		return false
	}
	item := l.tokens[l.itemStart():]
	hasVariables := slices.ContainsFunc(item, func(t token) bool { return t.kind == variableToken })
	isUpright := strings.Contains(text, `\text`) || strings.Contains(text, "rm") || strings.Contains(text, `\mbox`)
	mayBeVariables := strings.Contains(text, `\`) || isLetter(rune(text[0]))
	if hasVariables && !isUpright && mayBeVariables { // 2n\Omega and 2x_1mg are products.
		return false
	}
	unit, ok := l.vocabulary.Unit(text)
	isLoneVariable := hasVariables && len(item) == 1
	if !ok || isLoneVariable && !unit.isKnown() { // "x rational" says something about x.
		return false
	}
	l.take(len(text))
	l.tokens = append(l.tokens, token{kind: unitToken, text: strings.TrimSpace(text), unit: &unit})
	return true
}

// isKnown reports whether u is a real unit, and not just a noun.
func (u Unit) isKnown() bool { return u.Name != "" && u.Name != Things }

// mayStartUnit is a quick test that lets most tokens skip the regexp.
func mayStartUnit(text string) bool {
	text = strings.TrimLeft(text, " ")
	return len(text) > 1 && !isDigit(text[0]) && !strings.ContainsAny(text[:1], "+-^_=,)]}|&<>")
}

// afterValue reports whether the last token can end a value.
func (l *lexer) afterValue() bool {
	if len(l.tokens) == 0 {
		return false
	}
	last := l.tokens[len(l.tokens)-1]
	return last.kind == numberToken || last.kind == constantToken || last.kind == variableToken ||
		last.isOneOf(")", "]", "}", "!", "°", "%", "⌋", "⌉")
}

// itemStart is the index of the first token of the value that is being read.
func (l *lexer) itemStart() int {
	start := len(l.tokens)
	for start > 0 && !l.tokens[start-1].isOneOf(",", ";", "or", "and", "=", "≈") {
		start--
	}
	return start
}

// endOfItem is the length of text up to the next separator, relation, closing bracket or number.
// The length exceeds maxUnitBytes if the item is too long to be a unit.
func endOfItem(text string) int {
	depth := 0
	for i := 0; i < len(text) && i <= maxUnitBytes; i++ {
		c := text[i]
		startsWord := c == '\\' || (c == 'o' || c == 'a') && i > 0 && text[i-1] == ' '
		switch {
		case depth == 0 && startsWord && connector().MatchString(text[i:]):
			return i
		case c == '\\':
			i++
		case c == '{' || c == '(':
			depth++
		case depth > 0:
			if c == '}' || c == ')' {
				depth--
			}
		case strings.IndexByte(",;:=<>)]}&+", c) >= 0, strings.HasPrefix(text[i:], "≈"), strings.HasPrefix(text[i:], "、"):
			return i
		case isDigit(c) && i > 0 && strings.IndexByte("^-", text[i-1]) < 0:
			return i
		}
	}
	return len(text)
}

// measured reads an expression and its unit, such as "cm^2" or "miles per hour".
func (p *parser) measured() *node {
	n := p.expression()
	if p.peek().kind != unitToken {
		return n
	}
	unit := p.advance().unit
	n = p.measure(n, *unit)
	if p.peek().kind != numberToken || p.at(1).kind != unitToken {
		return n
	}
	// A second amount is added, as in "2 hours 30 minutes", but not in prose such as "14 km after 2 days".
	smaller := p.at(1).unit
	isInProse := strings.Contains(p.previous.text, " ") && !strings.Contains(p.previous.text, `\`)
	if !unit.isKnown() || !smaller.isKnown() || smaller.Name == unit.Name || isInProse {
		p.fail()
	}
	p.enter()
	defer p.leave()
	return withUnitsAsFactors(newNode(sum, "", n, p.measured()))
}

// unitPrefix starts the name of a call node that stands for a value with a unit.
const unitPrefix = "unit "

// measure attaches a scale and a unit to n.
func (p *parser) measure(n *node, unit Unit) *node {
	if unit.Scale != nil && unit.Scale.Cmp(one.value) != 0 {
		n = times(n, &node{kind: number, value: unit.Scale})
	}
	switch unit.Name {
	case "", Radian:
		return n
	case Percent, Degree:
		return newNode(call, unit.Name, n)
	case Celsius, Fahrenheit:
		n = newNode(call, Degree, n)
	}
	name := unit.Name + unit.Nouns
	if !slices.Contains(p.units, name) {
		p.units = append(p.units, name)
	}
	return newNode(call, unitPrefix+name, n)
}

func isMeasured(n *node) bool { return n.kind == call && strings.HasPrefix(n.text, unitPrefix) }

func withoutUnits(n *node) *node {
	return n.replace(func(part *node) *node {
		if isMeasured(part) {
			return withoutUnits(part.args[0])
		}
		return nil
	})
}

// withUnitsAsFactors turns each unit into a variable that multiplies its value.
// In an answer with several units, each value must then have the right unit.
func withUnitsAsFactors(n *node) *node {
	return n.replace(func(part *node) *node {
		if isMeasured(part) {
			return newNode(product, "", withUnitsAsFactors(part.args[0]), newNode(variable, part.text))
		}
		return nil
	})
}

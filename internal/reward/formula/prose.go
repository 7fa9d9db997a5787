package formula

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file has the parts of the lexer and the parser that read the words around a value: its unit and its label.

// maxUnitBytes bounds the text after a value that may be its unit.
const maxUnitBytes = 128

var (
	// What a unit can start with. One letter alone is a variable.
	unitStart = lazy.Regexp(`^(?:[ ~$(/]|\\[ ,;:!]|\\q?quad)*` +
		`(?:\\(?:text|math(?:rm|sf)|mbox|operatorname|Omega|mu|AA|frac\{\\(?:text|mathrm))|` +
		`\{\\rm|[^\x00-\x7f]|[A-Za-z]{2}|m/s|M_\{?\\odot)`)
	connector = lazy.Regexp(`^(?:\\(?:text[a-z]*|mathrm|mbox) *\{[ ,]*)?(?:or|and)\b|` +
		`^\\(?:approx|[lg]eq?|cup|right|end|in|\\|[})\]])(?:[^A-Za-z]|$)`)
	// The C of °C is no coulomb.
	temperatureScale = lazy.Regexp(`^(?:[ ~]|\\[ ,;!])*(?:\\[a-z]+ *\{[ ~]*)?[CF]\b`)
)

// unit emits the unit that follows a value, if there is one.
func (l *lexer) unit() bool {
	if l.vocabulary.Unit == nil || l.openBraces > 0 || !l.afterValue() {
		return false
	}
	if !mayStartUnit(l.rest) || !unitStart().MatchString(l.rest) {
		return false
	}
	text := l.rest[:endOfItem(l.rest)]
	afterDegrees := slices.ContainsFunc(l.tokens[max(0, len(l.tokens)-2):], func(t token) bool { return t.isOneOf("°") })
	isSetApart := strings.Contains(text, `\text`) || strings.Contains(text, "rm") || strings.Contains(text, `\mbox`)
	hasVariables := slices.ContainsFunc(l.tokens[l.itemStart():], func(t token) bool { return t.kind == variableToken })
	switch {
	case text == "", len(text) > maxUnitBytes, afterDegrees && temperatureScale().MatchString(text):
		return false
	case hasVariables && !isSetApart && (strings.Contains(text, `\`) || isLetter(rune(text[0]))): // 2n\Omega and 2x_1mg
		return false
	}
	unit, ok := l.vocabulary.Unit(text)
	isLoneVariable := hasVariables && l.itemStart() == len(l.tokens)-1
	if !ok || isLoneVariable && (unit.Name == Things || unit.Name == "") { // "x rational" says something of x
		return false
	}
	l.take(len(text))
	l.tokens = append(l.tokens, token{kind: unitToken, text: strings.TrimSpace(text), unit: &unit})
	return true
}

// mayStartUnit spares most tokens the pattern.
func mayStartUnit(text string) bool {
	text = strings.TrimLeft(text, " ")
	return len(text) > 1 && !isDigit(text[0]) && !strings.ContainsAny(text[:1], "+-^_=,)]}|&<>")
}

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
// It is more than maxUnitBytes if there is none so soon.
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

// measured is an expression with its unit, such as "cm^2" or "miles per hour".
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
	// 2 hours 30 minutes
	smaller := p.at(1).unit
	isVague := func(name string) bool { return name == "" || name == Things }
	isInProse := strings.Contains(p.previous.text, " ") && !strings.Contains(p.previous.text, `\`) // 14 km after 2 days
	if isVague(unit.Name) || isVague(smaller.Name) || smaller.Name == unit.Name || isInProse {
		p.fail()
	}
	defer p.nest()()
	return withUnitsAsFactors(branch(sum, "", n, p.measured()))
}

const unitPrefix = "unit "

func (p *parser) measure(n *node, unit Unit) *node {
	if unit.Scale != nil && unit.Scale.Cmp(one.value) != 0 {
		n = times(n, &node{kind: number, value: unit.Scale})
	}
	switch unit.Name {
	case "", Radian:
		return n
	case Percent, Degree:
		return branch(call, unit.Name, n)
	case Celsius, Fahrenheit:
		n = branch(call, Degree, n)
	}
	name := unit.Name + unit.Nouns
	if !slices.Contains(p.units, name) {
		p.units = append(p.units, name)
	}
	return branch(call, unitPrefix+name, n)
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

// withUnitsAsFactors binds each unit to its own value, for answers that have several.
func withUnitsAsFactors(n *node) *node {
	return n.replace(func(part *node) *node {
		if isMeasured(part) {
			return branch(product, "", withUnitsAsFactors(part.args[0]), branch(variable, part.text))
		}
		return nil
	})
}

// shortWords are no products of variables.
var shortWords = strings.Fields("the is are of for all not but if its was has sum may can too per any")

// isShortWord decides for a run of up to three letters outside a text command.
func (l *lexer) isShortWord(run string) bool {
	if slices.Contains(shortWords, strings.ToLower(run)) && run != strings.ToUpper(run) {
		return true
	}
	isName := unicode.IsUpper(rune(run[0])) && run[1:] == strings.ToLower(run[1:])
	return isName && strings.HasPrefix(l.rest, ": ")
}

// isProse reports whether r is of a word in a script that has no variables, or has an accent.
func isProse(r rune) bool {
	return r >= utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsMark(r)) &&
		!unicode.In(r, unicode.Greek, unicode.Common) && r != 'º'
}

// label reads the words before a value: "Area =", "Player A:" or "the minimum is".
func (p *parser) label() *node {
	isWord := func(t token) bool {
		return t.kind == wordToken || t.kind == functionToken && (t.text == "min" || t.text == "max")
	}
	if !isWord(p.peek()) {
		return nil
	}
	var words []string
	for i := 0; ; i++ {
		t := p.at(i)
		isVerb := t.kind == wordToken && (t.text == "is" || t.text == "are" || t.text == "equals")
		switch {
		case i > 0 && (isVerb || t.isOneOf("=", ":", "≈")):
			if p.vocabulary.IsLabel == nil || !p.vocabulary.IsLabel(strings.Join(words, " ")) {
				p.fail()
			}
			if isVerb && p.at(i+1).isOneOf(":") {
				i++
			}
			p.tokens = p.tokens[i:]
			p.tokens[0] = token{kind: symbolToken, text: "="}
			return branch(label, labelName(words))
		case isWord(t), t.kind == variableToken && i > 0, t.kind == numberToken && p.at(i+1).isOneOf(":") && p.at(i+2).spaced:
			words = append(words, t.text)
		default:
			return nil
		}
	}
}

var labelSynonyms = table(`
minimum min minimal smallest least lowest 最小值 最小
maximum max maximal largest greatest highest 最大值 最大`)

// labelName is equal for labels that say the same.
func labelName(words []string) string {
	var kept []string
	for _, word := range words {
		word = strings.ToLower(word)
		if labelSynonyms[word] != "" {
			word = labelSynonyms[word]
		}
		if word != "the" && word != "value" && word != "possible" {
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, " ")
}

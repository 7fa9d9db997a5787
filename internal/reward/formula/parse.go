package formula

import (
	"slices"
	"strings"
)

// This file is the part of the parser that reads the structure of an answer: lists, relations, sets and matrices.

// MaxDepth bounds the nesting of brackets, powers and functions.
const MaxDepth = 64

// A parser is a recursive-descent parser. Its methods consume tokens, and panic with [parseError] on an error.
// From the loosest binding to the tightest, its levels are:
//
//	alternatives   a or b
//	items          a, b
//	statement      a = b
//	setExpression  a ∪ b
//	proportion     a : b
//	measured       a cm      (units.go)
//	expression     a + b     (expression.go, like the rest)
//	term           a · b
//	factor         a^b
//	primary        5, x, sin x, (a)
type parser struct {
	tokens      []token // the tokens that are still to be read
	previous    token
	depth       int
	inBars      bool // inside |...|, where the next bar closes
	afterNumber bool // the last primary was a number, so no other number may follow as a factor
	vocabulary  Vocabulary
	units       []string // the distinct units so far
}

// at returns the token i places ahead, which may be an endToken.
func (p *parser) at(i int) token {
	if i < len(p.tokens) {
		return p.tokens[i]
	}
	return token{}
}

func (p *parser) peek() token { return p.at(0) }

func (p *parser) advance() token {
	t := p.peek()
	if t.kind == endToken {
		p.fail()
	}
	p.previous = t
	p.tokens = p.tokens[1:]
	return t
}

func (t token) isOneOf(symbols ...string) bool {
	return t.kind == symbolToken && slices.Contains(symbols, t.text)
}

// accept consumes and returns the next token if it is one of the symbols. Otherwise it returns "".
func (p *parser) accept(symbols ...string) string {
	if !p.peek().isOneOf(symbols...) {
		return ""
	}
	return p.advance().text
}

// expect is like accept, but any other token is an error.
func (p *parser) expect(symbols ...string) string {
	if !p.peek().isOneOf(symbols...) {
		p.fail()
	}
	return p.advance().text
}

// enter counts one more level of nesting, until leave is called.
func (p *parser) enter() {
	p.depth++
	if p.depth > MaxDepth {
		panic(parseError("it is nested too deeply"))
	}
}

func (p *parser) leave() { p.depth-- }

func (p *parser) fail() {
	if p.peek().kind == endToken {
		panic(parseError("it ends too soon"))
	}
	panic(parseError("it does not make sense at " + p.peek().text))
}

// joinItems returns a list of items, or the item itself if there is only one.
func joinItems(joiner string, items []*node) *node {
	if len(items) == 1 {
		return items[0]
	}
	return newNode(list, joiner, items...)
}

func (p *parser) alternatives() *node {
	items := []*node{p.items()}
	joiner := ";"
	for p.peek().isOneOf("or", ";") {
		if p.advance().text == "or" || p.accept("or") != "" {
			joiner = "or"
		}
		items = append(items, p.items())
	}
	return joinItems(joiner, items)
}

func (p *parser) items() *node {
	items := []*node{p.statement()}
	for p.accept(",", "and") != "" && !p.peek().isOneOf("or") {
		p.accept("and")
		items = append(items, p.statement())
	}
	return joinItems(",", items)
}

var relations = []string{"=", "≈", "<", ">", "<=", ">=", "!=", "in", "notin"}

// statement reads a value, or a chain of values with relations between them.
func (p *parser) statement() *node {
	p.accept("≈")
	start := p.tokens
	first := p.definedName()
	if first == nil {
		first = p.setExpression()
	}
	n := newNode(relation, "", first)
	for p.peek().isOneOf(relations...) {
		n.ops = append(n.ops, p.advance().text)
		n.args = append(n.args, p.setExpression())
	}
	switch {
	case n.ops == nil:
		return withSpelling(first, start[:len(start)-len(p.tokens)])
	case first.kind == label && len(n.ops) > 1 && n.ops[1] != "=" && n.ops[1] != "≈": // "Domain: x > 0"
		return &node{kind: relation, ops: n.ops[1:], args: n.args[1:]}
	}
	return n
}

// withSpelling records the order of the letters in a product that may be a word, so that "cat" is not "act".
func withSpelling(n *node, tokens []token) *node {
	var letters strings.Builder
	for _, t := range tokens {
		if t.kind != variableToken || len(t.text) > 1 {
			return n
		}
		letters.WriteString(t.text)
	}
	if n.kind != product || letters.Len() < 3 {
		return n
	}
	return &node{kind: product, args: n.args, spelling: letters.String()}
}

// definedName reads a left side that can only be a name: "Area", "f(x)" or "P(3)". It returns nil for any other.
func (p *parser) definedName() *node {
	if name := p.label(); name != nil {
		return name
	}
	if p.peek().kind != variableToken || !p.at(1).isOneOf("(") {
		return nil
	}
	f := newNode(function, p.peek().text)
	for i := 2; p.at(i).kind == variableToken || p.at(i).kind == numberToken; i += 2 {
		if p.at(i).kind == variableToken {
			f.args = append(f.args, newNode(variable, p.at(i).text))
		} else {
			f.text += " " + p.at(i).text
		}
		if p.at(i+1).isOneOf(")") && p.at(i+2).isOneOf("=") {
			p.tokens = p.tokens[i+2:]
			return f
		}
		if !p.at(i + 1).isOneOf(",") {
			break
		}
	}
	return nil
}

func (p *parser) setExpression() *node {
	n := p.proportion()
	for p.peek().isOneOf("cup", "cap", "setminus") {
		n = newNode(setOp, p.advance().text, n, p.proportion())
	}
	return n
}

func (p *parser) proportion() *node {
	parts := []*node{p.measured()}
	for p.accept(":") != "" {
		parts = append(parts, p.measured())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return newNode(ratio, "", parts...)
}

// bracketed reads up to the bracket that closes a group, a tuple or an interval.
func (p *parser) bracketed(open string) *node {
	items := []*node{p.statement()}
	for p.accept(",", ";") != "" {
		items = append(items, p.statement())
	}
	brackets := open + p.expect(")", "]", "⟩")
	isMatched := brackets == "()" || brackets == "[]" || brackets == "⟨⟩"
	isHalfOpenInterval := len(items) == 2 && (brackets == "(]" || brackets == "[)")
	switch {
	case !isMatched && !isHalfOpenInterval:
		panic(parseError("its brackets do not match"))
	case len(items) == 1:
		return items[0]
	case brackets == "⟨⟩":
		brackets = "()"
	}
	return newNode(tuple, brackets, items...)
}

// braces reads what is in braces, up to closing: a set, or a plain group.
func (p *parser) braces(closing string) *node {
	if p.accept(closing) != "" {
		return newNode(set, "")
	}
	if n := p.setBuilder(closing); n != nil {
		return n
	}
	members := p.alternatives()
	if members.kind == list {
		p.expect(closing)
		return newNode(set, "", members.args...)
	}
	if closing != "}" {
		p.expect(closing)
		return newNode(set, "", members)
	}
	// Plain braces around one item only group it.
	switch p.accept("over", "choose") {
	case "over":
		members = over(members, p.expression())
	case "choose":
		members = newNode(call, "binom", members, p.expression())
	}
	p.expect(closing)
	return members
}

// setBuilder reads "x ∈ ℝ | x > 0" and the closing brace. It returns nil if the braces hold something else.
func (p *parser) setBuilder(closing string) *node {
	if p.peek().kind != variableToken {
		return nil
	}
	within := reals
	bar := 1 // the position of the token that means "such that"
	if p.at(1).isOneOf("in") && p.at(2).kind == domainToken {
		within = newNode(domain, p.at(2).text)
		bar = 3
	}
	if !p.at(bar).isOneOf("|", "mid", ":") {
		return nil
	}
	name := newNode(variable, p.peek().text)
	p.tokens = p.tokens[bar+1:]
	condition := p.alternatives()
	p.expect(closing)
	return newNode(builder, "", name, within, condition)
}

// matrix reads rows of equal length, up to \end.
func (p *parser) matrix() *node {
	var rows []*node
	for p.accept("end") == "" {
		row := newNode(tuple, "()", p.expression())
		for p.accept("&") != "" {
			row.args = append(row.args, p.expression())
		}
		rows = append(rows, row)
		if len(row.args) != len(rows[0].args) {
			p.fail()
		}
		if !p.peek().isOneOf("end") {
			p.expect("row")
		}
	}
	if len(rows) == 0 {
		p.fail()
	}
	return newNode(matrix, "", rows...)
}

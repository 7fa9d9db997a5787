package formula

import (
	"slices"
	"strings"
)

// MaxDepth bounds the nesting of brackets, powers and functions.
const MaxDepth = 64

// From the loosest binding to the tightest, the parser's levels are: alternatives, items, statement,
// setExpression and proportion here, then expression, term, factor and primary in expression.go.
type parser struct {
	tokens []token
	depth  int
	inBars bool // so a bar closes, and does not open
	// Unless afterNumber, a number's power or factorial may follow with no sign, as in n 2^n.
	afterNumber bool
	previous    token
	vocabulary  Vocabulary
	units       []string
}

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
	p.previous, p.tokens = t, p.tokens[1:]
	return t
}

func (t token) isOneOf(symbols ...string) bool {
	return t.kind == symbolToken && slices.Contains(symbols, t.text)
}

// accept takes the next token if it is one of the symbols, and returns it or "".
func (p *parser) accept(symbols ...string) string {
	if !p.peek().isOneOf(symbols...) {
		return ""
	}
	return p.advance().text
}

func (p *parser) expect(symbols ...string) string {
	if !p.peek().isOneOf(symbols...) {
		p.fail()
	}
	return p.advance().text
}

func (p *parser) fail() {
	if p.peek().kind == endToken {
		panic(unreadable("it ends too soon"))
	}
	panic(unreadable("it does not make sense at " + p.peek().text))
}

// nest goes one level down, and returns the way back up.
func (p *parser) nest() func() {
	if p.depth++; p.depth > MaxDepth {
		panic(unreadable("it is nested too deeply"))
	}
	return func() { p.depth-- }
}

func joined(joiner string, items []*node) *node {
	if len(items) == 1 {
		return items[0]
	}
	return branch(list, joiner, items...)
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
	return joined(joiner, items)
}

func (p *parser) items() *node {
	items := []*node{p.statement()}
	for p.accept(",", "and") != "" && !p.peek().isOneOf("or") {
		p.accept("and")
		items = append(items, p.statement())
	}
	return joined(",", items)
}

var relations = []string{"=", "≈", "<", ">", "<=", ">=", "!=", "in", "notin"}

func (p *parser) statement() *node {
	p.accept("≈")
	start := p.tokens
	first := p.definedName()
	if first == nil {
		first = p.setExpression()
	}
	n := branch(relation, "", first)
	for p.peek().isOneOf(relations...) {
		n.ops, n.args = append(n.ops, p.advance().text), append(n.args, p.setExpression())
	}
	switch {
	case n.ops == nil:
		return spelled(first, start[:len(start)-len(p.tokens)])
	case first.kind == label && len(n.ops) > 1 && n.ops[1] != "=" && n.ops[1] != "≈": // "Domain: x > 0"
		return &node{kind: relation, ops: n.ops[1:], args: n.args[1:]}
	}
	return n
}

// spelled notes the order of the letters in a product that may be a word, as "cat" in (cat, dog).
func spelled(n *node, tokens []token) *node {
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

// definedName reads what can only be a name before an equals sign: "Area", "f(x)" or "P(3)".
func (p *parser) definedName() *node {
	if name := p.label(); name != nil {
		return name
	}
	if p.peek().kind != variableToken || !p.at(1).isOneOf("(") {
		return nil
	}
	f := branch(function, p.peek().text)
	for i := 2; p.at(i).kind == variableToken || p.at(i).kind == numberToken; i += 2 {
		if p.at(i).kind == variableToken {
			f.args = append(f.args, branch(variable, p.at(i).text))
		} else {
			f.text += " " + p.at(i).text
		}
		if p.at(i+1).isOneOf(")") && p.at(i+2).isOneOf("=") {
			p.tokens = p.tokens[i+2:]
			return f
		} else if !p.at(i + 1).isOneOf(",") {
			break
		}
	}
	return nil
}

func (p *parser) setExpression() *node {
	n := p.proportion()
	for p.peek().isOneOf("cup", "cap", "setminus") {
		n = branch(setOp, p.advance().text, n, p.proportion())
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
	return branch(ratio, "", parts...)
}

// bracketed reads up to the bracket that closes a group, a tuple or an interval.
func (p *parser) bracketed(open string) *node {
	items := []*node{p.statement()}
	for p.accept(",", ";") != "" {
		items = append(items, p.statement())
	}
	brackets := open + p.expect(")", "]", "⟩")
	switch matched := brackets == "()" || brackets == "[]" || brackets == "⟨⟩"; {
	case !matched && (len(items) != 2 || brackets != "(]" && brackets != "[)"):
		panic(unreadable("its brackets do not match"))
	case len(items) == 1:
		return items[0]
	case brackets == "⟨⟩":
		brackets = "()"
	}
	return branch(tuple, brackets, items...)
}

// braces reads a set up to closing: its members, or a variable and a condition.
func (p *parser) braces(closing string) *node {
	if p.accept(closing) != "" {
		return branch(set, "")
	}
	if p.peek().kind == variableToken {
		within, length := reals, 1
		if p.at(1).isOneOf("in") && p.at(2).kind == domainToken {
			within, length = branch(domain, p.at(2).text), 3
		}
		if p.at(length).isOneOf("|", "mid", ":") {
			name := branch(variable, p.peek().text)
			p.tokens = p.tokens[length+1:]
			condition := p.alternatives()
			p.expect(closing)
			return branch(builder, "", name, within, condition)
		}
	}
	members := p.alternatives()
	if closing == "}" && members.kind != list { // plain braces around one thing only group it
		if infix := p.accept("over", "choose"); infix == "over" {
			members = over(members, p.expression())
		} else if infix != "" {
			members = branch(call, "binom", members, p.expression())
		}
		p.expect(closing)
		return members
	}
	if p.expect(closing); members.kind == list {
		return branch(set, "", members.args...)
	}
	return branch(set, "", members)
}

func (p *parser) matrix() *node {
	m := branch(matrix, "")
	for p.accept("end") == "" {
		row := branch(tuple, "()", p.expression())
		for p.accept("&") != "" {
			row.args = append(row.args, p.expression())
		}
		if m.args = append(m.args, row); len(row.args) != len(m.args[0].args) || p.accept("row") == "" && !p.peek().isOneOf("end") {
			p.fail()
		}
	}
	if len(m.args) == 0 {
		p.fail()
	}
	return m
}

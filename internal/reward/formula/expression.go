package formula

import (
	"math/big"
	"strings"
)

func (p *parser) expression() *node {
	terms := []*node{p.signed(p.term)}
	for p.peek().isOneOf("+", "-", "±", "∓") {
		if first := terms[0]; p.peek().text == "-" && (first.kind == domain || first.kind == tuple) && p.at(1).isOneOf(`\{`, "{") {
			p.advance()
			return branch(setOp, "setminus", first, p.primary())
		}
		terms = append(terms, p.signed(p.term))
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return branch(sum, "", terms...)
}

func (p *parser) signed(operand func() *node) *node {
	mark := p.accept("+", "-", "±", "∓")
	if mark == "" {
		return operand()
	}
	defer p.nest()()
	switch n := p.signed(operand); mark {
	case "+":
		return n
	case "-":
		return negated(n)
	default:
		return times(branch(sign, mark), n)
	}
}

// term goes from left to right, so 1/2x is half of x.
func (p *parser) term() *node {
	n := p.factor()
	for {
		switch {
		case p.accept("*") != "":
			n = times(n, p.signed(p.factor))
		case p.peek().isOneOf("/") && p.at(1).kind != wordToken:
			p.advance()
			n = over(n, p.signed(p.factor))
		case p.startsFactor():
			n = times(n, p.factor())
		default:
			return n
		}
	}
}

// startsFactor says whether what comes next is multiplied without a sign. A bare number never is: "5 3" and "x2" are no products.
func (p *parser) startsFactor() bool {
	switch t := p.peek(); t.kind {
	case variableToken, constantToken, functionToken:
		return true
	case numberToken:
		afterGroup := p.previous.isOneOf("}") && p.at(1).kind != endToken || p.previous.isOneOf(")") && p.at(1).isOneOf("root")
		return (p.at(1).isOneOf("^", "!") || afterGroup) && !p.afterNumber
	default:
		return t.isOneOf("(", "[", "{", "frac", "binom", "sum", "prod", "root", "cuberoot", "⌊", "⌈", "begin") ||
			t.isOneOf("vector", "accent", "dot", "ddot") || t.isOneOf("|") && !p.inBars
	}
}

func (p *parser) factor() *node {
	n := p.primary()
	for {
		switch {
		case p.accept("!") != "":
			if p.afterNumber = false; p.accept("!") != "" {
				n = branch(call, "double factorial", n)
			} else {
				n = branch(call, "factorial", n)
			}
		case p.accept("%") != "":
			n = branch(call, Percent, n)
		case p.acceptDegrees():
			unit := Degree
			if t := p.peek(); t.kind == variableToken && (t.text == "C" || t.text == "F") {
				unit = "°" + p.advance().text
			}
			n = p.measure(n, Unit{Name: unit})
		case p.accept("^") != "":
			return branch(power, "", n, p.exponent())
		default:
			return n
		}
	}
}

func (p *parser) acceptDegrees() bool {
	switch {
	case p.at(0).isOneOf("°"):
		p.tokens = p.tokens[1:]
	case p.at(0).isOneOf("^") && p.at(1).isOneOf("°"):
		p.tokens = p.tokens[2:]
	case p.at(0).isOneOf("^") && p.at(1).isOneOf("{") && p.at(2).isOneOf("°") && p.at(3).isOneOf("}"):
		p.tokens = p.tokens[4:]
	default:
		return false
	}
	return true
}

// exponent takes all the digits of 2^10, as plain text means it.
func (p *parser) exponent() *node {
	defer p.nest()()
	n := p.signed(func() *node { return p.argument(false) })
	if p.accept("^") != "" {
		return branch(power, "", n, p.exponent())
	}
	return n
}

// argument is what a command applies to. With oneDigit, \frac12 is a half.
func (p *parser) argument(oneDigit bool) *node {
	t := p.peek()
	if t.kind != numberToken {
		return p.primary()
	}
	if oneDigit && len(t.text) > 1 && isDigit(t.text[0]) {
		p.tokens[0].text, p.tokens[0].spaced = t.text[1:], false
		return decimal(t.text[:1])
	}
	p.afterNumber = false // as in 2^3 3^2
	return decimal(p.advance().text)
}

func (p *parser) primary() *node {
	defer p.nest()()
	outer := p.inBars
	defer func() { p.inBars = outer }()
	p.inBars = false
	t := p.advance()
	n := p.primaryFrom(t)
	p.afterNumber = t.kind == numberToken
	return n
}

func (p *parser) primaryFrom(t token) *node {
	switch t.kind {
	case numberToken:
		return p.number(t.text)
	case variableToken:
		return p.name(t.text)
	case constantToken:
		return branch(constant, t.text)
	case domainToken:
		return p.domain(t.text)
	case functionToken:
		return p.call(t.text)
	case symbolToken:
		return p.construct(t.text)
	}
	panic(unreadable("it has the word " + t.text))
}

func (p *parser) construct(symbol string) *node {
	enclosed := func(function, closing string) *node {
		n := p.expression()
		p.expect(closing)
		return branch(call, function, n)
	}
	switch symbol {
	case "(", "[", "⟨":
		return p.bracketed(symbol)
	case "{":
		return p.braces("}")
	case `\{`:
		return p.braces(`\}`)
	case "empty":
		return branch(set, "")
	case "begin":
		return p.matrix()
	case "|":
		p.inBars = true
		return enclosed("abs", "|")
	case "⌊":
		return enclosed("floor", "⌋")
	case "⌈":
		return enclosed("ceil", "⌉")
	case "frac":
		top := p.argument(true)
		return over(top, p.argument(true))
	case "binom":
		top := p.argument(true)
		return branch(call, "binom", top, p.argument(true))
	case "sum", "prod":
		return p.series(symbol)
	case "root", "cuberoot":
		degree := integer(2)
		if symbol == "cuberoot" {
			degree = integer(3)
		} else if p.accept("[") != "" {
			degree = p.expression()
			p.expect("]")
		}
		return branch(power, "", p.argument(false), over(one, degree))
	case "angle", "bar", "vector", "dot", "accent", "ddot", "triangle":
		if n := p.primary(); n.kind == variable {
			return p.name(symbol + " " + n.text)
		}
	}
	panic(unreadable("it does not make sense at " + symbol))
}

// decimal reads digits with an optional point.
func decimal(digits string) *node {
	whole, fraction, _ := strings.Cut(digits, ".")
	numerator, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		panic(unreadable("it has the number " + digits))
	}
	return &node{kind: number, value: new(big.Rat).SetFrac(numerator, tenTo(len(fraction))), places: len(fraction)}
}

func tenTo(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// number also reads a repeating decimal, and the fraction of a mixed number.
func (p *parser) number(digits string) *node {
	n := decimal(digits)
	if _, fraction, hasPoint := strings.Cut(digits, "."); hasPoint {
		if period := p.period(); period != "" {
			n.places = 0
			nines := new(big.Int).Sub(tenTo(len(period)), big.NewInt(1))
			n.value.Add(n.value, new(big.Rat).SetFrac(decimal(period).value.Num(), nines.Mul(nines, tenTo(len(fraction)))))
		}
		return n
	}
	top, bottom, length := p.simpleFraction()
	if length == 0 {
		return n
	}
	if top.Cmp(bottom) >= 0 {
		panic(unreadable("a whole number before an improper fraction may be a sum or a product"))
	}
	p.tokens = p.tokens[length:]
	n.value.Add(n.value, top.Quo(top, bottom))
	return n
}

// wholeAt is the digits of a whole number that is the i-th token, or is in braces from there, and its length in tokens.
func (p *parser) wholeAt(i int) (digits string, length int) {
	if p.at(i).isOneOf("{") && p.at(i+2).isOneOf("}") {
		i, length = i+1, 2
	}
	if t := p.at(i); t.kind == numberToken && !strings.Contains(t.text, ".") {
		return t.text, length + 1
	}
	return "", 0
}

// period reads the digits that repeat: under a bar, or from one dot to the next.
func (p *parser) period() (digits string) {
	for p.peek().isOneOf("bar", "dot") || digits != "" && p.at(1).isOneOf("dot") {
		p.accept("bar", "dot")
		more, length := p.wholeAt(0)
		if length == 0 {
			p.fail()
		}
		digits, p.tokens = digits+more, p.tokens[length:]
	}
	return digits
}

// simpleFraction looks ahead for a fraction of two whole numbers.
func (p *parser) simpleFraction() (top, bottom *big.Rat, length int) {
	if p.peek().kind == numberToken && p.at(1).isOneOf("/") {
		a, _ := p.wholeAt(0)
		if b, size := p.wholeAt(2); a != "" && size == 1 {
			return decimal(a).value, decimal(b).value, 3
		}
	}
	if !p.peek().isOneOf("frac") {
		return nil, nil, 0
	}
	a, first := p.wholeAt(1)
	if first == 1 && len(a) == 2 {
		return decimal(a[:1]).value, decimal(a[1:]).value, 2
	}
	if b, second := p.wholeAt(1 + first); first > 0 && second > 0 && !p.at(1+first+second).isOneOf("^") {
		return decimal(a).value, decimal(b).value, 1 + first + second
	}
	return nil, nil, 0
}

// name reads a variable with its subscript and primes, or C(n, k) and C_n^k.
func (p *parser) name(text string) *node {
	if p.accept("_") != "" {
		var index *node
		if p.at(0).kind == wordToken || p.at(0).isOneOf("{") && (p.at(1).kind == wordToken || p.at(1).kind == functionToken) && p.at(2).isOneOf("}") {
			braced := p.accept("{") != ""
			if index = branch(variable, p.advance().text); braced {
				p.advance()
			}
		} else {
			index = p.argument(false)
		}
		if text == "C" && p.accept("^") != "" {
			return branch(call, "binom", index, p.argument(false))
		}
		text += "_" + index.key()
	}
	for p.accept("'") != "" {
		text += "'"
	}
	switch {
	case text == "e" || text == "i":
		return branch(constant, text)
	case text == "C" && p.at(0).isOneOf("(") && p.at(2).isOneOf(","):
		return branch(call, "binom", p.primary().args...)
	}
	return branch(variable, text)
}

// domain reads the mark of a set such as the positive reals.
func (p *parser) domain(letter string) *node {
	if p.accept("^", "_") == "" {
		return branch(domain, letter)
	}
	braced := p.accept("{") != ""
	mark := p.accept("+", "-", "*")
	if mark == "" { // >0, ≥0, ≥1, or the 0 of ℕ₀
		marks := map[string]string{"0": "0", ">=0": "0", ">0": "+", ">=1": "+", "<0": "-", "!=0": "*"}
		op := p.accept(">", ">=", "<", "!=")
		mark = marks[op+p.advance().text]
	}
	if mark == "" {
		p.fail()
	}
	if braced {
		p.expect("}")
	}
	letter += mark
	return branch(domain, letter)
}

// call reads a function's base, its power and its argument. Without brackets the argument runs up
// to the next function, as in \sin 2x \cos x.
func (p *parser) call(name string) *node {
	var base, exponent *node
	if name == "log" && p.accept("_") != "" {
		after := p.at(1)
		base = p.argument(after.kind == endToken || after.kind == symbolToken && !after.isOneOf("(", "{", "frac", "root"))
	}
	if p.accept("^") != "" {
		exponent = p.signed(func() *node { return p.argument(false) })
		if exponent.key() == negated(one).key() && functions["arc"+name] != "" {
			name, exponent = "arc"+name, nil
		}
	}
	var args []*node
	if p.peek().isOneOf("(", "{") {
		if args = []*node{p.primary()}; args[0].kind == tuple {
			args = args[0].args
		}
	} else {
		n := p.signed(p.factor)
		for p.startsFactor() && p.peek().kind != functionToken && !p.peek().isOneOf("(", "[", "|") {
			n = times(n, p.factor())
		}
		args = []*node{n}
	}
	n := branch(call, name, args...)
	if base != nil {
		n = over(branch(call, "ln", args...), branch(call, "ln", base))
	}
	if exponent != nil {
		return branch(power, "", n, exponent)
	}
	return n
}

package formula

// This file is the part of the parser that reads one value: sums, products, powers and functions.

// expression reads a sum of terms, or a set without some points, as in "ℝ - {0}".
func (p *parser) expression() *node {
	first := p.signed(p.term)
	terms := []*node{first}
	for p.peek().isOneOf("+", "-", "±", "∓") {
		mayBeSet := first.kind == domain || first.kind == tuple
		if mayBeSet && p.peek().text == "-" && p.at(1).isOneOf(`\{`, "{") {
			p.advance()
			return newNode(setOp, "setminus", first, p.primary())
		}
		terms = append(terms, p.signed(p.term))
	}
	if len(terms) == 1 {
		return first
	}
	return newNode(sum, "", terms...)
}

// signed reads any number of signs, and then an operand.
func (p *parser) signed(operand func() *node) *node {
	mark := p.accept("+", "-", "±", "∓")
	if mark == "" {
		return operand()
	}
	p.enter()
	defer p.leave()
	n := p.signed(operand)
	switch mark {
	case "+":
		return n
	case "-":
		return negate(n)
	}
	return times(newNode(sign, mark), n)
}

// term reads a product or quotient from left to right, so 1/2x is half of x.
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

// startsFactor reports whether the next token starts a factor that is multiplied without a sign, as the x of 2x is.
// A bare number never does, since "5 3" and "x2" are not products.
func (p *parser) startsFactor() bool {
	t := p.peek()
	switch t.kind {
	case variableToken, constantToken, functionToken:
		return true
	case numberToken:
		next := p.at(1)
		isRaised := next.isOneOf("^", "!") // n 2^n
		afterBraces := p.previous.isOneOf("}") && next.kind != endToken
		beforeRoot := p.previous.isOneOf(")") && next.isOneOf("root")
		return (isRaised || afterBraces || beforeRoot) && !p.afterNumber
	}
	return t.isOneOf(factorStarts...) || t.isOneOf("|") && !p.inBars
}

var factorStarts = []string{
	"(", "[", "{", "⌊", "⌈", "begin",
	"frac", "binom", "sum", "prod", "root", "cuberoot",
	"vector", "accent", "dot", "ddot",
}

// factor reads a primary and its postfix operators: factorials, a percent or degree sign, and a power.
func (p *parser) factor() *node {
	n := p.primary()
	for {
		switch {
		case p.accept("!") != "":
			p.afterNumber = false
			if p.accept("!") != "" {
				n = newNode(call, "double factorial", n)
			} else {
				n = newNode(call, "factorial", n)
			}
		case p.accept("%") != "":
			n = newNode(call, Percent, n)
		case p.acceptDegrees():
			unit := Degree
			if t := p.peek(); t.kind == variableToken && (t.text == "C" || t.text == "F") {
				unit = "°" + p.advance().text
			}
			n = p.measure(n, Unit{Name: unit})
		case p.accept("^") != "":
			return newNode(power, "", n, p.exponent())
		default:
			return n
		}
	}
}

// acceptDegrees consumes °, ^° or ^{°}, and reports whether there was one.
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

// exponent reads what follows ^. Unlike LaTeX it takes both digits of 2^10, as plain text means it.
func (p *parser) exponent() *node {
	p.enter()
	defer p.leave()
	n := p.signed(p.argument)
	if p.accept("^") != "" {
		return newNode(power, "", n, p.exponent())
	}
	return n
}

// argument reads what a command such as \sqrt applies to.
func (p *parser) argument() *node {
	if p.peek().kind != numberToken {
		return p.primary()
	}
	p.afterNumber = false // Another power may follow, as in 2^3 3^2.
	return decimal(p.advance().text)
}

// shortArgument is like argument, but takes only one digit of a number, so that \frac12 is a half.
func (p *parser) shortArgument() *node {
	t := p.peek()
	if t.kind != numberToken || len(t.text) <= 1 || !isDigit(t.text[0]) {
		return p.argument()
	}
	p.tokens[0].text = t.text[1:]
	p.tokens[0].spaced = false
	return decimal(t.text[:1])
}

// primary reads a number, a name, a function call, or something in brackets.
func (p *parser) primary() *node {
	p.enter()
	defer p.leave()
	wasInBars := p.inBars
	p.inBars = false
	t := p.advance()
	n := p.primaryFrom(t)
	p.afterNumber = t.kind == numberToken
	p.inBars = wasInBars
	return n
}

func (p *parser) primaryFrom(t token) *node {
	switch t.kind {
	case numberToken:
		return p.number(t.text)
	case variableToken:
		return p.name(t.text)
	case constantToken:
		return newNode(constant, t.text)
	case domainToken:
		return p.domain(t.text)
	case functionToken:
		return p.call(t.text)
	case symbolToken:
		return p.construct(t.text)
	}
	panic(parseError("it has the word " + t.text))
}

// construct reads the primary that a symbol opens. The symbol has been consumed.
func (p *parser) construct(symbol string) *node {
	enclosed := func(function, closing string) *node {
		n := p.expression()
		p.expect(closing)
		return newNode(call, function, n)
	}
	switch symbol {
	case "(", "[", "⟨":
		return p.bracketed(symbol)
	case "{":
		return p.braces("}")
	case `\{`:
		return p.braces(`\}`)
	case "empty":
		return newNode(set, "")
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
		top := p.shortArgument()
		return over(top, p.shortArgument())
	case "binom":
		top := p.shortArgument()
		return newNode(call, "binom", top, p.shortArgument())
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
		return newNode(power, "", p.argument(), over(one, degree))
	case "angle", "bar", "vector", "dot", "accent", "ddot", "triangle":
		if n := p.primary(); n.kind == variable {
			return p.name(symbol + " " + n.text)
		}
	}
	panic(parseError("it does not make sense at " + symbol))
}

// name reads a variable with its subscript and primes, or the binomial coefficients C(n, k) and C_n^k.
func (p *parser) name(text string) *node {
	if p.accept("_") != "" {
		index := p.subscript()
		if text == "C" && p.accept("^") != "" {
			return newNode(call, "binom", index, p.argument())
		}
		text += "_" + index.key()
	}
	for p.accept("'") != "" {
		text += "'"
	}
	switch {
	case text == "e" || text == "i":
		return newNode(constant, text)
	case text == "C" && p.at(0).isOneOf("(") && p.at(2).isOneOf(","):
		return newNode(call, "binom", p.primary().args...)
	}
	return newNode(variable, text)
}

// subscript reads what follows the _ of a variable. That may be a word, as in v_{max}.
func (p *parser) subscript() *node {
	if p.peek().kind == wordToken {
		return newNode(variable, p.advance().text)
	}
	isWord := p.at(1).kind == wordToken || p.at(1).kind == functionToken
	if !p.at(0).isOneOf("{") || !isWord || !p.at(2).isOneOf("}") {
		return p.argument()
	}
	p.expect("{")
	word := p.advance().text
	p.expect("}")
	return newNode(variable, word)
}

// domainMarks maps what may be written beside ℝ or ℤ to the mark that a domain node has for it.
var domainMarks = map[string]string{"0": "0", ">=0": "0", ">0": "+", ">=1": "+", "<0": "-", "!=0": "*"}

// domain reads the mark that restricts a set of numbers, as in ℝ^+, ℕ_0 and ℤ_{>0}.
func (p *parser) domain(letter string) *node {
	if p.accept("^", "_") == "" {
		return newNode(domain, letter)
	}
	braced := p.accept("{") != ""
	mark := p.accept("+", "-", "*")
	if mark == "" {
		op := p.accept(">", ">=", "<", "!=")
		mark = domainMarks[op+p.advance().text]
	}
	if mark == "" {
		p.fail()
	}
	if braced {
		p.expect("}")
	}
	return newNode(domain, letter+mark)
}

// call reads what follows a function's name: the base of a logarithm, a power, and the arguments.
func (p *parser) call(name string) *node {
	var base, exponent *node
	if name == "log" && p.accept("_") != "" {
		base = p.logBase()
	}
	if p.accept("^") != "" {
		exponent = p.signed(p.argument)
		if exponent.key() == negate(one).key() && functions["arc"+name] != "" { // sin^{-1} is arcsin.
			name = "arc" + name
			exponent = nil
		}
	}
	args := p.callArguments()
	n := newNode(call, name, args...)
	if base != nil {
		n = over(newNode(call, "ln", args...), newNode(call, "ln", base))
	}
	if exponent != nil {
		return newNode(power, "", n, exponent)
	}
	return n
}

// logBase reads 10 in \log_10 x, but 2 in \log_23, where nothing else could be the argument.
func (p *parser) logBase() *node {
	after := p.at(1)
	if after.kind == endToken || after.kind == symbolToken && !after.isOneOf("(", "{", "frac", "root") {
		return p.shortArgument()
	}
	return p.argument()
}

// callArguments reads a function's arguments. Without brackets there is one, which runs up to the next
// function or bracket, as in \sin 2x \cos x.
func (p *parser) callArguments() []*node {
	if p.peek().isOneOf("(", "{") {
		group := p.primary()
		if group.kind == tuple {
			return group.args
		}
		return []*node{group}
	}
	n := p.signed(p.factor)
	for p.startsFactor() && p.peek().kind != functionToken && !p.peek().isOneOf("(", "[", "|") {
		n = times(n, p.factor())
	}
	return []*node{n}
}

package formula

import (
	"math/big"
	"strings"
)

// This file is the part of the parser that reads numbers: decimals, repeating decimals and mixed numbers.

// decimal converts digits with an optional point to a node, which remembers how many decimals were written.
func decimal(digits string) *node {
	whole, fraction, _ := strings.Cut(digits, ".")
	numerator, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		panic(parseError("it has the number " + digits))
	}
	return &node{kind: number, value: new(big.Rat).SetFrac(numerator, tenTo(len(fraction))), places: len(fraction)}
}

func tenTo(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// number reads the number that starts with digits, including a repeating part (0.1\overline{6})
// or a fraction (2\frac{3}{4}) that follows them.
func (p *parser) number(digits string) *node {
	n := decimal(digits)
	if strings.Contains(digits, ".") {
		period := p.period()
		if period != "" {
			// 0.1\overline{6} is 0.1 + 6/(9·10).
			denominator := new(big.Int).Sub(tenTo(len(period)), big.NewInt(1))
			denominator.Mul(denominator, tenTo(n.places))
			n.value.Add(n.value, new(big.Rat).SetFrac(decimal(period).value.Num(), denominator))
			n.places = 0 // The number is exact, not rounded.
		}
		return n
	}
	top, bottom, length := p.simpleFraction()
	if length == 0 {
		return n
	}
	if top.Cmp(bottom) >= 0 {
		panic(parseError("a whole number before an improper fraction may be a sum or a product"))
	}
	p.tokens = p.tokens[length:]
	n.value.Add(n.value, top.Quo(top, bottom))
	return n
}

// integerAt looks for an integer, bare or in braces, that starts i tokens ahead.
// It returns the digits and the number of tokens, which is 0 if there is no integer.
func (p *parser) integerAt(i int) (digits string, length int) {
	length = 1
	if p.at(i).isOneOf("{") && p.at(i+2).isOneOf("}") {
		i++
		length = 3
	}
	t := p.at(i)
	if t.kind != numberToken || strings.Contains(t.text, ".") {
		return "", 0
	}
	return t.text, length
}

// period reads the digits that repeat: those under a bar, or those from one dotted digit to the next.
func (p *parser) period() (digits string) {
	for p.peek().isOneOf("bar", "dot") || digits != "" && p.at(1).isOneOf("dot") {
		p.accept("bar", "dot")
		more, length := p.integerAt(0)
		if length == 0 {
			p.fail()
		}
		digits += more
		p.tokens = p.tokens[length:]
	}
	return digits
}

// simpleFraction looks ahead for a fraction of two integers. Its length in tokens is 0 if there is none.
func (p *parser) simpleFraction() (top, bottom *big.Rat, length int) {
	if p.peek().kind == numberToken && p.at(1).isOneOf("/") { // 3/4
		above, _ := p.integerAt(0)
		below, belowLength := p.integerAt(2)
		if above != "" && belowLength == 1 {
			return decimal(above).value, decimal(below).value, 3
		}
	}
	if !p.peek().isOneOf("frac") {
		return nil, nil, 0
	}
	above, aboveLength := p.integerAt(1)
	if aboveLength == 1 && len(above) == 2 { // \frac34
		return decimal(above[:1]).value, decimal(above[1:]).value, 2
	}
	below, belowLength := p.integerAt(1 + aboveLength)
	length = 1 + aboveLength + belowLength
	if aboveLength == 0 || belowLength == 0 || p.at(length).isOneOf("^") {
		return nil, nil, 0
	}
	return decimal(above).value, decimal(below).value, length
}

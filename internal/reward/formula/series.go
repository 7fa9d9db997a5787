package formula

import (
	"maps"
	"math/big"
	"strconv"
)

// This file parses and computes finite sums and products over an index.

// isSeries reports whether n is such a sum or product. Its args are the index, its first and last value, and the term.
func isSeries(n *node) bool { return n.is(call, "sum") || n.is(call, "prod") }

// series reads what follows \sum or \prod.
func (p *parser) series(name string) *node {
	p.expect("_")
	p.expect("{")
	letter := p.primary()
	if !isVariable(letter) && !letter.is(constant, "i") {
		p.fail()
	}
	p.expect("=")
	from := p.expression()
	p.expect("}")
	p.expect("^")
	to := p.shortArgument()
	// The index becomes a constant that is named by its depth, so it is not taken for a free variable,
	// and does not hide the index of an outer sum.
	index := newNode(constant, "index "+strconv.Itoa(p.depth))
	term := p.term().replace(func(part *node) *node {
		if part.is(letter.kind, letter.text) {
			return index
		}
		return nil
	})
	return newNode(call, name, index, from, to, term)
}

func (c *calculator) series(n *node, at point) value {
	result := whole(0)
	combine := c.add
	if n.text == "prod" {
		result = whole(1)
		combine = c.mul
	}
	index := n.args[0].text
	from := c.smallInteger(c.evaluate(n.args[1], at))
	to := c.smallInteger(c.evaluate(n.args[2], at))
	term := n.args[3]
	at.values = maps.Clone(at.values)
	for i := from; i <= to; i++ {
		at.values[index] = big.NewRat(i, 1)
		result = combine(result, c.evaluate(term, at))
	}
	return result
}

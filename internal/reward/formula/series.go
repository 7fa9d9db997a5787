package formula

import (
	"maps"
	"math/big"
	"strconv"
)

// isSeries is true of a sum or product over an index. Its args are the index, its two ends and the term.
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
	to := p.argument(true)
	// As a constant with a name of its own, the index is no free variable and hides no other index.
	index := branch(constant, "index "+strconv.Itoa(p.depth))
	term := p.term().replace(func(part *node) *node {
		if part.is(letter.kind, letter.text) {
			return index
		}
		return nil
	})
	return branch(call, name, index, from, to, term)
}

func (c *calculator) series(n *node, at point) value {
	result, combine := whole(0), c.add
	if n.text == "prod" {
		result, combine = whole(1), c.mul
	}
	from, to := c.small(c.evaluate(n.args[1], at)), c.small(c.evaluate(n.args[2], at))
	at.values = maps.Clone(at.values)
	for i := from; i <= to; i++ {
		at.values[n.args[0].text] = big.NewRat(i, 1)
		result = combine(result, c.evaluate(n.args[3], at))
	}
	return result
}

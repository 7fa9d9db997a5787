package formula

import "slices"

// This file compares unions of arithmetic progressions, so that "π/4 + kπ" matches "5π/4 + nπ".

// A progression is start + k·step for every integer k, as in the solutions of a congruence or of sin x = 0.
type progression struct{ start, step *node }

// maxPeriod limits how many members of one progression are looked up in the others before the pattern must repeat.
const maxPeriod = 60

func fractionalPart(n *node) *node { return difference(n, newNode(call, "floor", n)) }

// linear writes n as start + name·step. It fails if n is not linear in that variable.
func (c *comparer) linear(n *node, name string) (p progression, ok bool) {
	if !n.isScalar() {
		return p, false
	}
	p.start = n.substitute(map[string]*node{name: zero})
	p.step = difference(n.substitute(map[string]*node{name: one}), p.start)
	line := newNode(sum, "", p.start, times(p.step, newNode(variable, name)))
	return p, !c.identical(p.step, zero) && c.identical(n, line)
}

// progressions returns a progression for each solution in n, or nil unless each is linear in one variable.
func (c *comparer) progressions(n *node) (all []progression) {
	for _, s := range c.solutions(n, false) {
		names := variables(s.value)
		if len(names) != 1 || !s.value.isScalar() {
			return nil
		}
		p, ok := c.linear(s.value, names[0])
		if !ok {
			return nil
		}
		all = append(all, p)
	}
	return all
}

// sameProgressions reports whether two unions of progressions have the same members,
// however each is divided up and wherever it starts.
func (c *comparer) sameProgressions(got, gold family) bool {
	if !got.mayRunOverIntegers() || !gold.mayRunOverIntegers() {
		return false
	}
	if !c.hasFreeCounter(gold, got) || !c.hasFreeCounter(got, gold) {
		return false
	}
	a := c.progressions(got.body)
	b := c.progressions(gold.body)
	// A step of 1 is refused, or "n + 1, n ∈ ℤ" would match n.
	isEveryInteger := func(p progression) bool { return c.identical(newNode(call, "abs", p.step), one) }
	return a != nil && b != nil && !slices.ContainsFunc(b, isEveryInteger) && c.within(a, b) && c.within(b, a)
}

// mayRunOverIntegers reports whether nothing keeps the parameters of f from taking every integer value.
func (f family) mayRunOverIntegers() bool {
	for _, s := range f.spans {
		if s.domain != "Z" || s.starts != nil {
			return false
		}
	}
	return len(f.conditions) == 0 && !f.body.has(isFunction)
}

// hasFreeCounter reports whether the letter in f runs over the integers, and is not a number that the question gives.
func (c *comparer) hasFreeCounter(f, other family) bool {
	if len(f.spans) > 0 {
		return true
	}
	var names []string
	isNamed := false
	for _, s := range c.solutions(f.body, false) {
		names = append(names, variables(s.value)...)
		isNamed = isNamed || s.names != nil && isVariable(s.names[0]) && isCounter(s.names[0].text)
	}
	if names == nil || slices.ContainsFunc(names, c.question.Gives) {
		return false
	}
	countsPeriods := f.body.has(isAngle) && isCounter(names[0])
	if len(other.spans) == 0 {
		return countsPeriods && !slices.Contains(variables(other.body), names[0])
	}
	return countsPeriods || isNamed || names[0] == "k" || c.question != ""
}

// within reports whether every member of some is a member of others.
func (c *comparer) within(some, others []progression) bool {
	return every(some, func(p progression) bool { return c.isCovered(p, others) })
}

// isCovered looks up the members of p one by one, until the distance from its start is a multiple of every step.
// From there on, the pattern repeats.
func (c *comparer) isCovered(p progression, others []progression) bool {
	divides := func(step, n *node) bool { return c.identical(fractionalPart(over(n, step)), zero) }
	for k := range int64(maxPeriod) {
		member := newNode(sum, "", p.start, times(integer(k), p.step))
		hasMember := func(q progression) bool { return divides(q.step, difference(member, q.start)) }
		if !slices.ContainsFunc(others, hasMember) {
			return false
		}
		distance := times(integer(k+1), p.step)
		if every(others, func(q progression) bool { return divides(q.step, distance) }) {
			return true
		}
	}
	return false
}

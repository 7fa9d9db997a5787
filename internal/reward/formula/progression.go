package formula

import "slices"

// A progression is start + k·step for every integer k, as in the solutions of a congruence or of sin x = 0.
type progression struct{ start, step *node }

// maxPeriod bounds the steps of one progression after which it repeats its place in the others.
const maxPeriod = 60

func fractionalPart(n *node) *node { return difference(n, branch(call, "floor", n)) }

// linear reads n as start + name·step.
func (m *matcher) linear(n *node, name string) (p progression, ok bool) {
	if !n.isScalar() {
		return p, false
	}
	p.start = n.substitute(map[string]*node{name: zero})
	p.step = difference(n.substitute(map[string]*node{name: one}), p.start)
	return p, !m.identical(p.step, zero) && m.identical(n, branch(sum, "", p.start, times(p.step, branch(variable, name))))
}

// progressions is nil unless each solution is linear in one variable.
func (m *matcher) progressions(n *node) (all []progression) {
	for _, s := range m.solutions(n, false) {
		names := variables(s.value)
		if len(names) != 1 || !s.value.isScalar() {
			return nil
		}
		p, ok := m.linear(s.value, names[0])
		if !ok {
			return nil
		}
		all = append(all, p)
	}
	return all
}

// sameProgressions compares two unions of them, however each is cut up and wherever it starts.
func (m *matcher) sameProgressions(got, gold family) bool {
	if !got.mayRunOverIntegers() || !gold.mayRunOverIntegers() || !m.countsFreely(gold, got) || !m.countsFreely(got, gold) {
		return false
	}
	a, b := m.progressions(got.body), m.progressions(gold.body)
	// Else "n + 1, n ∈ ℤ" would match n.
	isEveryInteger := func(p progression) bool { return m.identical(branch(call, "abs", p.step), one) }
	return a != nil && b != nil && !slices.ContainsFunc(b, isEveryInteger) && m.within(a, b) && m.within(b, a)
}

func (f family) mayRunOverIntegers() bool {
	for _, s := range f.spans {
		if s.domain != "Z" || s.starts != nil {
			return false
		}
	}
	return len(f.conditions) == 0 && !f.body.has(isFunction)
}

// countsFreely reports whether the letter in f runs over the integers, and is not a number that the question gives.
func (m *matcher) countsFreely(f, other family) bool {
	if len(f.spans) > 0 {
		return true
	}
	var names []string
	isNamed := false
	for _, s := range m.solutions(f.body, false) {
		names = append(names, variables(s.value)...)
		isNamed = isNamed || s.names != nil && isVariable(s.names[0]) && isCounter(s.names[0].text)
	}
	if names == nil || slices.ContainsFunc(names, m.question.Gives) {
		return false
	}
	countsTurns := f.body.has(isAngle) && isCounter(names[0])
	if len(other.spans) == 0 {
		return countsTurns && !slices.Contains(variables(other.body), names[0])
	}
	return countsTurns || isNamed || names[0] == "k" || m.question != ""
}

func (m *matcher) within(some, others []progression) bool {
	divides := func(step, n *node) bool { return m.identical(fractionalPart(over(n, step)), zero) }
	for _, p := range some {
		for k, repeats := int64(0), false; !repeats; k++ {
			member := branch(sum, "", p.start, times(integer(k), p.step))
			if k == maxPeriod || !slices.ContainsFunc(others, func(q progression) bool { return divides(q.step, difference(member, q.start)) }) {
				return false
			}
			repeats = !slices.ContainsFunc(others, func(q progression) bool { return !divides(q.step, times(integer(k+1), p.step)) })
		}
	}
	return true
}

package formula

import "slices"

// A progression is start + k·step for every integer k, as in the solutions of a congruence or of sin x = 0.
type progression struct{ start, step *node }

// maxPeriod bounds the steps of one progression after which it repeats its place in the others.
const maxPeriod = 60

func fractionalPart(n *node) *node { return difference(n, branch(call, "floor", n)) }

// progressions is nil unless each solution is linear in one variable.
func (m *matcher) progressions(n *node) (all []progression) {
	for _, s := range m.solutions(n, false) {
		names := variables(s.value)
		if len(names) != 1 || !s.value.isScalar() {
			return nil
		}
		at := func(k *node) *node {
			return s.value.replace(func(part *node) *node {
				if isVariable(part) {
					return k
				}
				return nil
			})
		}
		p := progression{at(zero), difference(at(one), at(zero))}
		if m.identical(p.step, zero) || !m.identical(s.value, branch(sum, "", p.start, times(p.step, branch(variable, names[0])))) {
			return nil
		}
		all = append(all, p)
	}
	return all
}

// sameProgressions compares two unions of them, however each is cut up and wherever it starts.
func (m *matcher) sameProgressions(got, gold *node) bool {
	a, b := m.progressions(got), m.progressions(gold)
	return a != nil && b != nil && m.within(a, b) && m.within(b, a)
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

package formula

import (
	"slices"
	"strings"
)

// answers compares two whole answers.
func (m *matcher) answers(got, gold *node) bool {
	got, gold = withoutLabel(got), withoutLabel(gold)
	if areDifferentTerms(got, gold) {
		return false
	}
	mine, theirs := familyOf(got), familyOf(gold)
	if mine.isPlain() && theirs.isPlain() {
		if m.sameBodies(got, gold) {
			return true
		}
		if slices.Equal(variables(got), variables(gold)) && !got.has(isFunction) { // nothing is to be renamed
			return false
		}
	}
	return m.sameProgressions(mine, theirs) || m.sameFamily(mine, theirs)
}

func isFunction(n *node) bool { return n.kind == function }

// sameBodies compares two answers without conditions, in which each letter is itself.
func (m *matcher) sameBodies(got, gold *node) bool {
	if isRegion(got) || isRegion(gold) {
		a, b := m.region(got), m.region(gold)
		if m.sameRegion(a, b) {
			return true
		}
		// 2x < 6 has yet to be solved.
		if b != nil && !slices.ContainsFunc(b.ends, func(end *node) bool { return end.has(isVariable) }) {
			return false
		}
	}
	asTuple := got.has(isTuple) || gold.has(isTuple)
	a, b := m.solutions(got, asTuple), m.solutions(gold, asTuple)
	if len(b) > 1 && m.question.wantsOrder() {
		return slices.EqualFunc(a, b, m.sameSolution) || m.inOrder(a, b)
	}
	return unordered(a, b, m.sameSolution) || m.inOrder(a, b) || m.inOrder(b, a) || m.inAnyOrder(a, b)
}

// inAnyOrder matches "Ada: 4, Ben: 11" with the gold "11, 4", which does not say whose is which.
func (m *matcher) inAnyOrder(labelled, bare []solution) bool {
	isOrdered := func(name *node) bool { return name.kind != label || strings.HasPrefix(name.text, PartLabel) }
	if len(labelled) != 1 || len(labelled[0].names) < 2 || slices.ContainsFunc(labelled[0].names, isOrdered) {
		return false
	}
	var values []solution
	for _, value := range labelled[0].value.args {
		values = append(values, solution{value: value})
	}
	return unordered(values, bare, func(a, b solution) bool { return b.names == nil && m.item(a.value, b.value) })
}

// inOrder matches "a = 2, b = 3" with "2, 3".
func (m *matcher) inOrder(named, bare []solution) bool {
	return len(named) == 1 && len(named[0].names) > 1 && named[0].value.kind == tuple &&
		slices.EqualFunc(named[0].value.args, bare, func(value *node, s solution) bool { return s.names == nil && m.item(value, s.value) })
}

// item compares two single things.
func (m *matcher) item(got, gold *node) bool {
	if got.spelling != "" && gold.spelling != "" {
		return got.spelling == gold.spelling
	}
	if got.isScalar() && gold.isScalar() {
		return m.same(got, gold) || m.roundsTo(got, gold)
	}
	if got.kind == matrix && gold.kind == matrix {
		return slices.EqualFunc(got.args, gold.args, m.item)
	}
	got, gold = asTuple(got, gold), asTuple(gold, got)
	switch {
	case got.kind == ratio || gold.kind == ratio:
		return m.sameRatio(got, gold)
	case got.kind == relation && gold.kind == relation:
		return m.sameRelation(got, gold)
	case got.kind != gold.kind:
		return false
	case got.kind == tuple:
		// Brackets tell intervals apart, and mean nothing around longer lists.
		return (got.text == gold.text || len(got.args) > 2) && slices.EqualFunc(got.args, gold.args, func(a, b *node) bool {
			return m.sameSolution(m.solve(a), m.solve(b))
		})
	case got.kind == set:
		return unordered(m.solutions(got, false), m.solutions(gold, false), m.sameSolution)
	}
	return got.text == gold.text && slices.EqualFunc(got.args, gold.args, m.item)
}

// asTuple writes a vector or a matrix as other does, if that is a tuple.
func asTuple(n, other *node) *node {
	if n.kind != matrix || other.kind != tuple {
		return n
	}
	flat := branch(tuple, other.text)
	for _, row := range n.args {
		if len(n.args) == 1 || len(row.args) == 1 {
			flat.args = append(flat.args, row.args...)
		} else {
			flat.args = append(flat.args, branch(tuple, other.args[0].text, row.args...))
		}
	}
	return flat
}

func (m *matcher) sameRatio(a, b *node) bool {
	terms := func(n *node) []*node {
		if n.kind == ratio {
			return n.args
		}
		return []*node{n, one}
	}
	x, y := terms(a), terms(b)
	if len(x) != len(y) || slices.ContainsFunc(slices.Concat(x, y), func(n *node) bool { return !n.isScalar() }) {
		return false
	}
	last := len(x) - 1
	if m.identical(x[last], zero) || m.identical(y[last], zero) {
		return slices.EqualFunc(x, y, m.identical)
	}
	return slices.EqualFunc(x, y, func(p, q *node) bool { return m.identical(over(p, x[last]), over(q, y[last])) })
}

// sameRelation holds if each link of one chain is a constant multiple of the other's.
func (m *matcher) sameRelation(a, b *node) bool {
	if a.key() == b.key() {
		return true
	}
	if len(a.ops) != len(b.ops) || slices.ContainsFunc(slices.Concat(a.args, b.args), func(n *node) bool { return !n.isScalar() }) {
		return slices.Equal(a.ops, b.ops) && slices.EqualFunc(a.args, b.args, m.item)
	}
	return unordered(links(a), links(b), func(p, q *node) bool {
		f, g := p.args[0], q.args[0]
		if p.text != q.text || !f.has(isVariable) || m.identical(f, zero) || m.identical(g, zero) {
			return false
		}
		names := variables(f, g)
		others := make([]string, len(names))
		for i, name := range names {
			others[i] = name + " elsewhere"
		}
		if !m.identical(times(f, g.rename(names, others)), times(g, f.rename(names, others))) {
			return false
		}
		return p.text[0] != '<' || m.identical(branch(call, "abs", times(f, g)), times(f, g))
	})
}

// links gives each step of a chain as its operator and the difference of its sides, with > turned round.
func links(n *node) (all []*node) {
	for i, op := range n.ops {
		left, right := n.args[i], n.args[i+1]
		if op[0] == '>' {
			op, left, right = mirrored[op], right, left
		}
		all = append(all, branch(relation, op, difference(left, right)))
	}
	return all
}

// exactPart drops "≈ 1.41" from "√2 ≈ 1.41", and reads "x ≈ 5" as x = 5.
func exactPart(n *node) *node {
	return n.replace(func(part *node) *node {
		at := slices.Index(part.ops, "≈")
		switch {
		case at < 0:
			return nil
		case at == 0 && (namesIn(part.args[0]) != nil || part.args[0].has(isVariable) && !part.args[1].has(isVariable)):
			return &node{kind: relation, ops: []string{"="}, args: part.args[:2]}
		case at == 0:
			return part.args[0]
		}
		return &node{kind: relation, ops: part.ops[:at], args: part.args[:at+1]}
	})
}

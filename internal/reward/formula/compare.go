package formula

import (
	"slices"
	"strings"
)

// This file compares two answers by their structure, and leaves single values to numeric.go.

// answers compares two whole answers.
func (c *comparer) answers(got, gold *node) bool {
	got = withoutLabel(got)
	gold = withoutLabel(gold)
	if areDifferentTerms(got, gold) {
		return false
	}
	gotFamily := familyOf(got)
	goldFamily := familyOf(gold)
	if gotFamily.isPlain() && goldFamily.isPlain() {
		if c.sameBodies(got, gold) {
			return true
		}
		if slices.Equal(variables(got), variables(gold)) && !got.has(isFunction) { // Renaming cannot help.
			return false
		}
	}
	return c.sameProgressions(gotFamily, goldFamily) || c.sameFamily(gotFamily, goldFamily)
}

// sameBodies compares two answers that have no conditions. It does not rename variables.
func (c *comparer) sameBodies(got, gold *node) bool {
	if isRegion(got) || isRegion(gold) {
		gotRegion := c.region(got)
		goldRegion := c.region(gold)
		if c.sameRegion(gotRegion, goldRegion) {
			return true
		}
		// Where the gold is solved, as x < 3 is, an unsolved inequality such as 2x < 6 is no answer.
		if goldRegion != nil && !slices.ContainsFunc(goldRegion.ends, hasVariable) {
			return false
		}
	}
	asTuple := got.has(isTuple) || gold.has(isTuple)
	a := c.solutions(got, asTuple)
	b := c.solutions(gold, asTuple)
	if len(b) > 1 && c.question.wantsOrder() {
		return slices.EqualFunc(a, b, c.sameSolution) || c.inOrder(a, b)
	}
	return equalInAnyOrder(a, b, c.sameSolution) || c.inOrder(a, b) || c.inOrder(b, a) || c.inAnyOrder(a, b)
}

// inAnyOrder matches "Ada: 4, Ben: 11" with the gold "11, 4", whose values have no labels and so may be in any order.
func (c *comparer) inAnyOrder(labelled, bare []solution) bool {
	isOrdered := func(name *node) bool { return name.kind != label || strings.HasPrefix(name.text, PartLabel) }
	if len(labelled) != 1 || len(labelled[0].names) < 2 || slices.ContainsFunc(labelled[0].names, isOrdered) {
		return false
	}
	var values []solution
	for _, value := range labelled[0].value.args {
		values = append(values, solution{value: value})
	}
	return equalInAnyOrder(values, bare, func(a, b solution) bool { return c.isBareValue(a.value, b) })
}

// inOrder matches "a = 2, b = 3" with "2, 3".
func (c *comparer) inOrder(named, bare []solution) bool {
	isOneTuple := len(named) == 1 && len(named[0].names) > 1 && named[0].value.kind == tuple
	return isOneTuple && slices.EqualFunc(named[0].value.args, bare, c.isBareValue)
}

// isBareValue reports whether s is this value, and has no name.
func (c *comparer) isBareValue(value *node, s solution) bool {
	return s.names == nil && c.item(value, s.value)
}

// item compares two members of a list: values, matrices, ratios, relations, tuples or sets.
func (c *comparer) item(got, gold *node) bool {
	if got.spelling != "" && gold.spelling != "" {
		return got.spelling == gold.spelling
	}
	if got.isScalar() && gold.isScalar() {
		return c.same(got, gold) || c.roundsTo(got, gold)
	}
	if got.kind == matrix && gold.kind == matrix {
		return slices.EqualFunc(got.args, gold.args, c.item)
	}
	got = asTuple(got, gold)
	gold = asTuple(gold, got)
	switch {
	case got.kind == ratio || gold.kind == ratio:
		return c.sameRatio(got, gold)
	case got.kind == relation && gold.kind == relation:
		return c.sameRelation(got, gold)
	case got.kind != gold.kind:
		return false
	case got.kind == tuple:
		// For a pair, the brackets must match, since (1, 2) and [1, 2] are different intervals. For longer lists they
		// do not matter.
		bracketsMatch := got.text == gold.text || len(got.args) > 2
		sameEntry := func(a, b *node) bool { return c.sameSolution(c.solve(a), c.solve(b)) }
		return bracketsMatch && slices.EqualFunc(got.args, gold.args, sameEntry)
	case got.kind == set:
		return equalInAnyOrder(c.solutions(got, false), c.solutions(gold, false), c.sameSolution)
	}
	return got.text == gold.text && slices.EqualFunc(got.args, gold.args, c.item)
}

// asTuple converts n from a vector or matrix to a tuple, if other is a tuple. Otherwise it returns n.
func asTuple(n, other *node) *node {
	if n.kind != matrix || other.kind != tuple {
		return n
	}
	flat := newNode(tuple, other.text)
	for _, row := range n.args {
		if len(n.args) == 1 || len(row.args) == 1 {
			flat.args = append(flat.args, row.args...)
		} else {
			flat.args = append(flat.args, newNode(tuple, other.args[0].text, row.args...))
		}
	}
	return flat
}

// sameRatio reports whether two ratios are proportional. A plain value v counts as v : 1.
func (c *comparer) sameRatio(a, b *node) bool {
	terms := func(n *node) []*node {
		if n.kind == ratio {
			return n.args
		}
		return []*node{n, one}
	}
	x := terms(a)
	y := terms(b)
	if len(x) != len(y) || !areScalars(x) || !areScalars(y) {
		return false
	}
	last := len(x) - 1
	if c.identical(x[last], zero) || c.identical(y[last], zero) {
		return slices.EqualFunc(x, y, c.identical)
	}
	return slices.EqualFunc(x, y, func(p, q *node) bool { return c.identical(over(p, x[last]), over(q, y[last])) })
}

// sameRelation compares two equations, inequalities, or chains of them such as 0 < x < 1.
func (c *comparer) sameRelation(a, b *node) bool {
	if a.key() == b.key() {
		return true
	}
	if len(a.ops) != len(b.ops) || !areScalars(a.args) || !areScalars(b.args) {
		return slices.Equal(a.ops, b.ops) && slices.EqualFunc(a.args, b.args, c.item)
	}
	return equalInAnyOrder(links(a), links(b), c.sameLink)
}

// sameLink compares "f op 0" with "g op 0". They match if f is a constant multiple of g. For an inequality, the
// constant must be positive.
func (c *comparer) sameLink(p, q *node) bool {
	f := p.args[0]
	g := q.args[0]
	if p.text != q.text || !hasVariable(f) || c.identical(f, zero) || c.identical(g, zero) {
		return false
	}
	// f/g is constant exactly when f(x)·g(y) = g(x)·f(y) for independent x and y.
	names := variables(f, g)
	others := make([]string, len(names))
	for i, name := range names {
		others[i] = name + " elsewhere"
	}
	if !c.identical(times(f, g.rename(names, others)), times(g, f.rename(names, others))) {
		return false
	}
	return p.text[0] != '<' || c.identical(newNode(call, "abs", times(f, g)), times(f, g))
}

// links splits a chain into comparisons with zero. The text of each is its operator, which is never > or >=,
// and its only argument is the difference of the two sides.
func links(n *node) (all []*node) {
	for i, op := range n.ops {
		left := n.args[i]
		right := n.args[i+1]
		if op[0] == '>' {
			op = mirrored[op]
			left, right = right, left
		}
		all = append(all, newNode(relation, op, difference(left, right)))
	}
	return all
}

// equalInAnyOrder reports whether the items of a and b can be paired off as equal.
func equalInAnyOrder[T any](a, b []T, equal func(T, T) bool) bool {
	if len(a) != len(b) {
		return false
	}
	b = slices.Clone(b)
	for _, item := range a {
		i := slices.IndexFunc(b, func(other T) bool { return equal(item, other) })
		if i < 0 {
			return false
		}
		b = slices.Delete(b, i, i+1)
	}
	return true
}

// exactPart drops "≈ 1.41" from "√2 ≈ 1.41", and reads "x ≈ 5" as x = 5.
func exactPart(n *node) *node {
	return n.replace(func(part *node) *node {
		at := slices.Index(part.ops, "≈")
		if at < 0 {
			return nil
		}
		if at > 0 {
			return &node{kind: relation, ops: part.ops[:at], args: part.args[:at+1]}
		}
		left := part.args[0]
		right := part.args[1]
		if namesIn(left) != nil || hasVariable(left) && !hasVariable(right) {
			return related(left, "=", right)
		}
		return left
	})
}

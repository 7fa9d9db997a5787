package formula

import (
	"cmp"
	"slices"
	"strings"
)

// This file turns an answer into the list of solutions that it offers, so that "x = ±2" matches "{2, -2}".

// A solution is one of the things that an answer lists, such as "x = 5" or just "5".
type solution struct {
	names []*node // the variables, or the one function, that get the value; nil for a bare value
	value *node
	whole *node // the equation as it was written, if there was one
}

// maxSigns limits the ± signs in one solution, each of which doubles the number of values.
const maxSigns = 8

// expandSigns returns the values that the ± signs in n stand for.
// They vary independently, unless there is a ∓, in which case they all change together.
func expandSigns(n *node) []*node {
	var signs []*node
	linked := false
	walk([]*node{n}, func(part *node) {
		if isSign(part) && !slices.Contains(signs, part) {
			signs = append(signs, part)
			linked = linked || part.text == "∓"
		}
	})
	count := len(signs)
	if linked {
		count = 1
	}
	if count == 0 || count > maxSigns {
		return []*node{n}
	}
	var all []*node
	for choice := range 1 << count { // A bit of choice is set if its sign takes the lower form.
		all = append(all, n.replace(func(part *node) *node {
			if !isSign(part) {
				return nil
			}
			bit := min(slices.Index(signs, part), count-1)
			isLower := choice>>bit&1 == 1
			if isLower == (part.text == "±") {
				return minusOne
			}
			return one
		}))
	}
	return all
}

// solve splits "x = 5" and "a = b = 1" into names and a value, and drops the working from "2^3 = 8".
// An equation that is not solved for a name, such as "2x = 10", becomes the value itself.
func (c *comparer) solve(n *node) solution {
	isInSet := slices.Equal(n.ops, []string{"in"}) && n.args[1].kind == set
	isEquation := every(n.ops, func(op string) bool { return op == "=" })
	if n.kind != relation || !isInSet && !isEquation {
		return solution{value: n}
	}
	sides := n.args[:len(n.args)-1]
	s := solution{value: n.args[len(sides)], whole: n}
	named := 0 // how many sides, from the left, are only names
	for named < len(sides) && namesIn(sides[named]) != nil {
		s.names = append(s.names, namesIn(sides[named])...)
		named++
	}
	isUnsolved := slices.ContainsFunc(s.names, func(name *node) bool {
		if name.kind == quantity {
			return hasVariable(s.value) // a/b = c and sin x = y are equations.
		}
		return isVariable(name) && slices.Contains(variables(s.value), name.text)
	})
	equalsValue := func(side *node) bool { return c.item(side, s.value) }
	if isUnsolved || !every(sides[named:], equalsValue) {
		return solution{value: n, whole: n}
	}
	if named > 1 && every(s.names, isVariable) { // a = b = 1 is (a, b) = (1, 1).
		s.value = newNode(tuple, "()", slices.Repeat([]*node{s.value}, len(s.names))...)
	}
	return s
}

// baseName returns the x of x_1.
func baseName(n *node) string {
	base, _, _ := strings.Cut(n.text, "_")
	return base
}

// solutions lists what an answer offers. "x = 1, y = 2" is one solution, and so is "x_1 = 1, x_2 = 2"
// with asTuple set; otherwise that is two roots.
func (c *comparer) solutions(n *node, asTuple bool) (all []solution) {
	if n.kind == list {
		for _, item := range n.args {
			all = append(all, c.solutions(item, asTuple)...)
		}
		if n.text == "or" {
			return c.distinct(all)
		}
		return mergeAssignments(all, asTuple)
	}
	s := c.solve(n)
	if s.value.kind == set {
		for _, member := range s.value.args {
			for _, value := range expandSigns(member) {
				all = append(all, solution{names: s.names, value: value})
			}
		}
		return c.distinct(all)
	}
	for _, variant := range expandSigns(n) {
		all = append(all, c.solve(variant))
	}
	if len(all) > 1 {
		return c.distinct(all)
	}
	return all
}

func (c *comparer) distinct(all []solution) (kept []solution) {
	for _, s := range all {
		if !slices.ContainsFunc(kept, func(other solution) bool { return c.sameSolution(s, other) }) {
			kept = append(kept, s)
		}
	}
	return kept
}

// mergeAssignments turns "x = 1, y = 2" into the one solution (x, y) = (1, 2). It returns other lists unchanged.
func mergeAssignments(all []solution, asTuple bool) []solution {
	seen := map[string]bool{}
	for _, s := range all {
		if len(s.names) != 1 || seen[s.names[0].text] {
			return all
		}
		seen[s.names[0].text] = true
	}
	if len(all) < 2 {
		return all
	}
	areRoots := every(all, func(s solution) bool { return baseName(s.names[0]) == baseName(all[0].names[0]) })
	if areRoots && !asTuple {
		return all
	}
	// Consecutive letters such as x, y, z have a natural order. Others, such as n, k, stay as they were written.
	byName := func(a, b solution) int { return cmp.Compare(a.names[0].text, b.names[0].text) }
	sorted := slices.SortedFunc(slices.Values(all), byName)
	first := sorted[0].names[0]
	last := sorted[len(all)-1].names[0]
	if first.kind != label && last.kind != label && int(last.text[0]-first.text[0]) < len(all) {
		all = sorted
	}
	merged := solution{value: newNode(tuple, "()")}
	for _, s := range all {
		merged.names = append(merged.names, s.names[0])
		merged.value.args = append(merged.value.args, s.value)
	}
	return []solution{merged}
}

func (c *comparer) sameSolution(got, gold solution) bool {
	value, ok := alignNames(got, gold)
	if ok && c.item(value, gold.value) {
		return true
	}
	// The equation of a curve may be rearranged, but 2x = 10 is no answer where the gold is x = 5.
	mayBeRearranged := gold.names == nil || hasVariable(gold.value)
	return got.whole != nil && gold.whole != nil && mayBeRearranged && c.sameRelation(got.whole, gold.whole)
}

// alignNames expresses got's value in terms of gold's names. It fails if the two name different things.
func alignNames(got, gold solution) (*node, bool) {
	switch {
	case got.names == nil || gold.names == nil:
		return got.value, true
	case len(got.names) != len(gold.names):
		return nil, false
	case len(got.names) > 1:
		return inOrderOfNames(got, gold.names)
	}
	a := got.names[0]
	b := gold.names[0]
	if a.kind == quantity && b.kind == quantity && areReciprocal(a, b) {
		return reciprocal(got.value), true
	}
	gotArguments := got.arguments()
	goldArguments := gold.arguments()
	if len(gotArguments) != len(goldArguments) || slices.Equal(gotArguments, goldArguments) {
		return got.value, mayBeSameName(a, b)
	}
	// f(t) = 2t is f(x) = 2x, but f(t) = 2x is not.
	isTaken := slices.ContainsFunc(variables(got.value), func(name string) bool {
		return slices.Contains(goldArguments, name) && !slices.Contains(gotArguments, name)
	})
	return got.value.rename(gotArguments, goldArguments), !isTaken && mayBeSameName(a, b)
}

// inOrderOfNames reorders the tuple of s to follow names. It fails if s lacks one of them.
func inOrderOfNames(s solution, names []*node) (*node, bool) {
	if s.value.kind != tuple || len(s.value.args) != len(s.names) {
		return nil, false
	}
	ordered := newNode(tuple, s.value.text)
	for _, name := range names {
		wanted := canonicalFigureName(name.text)
		i := slices.IndexFunc(s.names, func(own *node) bool { return canonicalFigureName(own.text) == wanted })
		if i < 0 {
			return nil, false
		}
		ordered.args = append(ordered.args, s.value.args[i])
	}
	return ordered, true
}

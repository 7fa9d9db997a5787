package formula

import (
	"cmp"
	"slices"
	"strings"
)

// A solution is one of the things that an answer lists, with the names that it was given to.
type solution struct {
	names []*node // variables, or one function
	value *node
	whole *node // the equation as it was written, if there was one
}

// maxSigns bounds the ± in one solution.
const maxSigns = 8

// expandSigns gives the values that ± stands for. Several are independent, unless there is a ∓.
func expandSigns(n *node) []*node {
	var signs []*node
	linked := false
	n.has(func(part *node) bool {
		if isSign(part) && !slices.Contains(signs, part) {
			signs, linked = append(signs, part), linked || part.text == "∓"
		}
		return false
	})
	count := len(signs)
	if linked {
		count = 1
	}
	if count == 0 || count > maxSigns {
		return []*node{n}
	}
	var all []*node
	for choice := range 1 << count {
		all = append(all, n.replace(func(part *node) *node {
			if !isSign(part) {
				return nil
			} else if choice>>min(slices.Index(signs, part), count-1)&1 == 1 != (part.text == "∓") {
				return minusOne
			}
			return one
		}))
	}
	return all
}

// solve takes the names off "x = 5" and "a = b = 1", and the working off "2^3 = 8".
func (m *matcher) solve(n *node) solution {
	isMember := slices.Equal(n.ops, []string{"in"}) && n.args[1].kind == set
	if n.kind != relation || !isMember && slices.ContainsFunc(n.ops, func(op string) bool { return op != "=" }) {
		return solution{value: n}
	}
	s, sides := solution{value: n.args[len(n.args)-1], whole: n}, n.args[:len(n.args)-1]
	named := 0
	for ; named < len(sides) && namesIn(sides[named]) != nil; named++ {
		s.names = append(s.names, namesIn(sides[named])...)
	}
	unsolved := slices.ContainsFunc(s.names, func(name *node) bool { return isVariable(name) && slices.Contains(variables(s.value), name.text) })
	// a/b = c and sin x = y are equations.
	isQuantity := func(name *node) bool { return name.kind == quantity }
	unsolved = unsolved || s.value.has(isVariable) && slices.ContainsFunc(s.names, isQuantity)
	if unsolved || slices.ContainsFunc(sides[named:], func(side *node) bool { return !m.item(side, s.value) }) {
		return solution{value: n, whole: n}
	}
	if named > 1 && !slices.ContainsFunc(s.names, func(name *node) bool { return !isVariable(name) }) {
		s.value = branch(tuple, "()", slices.Repeat([]*node{s.value}, len(s.names))...)
	}
	return s
}

func baseName(n *node) string {
	base, _, _ := strings.Cut(n.text, "_")
	return base
}

// solutions lists what an answer offers. "x = 1, y = 2" is one solution, and so is "x_1 = 1, x_2 = 2"
// with asTuple set; otherwise that is two roots.
func (m *matcher) solutions(n *node, asTuple bool) (all []solution) {
	if n.kind == list {
		for _, item := range n.args {
			all = append(all, m.solutions(item, asTuple)...)
		}
		if n.text == "or" {
			return m.distinct(all)
		}
		return gather(all, asTuple)
	}
	if s := m.solve(n); s.value.kind == set {
		for _, member := range s.value.args {
			for _, value := range expandSigns(member) {
				all = append(all, solution{names: s.names, value: value})
			}
		}
		return m.distinct(all)
	}
	for _, variant := range expandSigns(n) {
		all = append(all, m.solve(variant))
	}
	if len(all) > 1 {
		return m.distinct(all)
	}
	return all
}

func (m *matcher) distinct(all []solution) (kept []solution) {
	for _, s := range all {
		if !slices.ContainsFunc(kept, func(other solution) bool { return m.sameSolution(s, other) }) {
			kept = append(kept, s)
		}
	}
	return kept
}

// gather makes one tuple of values for different names, in the order of the names
// if they have one: x, y, z do, and n, k do not.
func gather(all []solution, asTuple bool) []solution {
	names := map[string]bool{}
	for _, s := range all {
		if len(s.names) != 1 || names[s.names[0].text] {
			return all
		}
		names[s.names[0].text] = true
	}
	if len(all) < 2 || !asTuple && !slices.ContainsFunc(all, func(s solution) bool { return baseName(s.names[0]) != baseName(all[0].names[0]) }) {
		return all
	}
	sorted := slices.SortedFunc(slices.Values(all), func(a, b solution) int { return cmp.Compare(a.names[0].text, b.names[0].text) })
	first, last := sorted[0].names[0], sorted[len(all)-1].names[0]
	if first.kind != label && last.kind != label && int(last.text[0]-first.text[0]) < len(all) {
		all = sorted
	}
	together := solution{value: branch(tuple, "()")}
	for _, s := range all {
		together.names, together.value.args = append(together.names, s.names[0]), append(together.value.args, s.value)
	}
	return []solution{together}
}

func (m *matcher) sameSolution(got, gold solution) bool {
	if value, ok := aligned(got, gold); ok && m.item(value, gold.value) {
		return true
	}
	// An equation of a curve may be rearranged, but x = 5 is not answered by 2x = 10.
	return got.whole != nil && gold.whole != nil && (gold.names == nil || gold.value.has(isVariable)) && m.sameRelation(got.whole, gold.whole)
}

// aligned is got's value under gold's names. It is not ok if the names rule that out.
func aligned(got, gold solution) (*node, bool) {
	switch {
	case got.names == nil || gold.names == nil:
		return got.value, true
	case len(got.names) != len(gold.names):
		return nil, false
	case len(got.names) > 1:
		if got.value.kind != tuple || len(got.value.args) != len(got.names) {
			return nil, false
		}
		ordered := branch(tuple, got.value.text)
		for _, name := range gold.names {
			i := slices.IndexFunc(got.names, func(other *node) bool { return eitherWay(other.text) == eitherWay(name.text) })
			if i < 0 {
				return nil, false
			}
			ordered.args = append(ordered.args, got.value.args[i])
		}
		return ordered, true
	}
	a, b := got.names[0], gold.names[0]
	if a.kind == quantity && b.kind == quantity && areReciprocal(a, b) {
		return reciprocal(got.value), true
	}
	mine, theirs := got.arguments(), gold.arguments()
	if len(mine) != len(theirs) || slices.Equal(mine, theirs) {
		return got.value, mayBeOneName(a, b)
	}
	// f(t) = 2t is f(x) = 2x, but f(t) = 2x is not.
	isTaken := slices.ContainsFunc(variables(got.value), func(name string) bool {
		return slices.Contains(theirs, name) && !slices.Contains(mine, name)
	})
	return got.value.rename(mine, theirs), !isTaken && mayBeOneName(a, b)
}

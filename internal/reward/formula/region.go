package formula

import (
	"cmp"
	"slices"
)

// A region is a set of real numbers: intervals, inequalities, and what set operations make of them.
// It is known by its ends, and by which of the ends and the stretches between them belong to it.
type region struct {
	name string // of the variable, if there is one
	ends []*node
	// holds takes a place, given as its side of each end: -1, 0 or 1.
	holds func(side func(end *node) int) bool
}

// maxEnds bounds the work of sorting them.
const maxEnds = 200

func bound(op string, end *node) *region {
	return &region{ends: []*node{end}, holds: func(side func(*node) int) bool {
		s := side(end)
		return s < 0 && (op[0] == '<' || op == "!=") || s > 0 && (op[0] == '>' || op == "!=") || s == 0 && op != "!=" && op[len(op)-1] == '='
	}}
}

// combine is nil if either region is, or if they are of different variables.
func combine(op string, a, b *region) *region {
	if a == nil || b == nil || a.name != "" && b.name != "" && a.name != b.name || len(a.ends)+len(b.ends) > maxEnds {
		return nil
	}
	return &region{cmp.Or(a.name, b.name), slices.Concat(a.ends, b.ends), func(side func(*node) int) bool {
		inA, inB := a.holds(side), b.holds(side)
		return op == "cup" && (inA || inB) || op == "cap" && inA && inB || op == "setminus" && inA && !inB
	}}
}

func constantRegion(all bool) *region {
	return &region{holds: func(func(*node) int) bool { return all }}
}

// isRegion says that a formula cannot be meant as points or tuples.
func isRegion(n *node) bool {
	return n.has(func(part *node) bool {
		return part.kind == setOp || part.kind == builder || part.kind == domain || part.kind == tuple && len(part.args) == 2 && part.text != "()" ||
			part.kind == tuple && slices.ContainsFunc(part.args, func(end *node) bool { return end.infiniteSign() != 0 }) ||
			slices.Equal(part.ops, []string{"in"}) && part.args[1].kind == tuple ||
			slices.ContainsFunc(part.ops, func(op string) bool { return op != "=" && op != "in" })
	})
}

// region is nil for a formula that is none.
func (m *matcher) region(n *node) *region {
	switch n.kind {
	case domain:
		return map[string]*region{
			"R": constantRegion(true), "R+": bound(">", zero), "R-": bound("<", zero),
			"R*": bound("!=", zero), "R0": bound(">=", zero),
		}[n.text]
	case tuple:
		if len(n.args) != 2 || !n.args[0].isScalar() || !n.args[1].isScalar() {
			return nil
		}
		if sign, ok := m.order(n.args[0], n.args[1]); !ok || sign >= 0 {
			return nil
		}
		ops := map[byte]string{'(': ">", '[': ">=", ')': "<", ']': "<="}
		return combine("cap", bound(ops[n.text[0]], n.args[0]), bound(ops[n.text[1]], n.args[1]))
	case set:
		return m.union(n.args, m.points)
	case setOp:
		return combine(n.text, m.region(n.args[0]), m.region(n.args[1]))
	case builder:
		r := m.region(n.args[2])
		if r == nil || r.name != n.args[0].text {
			return nil
		}
		return combine("cap", &region{ends: r.ends, holds: r.holds}, m.region(n.args[1]))
	case relation:
		return m.condition(n)
	case list:
		// With commas, "x > 0, x ≠ 1" are conditions that both hold, and "x < 0, x > 1" are cases.
		if n.text == "," && !slices.ContainsFunc(n.args, func(item *node) bool { return item.kind != relation }) {
			all := constantRegion(true)
			for _, item := range n.args {
				all = combine("cap", all, m.region(item))
			}
			if all == nil || !m.sameRegion(all, constantRegion(false)) {
				return all
			}
		}
		return m.union(n.args, m.region)
	}
	return nil
}

func (m *matcher) union(items []*node, read func(*node) *region) *region {
	all := constantRegion(false)
	for _, item := range items {
		all = combine("cup", all, read(item))
	}
	return all
}

func (m *matcher) points(n *node) *region {
	if !n.isScalar() {
		return nil
	}
	return m.union(expandSigns(n), func(point *node) *region { return bound("=", point) })
}

var mirrored = map[string]string{"<": ">", ">": "<", "<=": ">=", ">=": "<=", "=": "=", "!=": "!="}

// condition reads a chain such as 1 < x <= 2, in which one variable stands alone, or in |x|.
func (m *matcher) condition(n *node) *region {
	isSubject := func(side *node) bool { return isVariable(side) || side.is(call, "abs") && isVariable(side.args[0]) }
	at := slices.IndexFunc(n.args, isSubject)
	if len(n.args) == 3 && isSubject(n.args[1]) {
		at = 1
	}
	if at < 0 || len(n.args) > 3 || len(n.args) == 3 && at != 1 {
		return nil
	}
	subject := n.args[at]
	all := constantRegion(true)
	all.name = variables(subject)[0]
	for i, op := range n.ops {
		other := n.args[i+1]
		if i < at {
			op, other = mirrored[op], n.args[i]
		}
		var part *region
		switch {
		case slices.Contains(variables(other), all.name) || op == "" || op == "≈":
		case op == "in" && isVariable(subject), op == "=" && isVariable(subject) && !other.isScalar():
			part = m.region(other)
		case op == "notin" && isVariable(subject):
			part = combine("setminus", constantRegion(true), m.region(other))
		case !other.isScalar():
		case !isVariable(subject):
			part = combine("cup", combine("cap", bound(">=", zero), bound(op, other)), combine("cap", bound("<", zero), bound(mirrored[op], negated(other))))
		case op == "=":
			part = m.points(other)
		case op == "!=":
			part = combine("setminus", constantRegion(true), m.points(other))
		default:
			part = bound(op, other)
		}
		if all = combine("cap", all, part); all == nil {
			break
		}
	}
	return all
}

// sameRegion sorts the ends of both, and asks about each end and each stretch.
func (m *matcher) sameRegion(a, b *region) bool {
	if combine("cup", a, b) == nil {
		return false
	}
	var sorted []*node
	ok := true
	locate := func(end *node) (int, bool) {
		return slices.BinarySearchFunc(sorted, end, func(x, y *node) int {
			sign, known := m.order(x, y)
			ok = ok && known
			return sign
		})
	}
	ends := slices.DeleteFunc(slices.Concat(a.ends, b.ends), func(end *node) bool { return end.infiniteSign() != 0 })
	for _, end := range ends {
		if i, found := locate(end); !found {
			sorted = slices.Insert(sorted, i, end)
		}
	}
	places := map[*node]int{} // ends have the odd places
	for _, end := range ends {
		i, _ := locate(end)
		places[end] = 2*i + 1
	}
	for place := 0; ok && place <= 2*len(sorted); place++ {
		side := func(end *node) int { return cmp.Or(-end.infiniteSign(), cmp.Compare(place, places[end])) }
		ok = a.holds(side) == b.holds(side)
	}
	return ok
}

package formula

import (
	"cmp"
	"slices"
	"strings"
)

// This file compares sets of real numbers, so that "x ≤ 4" matches "(-∞, 4]".

// A region is a set of real numbers, built from intervals, inequalities and set operations.
// Membership can only change at one of its ends, so testing the ends and the gaps between them tests all of it.
// A nil *region stands for a formula that is not such a set.
type region struct {
	name     string // of the variable, if there is one
	ends     []*node
	contains func(x position) bool
}

// A position represents a real number x by comparisons: it returns -1, 0 or 1 as x is less than, equal to or greater
// than end.
type position func(end *node) int

// maxEnds limits the ends of a region, and so the work of sorting them.
const maxEnds = 200

// bound returns the region of all x for which "x op end" holds.
func bound(op string, end *node) *region {
	contains := func(x position) bool {
		side := x(end)
		switch {
		case op == "!=":
			return side != 0
		case side < 0:
			return op[0] == '<'
		case side > 0:
			return op[0] == '>'
		}
		return strings.HasSuffix(op, "=")
	}
	return &region{ends: []*node{end}, contains: contains}
}

// combine applies the set operation "cup", "cap" or "setminus".
// It returns nil if either region is nil, or if they are about different variables.
func combine(op string, a, b *region) *region {
	if a == nil || b == nil || len(a.ends)+len(b.ends) > maxEnds {
		return nil
	}
	if a.name != "" && b.name != "" && a.name != b.name {
		return nil
	}
	contains := func(x position) bool {
		switch op {
		case "cup":
			return a.contains(x) || b.contains(x)
		case "cap":
			return a.contains(x) && b.contains(x)
		}
		return a.contains(x) && !b.contains(x)
	}
	return &region{name: cmp.Or(a.name, b.name), ends: slices.Concat(a.ends, b.ends), contains: contains}
}

func allReals() *region { return &region{contains: func(position) bool { return true }} }

func emptyRegion() *region { return &region{contains: func(position) bool { return false }} }

// isRegion reports whether a formula can only mean a set of numbers. It is false for (1, 2), which may be a point.
func isRegion(n *node) bool {
	return n.has(func(part *node) bool {
		switch part.kind {
		case setOp, builder, domain:
			return true
		case tuple:
			hasSquareBracket := len(part.args) == 2 && part.text != "()"
			return hasSquareBracket || slices.ContainsFunc(part.args, isInfinite)
		}
		isInInterval := slices.Equal(part.ops, []string{"in"}) && part.args[1].kind == tuple
		isInequality := slices.ContainsFunc(part.ops, func(op string) bool { return op != "=" && op != "in" })
		return isInInterval || isInequality
	})
}

// region returns the set of real numbers that n describes, or nil.
func (c *comparer) region(n *node) *region {
	switch n.kind {
	case domain:
		return regionOfDomain(n.text)
	case tuple:
		return c.interval(n)
	case set:
		return c.union(n.args, c.points)
	case setOp:
		return combine(n.text, c.region(n.args[0]), c.region(n.args[1]))
	case builder:
		r := c.region(n.args[2])
		if r == nil || r.name != n.args[0].text {
			return nil
		}
		unnamed := &region{ends: r.ends, contains: r.contains} // The name means nothing outside the braces.
		return combine("cap", unnamed, c.region(n.args[1]))
	case relation:
		return c.condition(n)
	case list:
		return c.regionOfList(n)
	}
	return nil
}

// regionOfDomain returns nil for anything but ℝ and its marked parts, such as ℝ⁺.
func regionOfDomain(name string) *region {
	mark, isReal := strings.CutPrefix(name, "R")
	switch {
	case isReal && mark == "":
		return allReals()
	case isReal && comparisonOfMark[mark] != "":
		return bound(comparisonOfMark[mark], zero)
	}
	return nil
}

var comparisonOfBracket = map[byte]string{'(': ">", '[': ">=", ')': "<", ']': "<="}

// interval reads a pair whose first member is less than its second.
func (c *comparer) interval(pair *node) *region {
	if len(pair.args) != 2 || !areScalars(pair.args) {
		return nil
	}
	sign, ok := c.order(pair.args[0], pair.args[1])
	if !ok || sign >= 0 {
		return nil
	}
	lower := bound(comparisonOfBracket[pair.text[0]], pair.args[0])
	upper := bound(comparisonOfBracket[pair.text[1]], pair.args[1])
	return combine("cap", lower, upper)
}

// regionOfList reads "x > 0, x ≠ 1" as the intersection of its conditions. If the intersection is empty, as for "x <
// 0, x > 1", it returns their union.
func (c *comparer) regionOfList(n *node) *region {
	if n.text == "," && every(n.args, func(item *node) bool { return item.kind == relation }) {
		common := allReals()
		for _, item := range n.args {
			common = combine("cap", common, c.region(item))
		}
		if common == nil || !c.sameRegion(common, emptyRegion()) {
			return common
		}
	}
	return c.union(n.args, c.region)
}

func (c *comparer) union(items []*node, read func(*node) *region) *region {
	all := emptyRegion()
	for _, item := range items {
		all = combine("cup", all, read(item))
	}
	return all
}

// points returns the region of one value, or of the several values that a ± stands for.
func (c *comparer) points(n *node) *region {
	if !n.isScalar() {
		return nil
	}
	return c.union(expandSigns(n), func(point *node) *region { return bound("=", point) })
}

// mirrored gives the operator that says the same when the two sides are swapped.
var mirrored = map[string]string{"<": ">", ">": "<", "<=": ">=", ">=": "<=", "=": "=", "!=": "!="}

// condition reads a chain such as 1 < x <= 2, in which one variable stands alone or as |x|.
func (c *comparer) condition(n *node) *region {
	isSubject := func(side *node) bool { return isVariable(side) || side.is(call, "abs") && isVariable(side.args[0]) }
	at := slices.IndexFunc(n.args, isSubject)
	if len(n.args) == 3 && isSubject(n.args[1]) {
		at = 1
	}
	if at < 0 || len(n.args) > 3 || len(n.args) == 3 && at != 1 {
		return nil
	}
	subject := n.args[at]
	common := allReals()
	common.name = variables(subject)[0]
	for i, op := range n.ops {
		other := n.args[i+1]
		if i < at {
			op = mirrored[op]
			other = n.args[i]
		}
		if slices.Contains(variables(other), common.name) || op == "" || op == "≈" {
			return nil
		}
		common = combine("cap", common, c.constraint(subject, op, other))
		if common == nil {
			return nil
		}
	}
	return common
}

// constraint returns the region where "subject op other" holds. The subject is x or |x|.
func (c *comparer) constraint(subject *node, op string, other *node) *region {
	if !isVariable(subject) {
		if !other.isScalar() {
			return nil
		}
		fromZeroUp := combine("cap", bound(">=", zero), bound(op, other))
		belowZero := combine("cap", bound("<", zero), bound(mirrored[op], negate(other)))
		return combine("cup", fromZeroUp, belowZero)
	}
	switch {
	case op == "in", op == "=" && !other.isScalar():
		return c.region(other)
	case op == "notin":
		return combine("setminus", allReals(), c.region(other))
	case !other.isScalar():
		return nil
	case op == "=":
		return c.points(other)
	case op == "!=":
		return combine("setminus", allReals(), c.points(other))
	}
	return bound(op, other)
}

// sameRegion sorts the ends of both regions, and checks that they agree at each end and in each gap.
func (c *comparer) sameRegion(a, b *region) bool {
	if combine("cup", a, b) == nil {
		return false
	}
	var sorted []*node // the distinct finite ends
	isOrdered := true
	locate := func(end *node) (int, bool) {
		return slices.BinarySearchFunc(sorted, end, func(x, y *node) int {
			sign, known := c.order(x, y)
			isOrdered = isOrdered && known
			return sign
		})
	}
	ends := slices.DeleteFunc(slices.Concat(a.ends, b.ends), isInfinite)
	for _, end := range ends {
		i, found := locate(end)
		if !found {
			sorted = slices.Insert(sorted, i, end)
		}
	}
	// Number the positions from left to right: each end gets an odd rank, and each gap between ends an even rank.
	ranks := map[*node]int{}
	for _, end := range ends {
		i, _ := locate(end)
		ranks[end] = 2*i + 1
	}
	if !isOrdered {
		return false
	}
	for rank := range 2*len(sorted) + 1 {
		x := func(end *node) int { return cmp.Or(-end.infiniteSign(), cmp.Compare(rank, ranks[end])) }
		if a.contains(x) != b.contains(x) {
			return false
		}
	}
	return true
}

package formula

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// This file defines the syntax tree. It has no subtraction or division: a - b is a + (-1)·b, and a/b is a·b^-1.

type kind int

// The kinds up to call are scalars: they have one numeric value at each point.
const (
	number   kind = iota
	variable      // text is its name
	constant      // text is pi, e, i or infinity
	sign          // text is ± or ∓
	sum
	product
	power
	call // text is the function's name

	tuple    // a tuple or an interval; text is its two brackets
	matrix   // args are the rows, which are tuples
	ratio    // a : b : c
	set      // a set in braces; args are its members
	domain   // text is R, Z, N and so on
	setOp    // text is cup, cap or setminus
	builder  // {x ∈ ℝ | x > 0}; args are the variable, its set and the condition
	relation // ops stand between args
	function // f(x) before an equals sign; text is its name
	label    // words before an equals sign or a colon, which are the text
	quantity // PQ:QR or sin A before an equals sign; text is from quantityName
	list     // text is what joins it: or, and, a comma
)

// A node is a node of the syntax tree. It does not change once it is built, except that it caches its key.
type node struct {
	kind  kind
	text  string   // its meaning depends on the kind
	value *big.Rat // the value of a number node
	args  []*node
	ops   []string // the operators of a relation: ops[i] stands between args[i] and args[i+1]

	places    int    // how many decimals a number was written with
	spelling  string // the letters, in order, of a product that may be a word
	cachedKey string
}

var (
	zero     = integer(0)
	one      = integer(1)
	minusOne = integer(-1)
	infinity = &node{kind: constant, text: "infinity"}
	reals    = &node{kind: domain, text: "R"}
)

// The shared nodes get their keys now, so that no goroutine writes to them later.
func init() {
	for _, n := range []*node{zero, one, minusOne, infinity, reals} {
		n.key()
	}
}

func integer(n int64) *node { return &node{kind: number, value: big.NewRat(n, 1)} }

func newNode(k kind, text string, args ...*node) *node { return &node{kind: k, text: text, args: args} }

func negate(n *node) *node { return times(minusOne, n) }

func difference(a, b *node) *node { return newNode(sum, "", a, negate(b)) }

func over(a, b *node) *node { return times(a, newNode(power, "", b, minusOne)) }

// related returns the relation "a op b".
func related(a *node, op string, b *node) *node {
	return &node{kind: relation, ops: []string{op}, args: []*node{a, b}}
}

// isLetterIn reports whether name is one of the letters.
func isLetterIn(name, letters string) bool { return len(name) == 1 && strings.Contains(letters, name) }

// every reports whether all items pass the test.
func every[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// times returns a·b. It multiplies a matrix or a tuple entry by entry, and does not nest products.
func times(a, b *node) *node {
	if a.kind == matrix {
		a, b = b, a
	}
	scale := func(entry *node) *node { return times(a, entry) }
	if b.kind == matrix {
		return b.mapArgs(func(row *node) *node { return row.mapArgs(scale) })
	}
	if b.is(tuple, "()") && isVariable(a) && a.text == strings.ToUpper(a.text) { // P(1, 2) names a point.
		return b
	}
	if b.is(tuple, "()") && a.isScalar() && !hasVariable(a) {
		return b.mapArgs(scale)
	}
	factors := func(n *node) []*node {
		if n.kind == product {
			return n.args
		}
		return []*node{n}
	}
	return newNode(product, "", slices.Concat(factors(a), factors(b))...)
}

func (n *node) is(k kind, text string) bool { return n.kind == k && n.text == text }

func isSign(n *node) bool { return n.kind == sign }

func isVariable(n *node) bool { return n.kind == variable }

func isFunction(n *node) bool { return n.kind == function }

func isTuple(n *node) bool { return n.kind == tuple }

func hasVariable(n *node) bool { return n.has(isVariable) }

func isNegation(n *node) bool { return n.kind == product && n.args[0] == minusOne }

func isInfinite(n *node) bool { return n.infiniteSign() != 0 }

func areScalars(nodes []*node) bool { return every(nodes, (*node).isScalar) }

// isAngle reports whether n is π or a value in degrees.
func isAngle(n *node) bool { return n.is(constant, "pi") || n.is(call, Degree) }

func (n *node) isScalar() bool { return !n.has(func(part *node) bool { return part.kind > call }) }

// has reports whether the node or any below it passes the test.
func (n *node) has(test func(*node) bool) bool {
	return test(n) || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.has(test) })
}

// variables returns the names of the variables in nodes, sorted and without repeats.
func variables(nodes ...*node) (names []string) {
	walk(nodes, func(part *node) {
		if isVariable(part) {
			names = append(names, part.text)
		}
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// walk visits each node, and then the nodes below it.
func walk(nodes []*node, visit func(*node)) {
	for _, n := range nodes {
		visit(n)
		walk(n.args, visit)
	}
}

// mentionsAny reports whether n has a variable with one of the names.
func mentionsAny(n *node, names []string) bool {
	return n.has(func(part *node) bool { return isVariable(part) && slices.Contains(names, part.text) })
}

// withoutNames removes the unwanted ones from names, in place.
func withoutNames(names, unwanted []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(unwanted, name) })
}

// mapArgs returns a copy of n with f applied to each argument.
func (n *node) mapArgs(f func(*node) *node) *node {
	if len(n.args) == 0 {
		return n
	}
	changed := &node{kind: n.kind, text: n.text, ops: n.ops, spelling: n.spelling}
	for _, arg := range n.args {
		changed.args = append(changed.args, f(arg))
	}
	return changed
}

// replace returns a copy of the tree in which each node is replaced with f's result. If f returns nil, the node is
// kept and its arguments are visited.
func (n *node) replace(f func(*node) *node) *node {
	if other := f(n); other != nil {
		return other
	}
	return n.mapArgs(func(arg *node) *node { return arg.replace(f) })
}

// rename gives each variable in from the name at the same position in to.
func (n *node) rename(from, to []string) *node {
	return n.replace(func(part *node) *node {
		if i := slices.Index(from, part.text); part.kind == variable && i >= 0 {
			return newNode(variable, to[i])
		}
		return nil
	})
}

// substitute replaces each variable that has an entry in values with that entry.
func (n *node) substitute(values map[string]*node) *node {
	return n.replace(func(part *node) *node {
		if isVariable(part) {
			return values[part.text]
		}
		return nil
	})
}

// key returns a text that is equal for nodes that are written alike, apart from the order of terms and factors.
func (n *node) key() string {
	if n.cachedKey != "" {
		return n.cachedKey
	}
	if n.kind == number {
		n.cachedKey = "#" + n.value.Num().Text(16) + "/" + n.value.Denom().Text(16)
		return n.cachedKey
	}
	parts := make([]string, len(n.args))
	for i, arg := range n.args {
		parts[i] = arg.key()
	}
	if n.kind == sum || n.kind == product {
		slices.Sort(parts)
	}
	head := strconv.Itoa(int(n.kind)) + strconv.Quote(n.text) + strings.Join(n.ops, " ")
	n.cachedKey = head + "(" + strings.Join(parts, ",") + ")"
	return n.cachedKey
}

// infiniteSign is 1 for infinity, -1 for minus infinity, and else 0.
func (n *node) infiniteSign() int {
	switch {
	case n.is(constant, "infinity"):
		return 1
	case n.kind == product && len(n.args) == 2 && n.args[0] == minusOne:
		return -n.args[1].infiniteSign()
	}
	return 0
}

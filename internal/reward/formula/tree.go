package formula

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
)

type kind int

// The kinds up to call are scalars.
const (
	number   kind = iota
	variable      // text is its name
	constant      // text is pi, e, i or infinity
	sign          // of ± or ∓, which is the text
	sum
	product
	power
	call // text is the function's name

	tuple    // or an interval; text is its two brackets
	matrix   // of rows, which are tuples
	ratio    // a : b : c
	set      // in braces
	domain   // text is R, Z, N and so on
	setOp    // text is cup, cap or setminus
	builder  // the variable, the set that it is in, and a condition
	relation // ops stand between args
	function // f(x) before an equals sign; text is its name
	label    // words before an equals sign or a colon, which are the text
	quantity // PQ:QR or sin A before an equals sign; text tells one from another
	list     // text is what joins it: or, and, a comma
)

// A node is never changed once it is made.
type node struct {
	kind  kind
	text  string
	value *big.Rat
	args  []*node
	ops   []string

	places    int    // after the point, as a number was written
	spelling  string // of an item that is nothing but letters, which may be a word
	cachedKey string
}

var (
	zero, one, minusOne = integer(0), integer(1), integer(-1)
	infinity            = &node{kind: constant, text: "infinity"}
	reals               = &node{kind: domain, text: "R"}
)

// The shared nodes get their keys now, so that no goroutine writes to them later.
func init() {
	for _, n := range []*node{zero, one, minusOne, infinity, reals} {
		n.key()
	}
}

func integer(n int64) *node                           { return &node{kind: number, value: big.NewRat(n, 1)} }
func branch(k kind, text string, args ...*node) *node { return &node{kind: k, text: text, args: args} }
func negated(n *node) *node                           { return times(minusOne, n) }
func difference(a, b *node) *node                     { return branch(sum, "", a, negated(b)) }
func over(a, b *node) *node                           { return times(a, branch(power, "", b, minusOne)) }

func related(a *node, op string, b *node) *node {
	return &node{kind: relation, ops: []string{op}, args: []*node{a, b}}
}

// isOneOf reports whether name is one of the letters.
func isOneOf(name, letters string) bool { return len(name) == 1 && strings.Contains(letters, name) }

func every[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// times carries a factor into a matrix or a tuple, and keeps products flat.
func times(a, b *node) *node {
	if a.kind == matrix {
		a, b = b, a
	}
	if b.kind == matrix {
		return b.mapArgs(func(row *node) *node { return row.mapArgs(func(cell *node) *node { return times(a, cell) }) })
	}
	if b.is(tuple, "()") && isVariable(a) && a.text == strings.ToUpper(a.text) { // the point P(1, 2)
		return b
	} else if b.is(tuple, "()") && a.isScalar() && !a.has(isVariable) {
		return b.mapArgs(func(item *node) *node { return times(a, item) })
	}
	factors := func(n *node) []*node {
		if n.kind == product {
			return n.args
		}
		return []*node{n}
	}
	return branch(product, "", slices.Concat(factors(a), factors(b))...)
}

func (n *node) is(k kind, text string) bool { return n.kind == k && n.text == text }
func isSign(n *node) bool                   { return n.kind == sign }
func isVariable(n *node) bool               { return n.kind == variable }

func (n *node) isScalar() bool { return !n.has(func(part *node) bool { return part.kind > call }) }

// has reports whether the node or any below it passes the test.
func (n *node) has(test func(*node) bool) bool {
	return test(n) || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.has(test) })
}

// variables lists the names in nodes, in order.
func variables(nodes ...*node) (names []string) {
	for _, n := range nodes {
		n.has(func(part *node) bool {
			if part.kind == variable {
				names = append(names, part.text)
			}
			return false
		})
	}
	slices.Sort(names)
	return slices.Compact(names)
}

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

// replace puts what f gives in place of each node for which that is not nil.
func (n *node) replace(f func(*node) *node) *node {
	if other := f(n); other != nil {
		return other
	}
	return n.mapArgs(func(arg *node) *node { return arg.replace(f) })
}

func (n *node) rename(from, to []string) *node {
	return n.replace(func(part *node) *node {
		if i := slices.Index(from, part.text); part.kind == variable && i >= 0 {
			return branch(variable, to[i])
		}
		return nil
	})
}

// substitute puts values in place of the variables that they are for.
func (n *node) substitute(values map[string]*node) *node {
	return n.replace(func(part *node) *node {
		if isVariable(part) {
			return values[part.text]
		}
		return nil
	})
}

// key is equal for nodes that are written alike, but for the order of terms and factors.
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
	n.cachedKey = strconv.Itoa(int(n.kind)) + strconv.Quote(n.text) + strings.Join(n.ops, " ") + "(" + strings.Join(parts, ",") + ")"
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

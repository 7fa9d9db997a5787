package formula

import (
	"hash/fnv"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
)

// A matcher holds what one comparison of two answers shares.
type matcher struct {
	seed uint64 // from both answers, so that neither can be built to fit the points
	work int

	question Question
}

func newMatcher(text string, question Question) *matcher {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return &matcher{seed: hash.Sum64(), question: question}
}

// subtract computes a - b at a point. It is not ok if either has no value there, or if the work is too great.
func (m *matcher) subtract(a, b *node, at point) (gap value, leftReals, ok bool) {
	defer func() {
		if thrown := recover(); thrown != nil && thrown != (undecided{}) {
			panic(thrown)
		}
	}()
	for span := firstSpan; span <= maxSpan; {
		c := &calculator{span: span, work: &m.work}
		gap = c.sub(c.evaluate(a, at), c.evaluate(b, at))
		if c.seen <= span {
			return gap, c.leftReals, true
		}
		span = max(c.seen, span+span/2)
	}
	return gap, false, false
}

// counted lists the variables that stand for whole numbers: those in factorials and the like, and
// with floors or powers of a negative number, those that have the usual names.
func counted(nodes ...*node) (names []string) {
	for _, n := range nodes {
		n.has(func(part *node) bool {
			switch {
			case isSeries(part):
				names = append(names, variables(part.args[1:3]...)...)
			case part.kind == call && slices.Contains([]string{"factorial", "double factorial", "binom", "gcd", "lcm"}, part.text):
				names = append(names, variables(part)...)
			case part.kind == power && part.args[0].kind == product && part.args[0].args[0] == minusOne:
				names = append(names, variables(part.args[1])...)
			case part.is(call, "floor") || part.is(call, "ceil"):
				names = append(names, slices.DeleteFunc(variables(part), func(name string) bool { return !strings.ContainsAny(name[:1], "kmnpqN") })...)
			}
			return false
		})
	}
	return names
}

// scales are the sizes of the real points: below 1 for arcsin and the like, and far out for |x - 50|.
// Each is used with both signs.
var scales = []int64{1, 1, 4, 30, 5000}

// steep lists the variables in exponents. Far out, they would give values of thousands of digits.
func steep(nodes ...*node) (names []string) {
	for _, n := range nodes {
		n.has(func(part *node) bool {
			if part.kind == power {
				names = append(names, variables(part.args[1])...)
			} else if part.kind == call && slices.Contains([]string{"exp", "sinh", "cosh", "tanh"}, part.text) {
				names = append(names, variables(part)...)
			}
			return false
		})
	}
	return names
}

const steepestScale = 8

// pointAt is the i-th point. Counted variables go through every small number, for patterns such as n mod 6.
func (m *matcher) pointAt(i int, names, counts, steeps []string) point {
	at, random := point{values: map[string]*big.Rat{}}, rand.New(rand.NewPCG(m.seed, uint64(i)))
	for j, name := range names {
		switch {
		case slices.Contains(counts, name) && j == 0 && i < 16:
			at.values[name] = big.NewRat(int64(i+1), 1)
		case slices.Contains(counts, name):
			at.values[name] = big.NewRat(1+random.Int64N(int64(4+2*i)), 1)
		default:
			const denominator = 1021
			scale := scales[i%len(scales)]
			if slices.Contains(steeps, name) {
				scale = min(scale, steepestScale)
			}
			x := big.NewRat(scale*(denominator/4+random.Int64N(denominator*3/4)), denominator)
			if i >= len(scales) && (j == 0 || random.IntN(2) == 0) {
				x.Neg(x)
			}
			at.values[name] = x
		}
	}
	return at
}

// probe says whether a and b agree everywhere that it looks, and whether it could tell.
// A difference counts only where both stayed among the reals, so √x√y is √(xy).
func (m *matcher) probe(a, b *node, decimalLog bool) (equal, known bool) {
	names, counts, steeps := variables(a, b), counted(a, b), steep(a, b)
	points, needed := 2*len(scales), 3
	if len(names) == 0 {
		points, needed = 1, 1
	} else if len(counts) > 0 {
		points, needed = 30, 8
	}
	for i := range points {
		at := m.pointAt(i, names, counts, steeps)
		at.decimalLog = decimalLog
		switch gap, leftReals, ok := m.subtract(a, b, at); {
		case m.work > maxWork:
			return false, false
		case ok && gap.isZero():
			needed--
		case ok && (!leftReals || len(names) == 0):
			return false, true
		}
	}
	return needed <= 0, needed <= 0
}

// identical compares two scalars as they stand.
func (m *matcher) identical(a, b *node) bool {
	if m.work += len(a.key()) + 100; m.work > maxWork {
		return false
	} else if a.key() == b.key() {
		return true
	} else if a.infiniteSign() != 0 || b.infiniteSign() != 0 {
		return a.infiniteSign() == b.infiniteSign()
	}
	equal, known := m.probe(a, b, false)
	if isLog := func(n *node) bool { return n.is(call, "log") }; !equal && (a.has(isLog) || b.has(isLog)) {
		equal, known = m.probe(a, b, true)
	}
	if known || a.kind != b.kind || a.text != b.text || len(a.args) == 0 {
		return equal
	}
	// Too large to compute, so they are compared part by part: 2^{10^{10}} is 2^{10000000000}.
	if a.kind == sum || a.kind == product {
		return unordered(a.args, b.args, m.identical)
	}
	return slices.EqualFunc(a.args, b.args, m.identical)
}

// same also lets a percentage or an angle in degrees match its bare figure.
func (m *matcher) same(a, b *node) bool {
	if m.identical(a, b) {
		return true
	}
	for _, unit := range []string{Percent, Degree} {
		bareA, bareB := without(a, unit), without(b, unit)
		if (bareA.key() == a.key()) != (bareB.key() == b.key()) && m.identical(bareA, bareB) {
			return true
		}
	}
	return false
}

// without takes a unit off, except inside a function.
func without(n *node, unit string) *node {
	return n.replace(func(part *node) *node {
		switch {
		case part.is(call, unit):
			return part.args[0]
		case part.kind == call:
			return part
		}
		return nil
	})
}

// order is the sign of a - b. With variables it must be the same at each of a few positive points.
func (m *matcher) order(a, b *node) (sign int, ok bool) {
	if signA, signB := a.infiniteSign(), b.infiniteSign(); signA != 0 || signB != 0 {
		return min(1, max(-1, signA-signB)), true
	}
	names := variables(a, b)
	for i := range min(1+2*len(names), 3) {
		gap, _, found := m.subtract(a, b, m.pointAt(i+2, names, names, nil))
		if !found || !gap.isReal() || i > 0 && gap.sign() != sign {
			return 0, false
		}
		sign = gap.sign()
	}
	return sign, sign != 0 || m.identical(a, b)
}

// unordered pairs each of a with one of b.
func unordered[T any](a, b []T, equal func(T, T) bool) bool {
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

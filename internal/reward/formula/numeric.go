package formula

import (
	"cmp"
	"hash/fnv"
	"math/big"
	"math/rand/v2"
	"slices"
)

// This file compares two scalars by evaluating their difference at several points.

// A comparer compares the syntax trees of two answers for one call of [Equal], and limits the work spent on them.
type comparer struct {
	// seed picks the points at which both answers are evaluated. It is a hash of both answers, so a verdict is
	// repeatable, and yet no answer can be built to fit the points.
	seed     uint64
	work     int // counts up to maxWork
	question Question
}

func newComparer(text string, question Question) *comparer {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return &comparer{seed: hash.Sum64(), question: question}
}

// subtract computes a - b at a point, with more precision as long as larger numbers turn up.
// It fails if either has no value there, or if the work is too great.
func (c *comparer) subtract(a, b *node, at point) (gap value, becameComplex, ok bool) {
	defer func() {
		if isUncomputable(recover()) {
			ok = false
		}
	}()
	rangeBits := firstRangeBits
	for rangeBits <= maxRangeBits {
		calc := &calculator{rangeBits: rangeBits, work: &c.work}
		gap = calc.sub(calc.evaluate(a, at), calc.evaluate(b, at))
		if calc.seenBits <= rangeBits {
			return gap, calc.becameComplex, true
		}
		rangeBits = max(calc.seenBits, rangeBits+rangeBits/2)
	}
	return gap, false, false
}

var (
	integerFunctions     = []string{"factorial", "double factorial", "binom", "gcd", "lcm"}
	exponentialFunctions = []string{"exp", "sinh", "cosh", "tanh"}
)

// integerVariables lists the variables that must be given integer values: those in the bounds of a sum,
// in factorials and the like, in the exponent of a negative number, and the usual letters inside a floor.
func integerVariables(nodes ...*node) (names []string) {
	walk(nodes, func(part *node) {
		switch {
		case isSeries(part):
			names = append(names, variables(part.args[1:3]...)...)
		case part.kind == call && slices.Contains(integerFunctions, part.text):
			names = append(names, variables(part)...)
		case part.kind == power && isNegation(part.args[0]):
			names = append(names, variables(part.args[1])...)
		case part.is(call, "floor") || part.is(call, "ceil"):
			for _, name := range variables(part) {
				if isLetterIn(name[:1], "kmnpqN") {
					names = append(names, name)
				}
			}
		}
	})
	return names
}

// scales are the sizes of the values that a real variable gets, each with both signs.
// Values below 1 suit arcsin and the like, and large values distinguish |x - 50| from 50 - x.
var scales = []int64{1, 1, 4, 30, 5000}

// exponentVariables lists the variables in exponents. Large values would give results of thousands of digits.
func exponentVariables(nodes ...*node) (names []string) {
	walk(nodes, func(part *node) {
		switch {
		case part.kind == power:
			names = append(names, variables(part.args[1])...)
		case part.kind == call && slices.Contains(exponentialFunctions, part.text):
			names = append(names, variables(part)...)
		}
	})
	return names
}

// maxExponentScale is the largest scale for a variable in an exponent.
const maxExponentScale = 8

// pointAt returns the i-th point for the named variables. Integers and inExponents are subsets of names.
func (c *comparer) pointAt(i int, names, integers, inExponents []string) point {
	const (
		// The first variable, if it is an integer, takes each value up to this, to expose patterns such as n mod 6.
		consecutive = 16
		denominator = 1021 // a prime, so that a value is hardly ever an integer
	)
	at := point{values: map[string]*big.Rat{}}
	random := rand.New(rand.NewPCG(c.seed, uint64(i)))
	for j, name := range names {
		switch {
		case slices.Contains(integers, name) && j == 0 && i < consecutive:
			at.values[name] = big.NewRat(int64(i+1), 1)
		case slices.Contains(integers, name):
			at.values[name] = big.NewRat(1+random.Int64N(int64(4+2*i)), 1)
		default:
			scale := scales[i%len(scales)]
			if slices.Contains(inExponents, name) {
				scale = min(scale, maxExponentScale)
			}
			// x lies between scale/4 and scale. From the second round through the scales on, it may be negated.
			x := big.NewRat(scale*(denominator/4+random.Int64N(denominator*3/4)), denominator)
			if i >= len(scales) && (j == 0 || random.IntN(2) == 0) {
				x.Neg(x)
			}
			at.values[name] = x
		}
	}
	return at
}

// probe reports whether a and b are equal at every point that it tries. known is false if too few points could be
// evaluated to decide.
// A difference counts only at a point where both stayed real, so √x·√y equals √(xy).
func (c *comparer) probe(a, b *node, decimalLog bool) (equal, known bool) {
	names := variables(a, b)
	integers := integerVariables(a, b)
	inExponents := exponentVariables(a, b)
	points, needed := pointsToTry(names, integers)
	agreed := 0
	for i := range points {
		at := c.pointAt(i, names, integers, inExponents)
		at.decimalLog = decimalLog
		gap, becameComplex, ok := c.subtract(a, b, at)
		switch {
		case c.work > maxWork:
			return false, false
		case ok && gap.isZero():
			agreed++
		case ok && (!becameComplex || len(names) == 0):
			return false, true
		}
	}
	return agreed >= needed, agreed >= needed
}

// pointsToTry returns how many points probe tries, and at how many of them both answers must have a value.
// Integer variables need more points, since different formulas often agree on a few integers.
func pointsToTry(names, integers []string) (points, needed int) {
	switch {
	case len(names) == 0:
		return 1, 1
	case len(integers) > 0:
		return 30, 8
	}
	return 2 * len(scales), 3
}

// The values of probe's argument decimalLog.
const (
	naturalLog = false
	commonLog  = true
)

// identical reports whether two scalars have the same value. A log without a base may be natural or decimal.
func (c *comparer) identical(a, b *node) bool {
	c.work += len(a.key()) + workPerOperation
	switch {
	case c.work > maxWork:
		return false
	case a.key() == b.key():
		return true
	case isInfinite(a) || isInfinite(b):
		return a.infiniteSign() == b.infiniteSign()
	}
	equal, known := c.probe(a, b, naturalLog)
	isLog := func(n *node) bool { return n.is(call, "log") }
	if !equal && (a.has(isLog) || b.has(isLog)) {
		equal, known = c.probe(a, b, commonLog)
	}
	if known || a.kind != b.kind || a.text != b.text || len(a.args) == 0 {
		return equal
	}
	// They are too large to compute, so they are compared part by part: 2^{10^{10}} is 2^{10000000000}.
	if a.kind == sum || a.kind == product {
		return equalInAnyOrder(a.args, b.args, c.identical)
	}
	return slices.EqualFunc(a.args, b.args, c.identical)
}

// same is like identical, but also lets 35% match 35, and 30° match 30.
func (c *comparer) same(a, b *node) bool { return matchesWithOrWithoutSign(a, b, c.identical) }

// matchesWithOrWithoutSign tries match on a and b. If only one of them has a percent or degree sign, it tries again
// without the sign.
func matchesWithOrWithoutSign(a, b *node, match func(a, b *node) bool) bool {
	if match(a, b) {
		return true
	}
	for _, unit := range []string{Percent, Degree} {
		bareA := withoutUnitSign(a, unit)
		bareB := withoutUnitSign(b, unit)
		onlyOneHasIt := (bareA.key() == a.key()) != (bareB.key() == b.key())
		if onlyOneHasIt && match(bareA, bareB) {
			return true
		}
	}
	return false
}

// withoutUnitSign removes a percent or degree sign, except inside a function such as sin 30°.
func withoutUnitSign(n *node, unit string) *node {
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

// order returns the sign of a - b. With variables, it fails unless the sign is the same at three positive points.
func (c *comparer) order(a, b *node) (sign int, ok bool) {
	if isInfinite(a) || isInfinite(b) {
		return cmp.Compare(a.infiniteSign(), b.infiniteSign()), true
	}
	names := variables(a, b)
	points := 3
	if len(names) == 0 {
		points = 1
	}
	const firstPoint = 2 // The first variable is then 3, 4 and 5. At 1 and 2, different formulas often tie.
	for i := range points {
		gap, _, found := c.subtract(a, b, c.pointAt(firstPoint+i, names, names, nil))
		if !found || !gap.isReal() || i > 0 && gap.sign() != sign {
			return 0, false
		}
		sign = gap.sign()
	}
	return sign, sign != 0 || c.identical(a, b)
}

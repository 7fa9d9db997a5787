package formula

import (
	"math"
	"math/big"
)

// This file is the arithmetic: exact on rationals, and on complex numbers of high precision otherwise.
// An operation that has no result, or that would take too long, panics with [uncomputable].

// A value is an exact rational where possible, and otherwise a complex number of high precision.
type value struct {
	exact  *big.Rat   // nil for an inexact value
	re, im *big.Float // nil for an exact value
}

const (
	// MaxBits limits the numerator and denominator of an exact value. It is enough for 10000!.
	MaxBits = 1 << 17
	// maxRangeBits limits the size, in bits, of a number that takes part in an inexact calculation.
	maxRangeBits = 1 << 12
	// firstRangeBits is the rangeBits of the first evaluation. If larger numbers occur, it is repeated at a higher
	// precision.
	firstRangeBits = 32
	// maxWork limits the work of one comparison, in units of about a nanosecond.
	// It is a count and not a time, so that a verdict does not depend on the machine.
	maxWork = 3e8
	// workPerOperation is what an operation costs apart from the size of its operands.
	workPerOperation = 100
)

// A calculator evaluates formulas at one precision.
//
// The precision follows from rangeBits, the number of bits by which the values may lie above or below 1.
// The precision is 4·rangeBits plus a margin. Half of the bits absorb cancellation and half absorb rounding error, so
// that 2^2000 + √2 differs from 2^2000, and e^-1000 from 0.
type calculator struct {
	rangeBits     int
	seenBits      int        // the widest range so far; beyond rangeBits, the result cannot be trusted
	work          *int       // shared by all calculators of one comparison
	becameComplex bool       // some function of a real argument gave a complex result
	pi            *big.Float // computed at its first use
}

// precision returns the bits in the mantissa of an inexact value.
func (c *calculator) precision() uint { return uint(192 + 4*c.rangeBits) }

// noiseBits returns how far below a value, in bits, a difference is only rounding error.
func (c *calculator) noiseBits() int { return 128 + 2*c.rangeBits }

// charge counts the work of multiplying two numbers of these sizes, word by word.
func (c *calculator) charge(bitsA, bitsB int) {
	const wordBits = 64
	*c.work += workPerOperation + bitsA/wordBits*(bitsB/wordBits)
	if *c.work > maxWork {
		panic(uncomputable{})
	}
}

// size returns the bits of r's numerator or denominator, whichever is longer.
func size(r *big.Rat) int { return max(r.Num().BitLen(), r.Denom().BitLen()) }

// rational returns r as a value, unless it is too large.
func (c *calculator) rational(r *big.Rat) value {
	if size(r) > MaxBits {
		panic(uncomputable{})
	}
	return value{exact: r}
}

func whole(n int64) value { return value{exact: big.NewRat(n, 1)} }

// float returns a new zero at the calculator's precision.
func (c *calculator) float() *big.Float { return new(big.Float).SetPrec(c.precision()) }

// inexact returns v as a complex number.
func (c *calculator) inexact(v value) value {
	if v.exact == nil {
		return v
	}
	c.seenBits = max(c.seenBits, size(v.exact))
	c.charge(size(v.exact), int(c.precision()))
	return value{re: c.float().SetRat(v.exact), im: c.float()}
}

// exponentOf returns the binary exponent of x, or math.MinInt32 if x is zero.
func exponentOf(x *big.Float) int {
	if x.Sign() == 0 {
		return math.MinInt32
	}
	return x.MantExp(nil)
}

// magnitude returns the binary exponent of the larger part of an inexact value.
func (v value) magnitude() int { return max(exponentOf(v.re), exponentOf(v.im)) }

// dropNoise sets a part of v to zero if it is only rounding error beside a number of the given magnitude.
func (c *calculator) dropNoise(v value, magnitude int) value {
	for _, part := range []*big.Float{v.re, v.im} {
		exponent := exponentOf(part)
		if exponent < magnitude-c.noiseBits() {
			part.SetInt64(0)
		}
		if part.Sign() == 0 {
			continue
		}
		c.seenBits = max(c.seenBits, exponent, -exponent)
		if c.seenBits > maxRangeBits {
			panic(uncomputable{})
		}
	}
	return v
}

func (v value) isZero() bool {
	if v.exact != nil {
		return v.exact.Sign() == 0
	}
	return v.re.Sign() == 0 && v.im.Sign() == 0
}

func (v value) isReal() bool { return v.exact != nil || v.im.Sign() == 0 }

// sign returns -1, 0 or 1. It panics with [uncomputable] if v is not real.
func (v value) sign() int {
	switch {
	case v.exact != nil:
		return v.exact.Sign()
	case !v.isReal():
		panic(uncomputable{})
	}
	return v.re.Sign()
}

func (c *calculator) add(a, b value) value {
	if a.exact != nil && b.exact != nil {
		c.charge(size(a.exact)+size(b.exact), reductionBits(a.exact, b.exact))
		return c.rational(new(big.Rat).Add(a.exact, b.exact))
	}
	a = c.inexact(a)
	b = c.inexact(b)
	return c.dropNoise(complexAdd(a, b), max(a.magnitude(), b.magnitude()))
}

// reductionBits estimates, for charge, the cost of bringing a sum or product of a and b to lowest terms.
func reductionBits(a, b *big.Rat) int { return 4 * (a.Denom().BitLen() + b.Denom().BitLen()) }

func (c *calculator) sub(a, b value) value { return c.add(a, c.mul(whole(-1), b)) }

func (c *calculator) mul(a, b value) value {
	if a.exact != nil && b.exact != nil {
		smaller := min(size(a.exact), size(b.exact))
		c.charge(size(a.exact)+size(b.exact), smaller+reductionBits(a.exact, b.exact))
		return c.rational(new(big.Rat).Mul(a.exact, b.exact))
	}
	v := c.complexMul(c.inexact(a), c.inexact(b))
	return c.dropNoise(v, v.magnitude())
}

func (c *calculator) inverse(a value) value {
	switch {
	case a.isZero():
		panic(uncomputable{})
	case a.exact != nil:
		return value{exact: new(big.Rat).Inv(a.exact)}
	}
	v := c.complexInverse(a)
	return c.dropNoise(v, v.magnitude())
}

func (c *calculator) div(a, b value) value { return c.mul(a, c.inverse(b)) }

// floor rounds down. A value that falls short of an integer only by rounding error counts as that integer.
func (c *calculator) floor(v value) value {
	if !v.isReal() {
		panic(uncomputable{})
	}
	if v.exact != nil {
		c.charge(size(v.exact), size(v.exact))
		return value{exact: new(big.Rat).SetInt(new(big.Int).Div(v.exact.Num(), v.exact.Denom()))}
	}
	exact, _ := v.re.Rat(nil)
	below := c.floor(value{exact: exact})
	above := c.add(below, whole(1))
	if c.sub(v, above).isZero() {
		return above
	}
	return below
}

// asInteger returns nil unless v is an integer, up to rounding error.
func (c *calculator) asInteger(v value) *big.Int {
	if v.exact == nil && v.isReal() {
		below := c.floor(v)
		if c.sub(v, below).isZero() {
			v = below
		}
	}
	if v.exact == nil || !v.exact.IsInt() {
		return nil
	}
	return v.exact.Num()
}

// integerPower returns base^n by repeated squaring. 0^0 has no value.
func (c *calculator) integerPower(base value, n *big.Int) value {
	switch {
	case n.Sign() < 0:
		return c.integerPower(c.inverse(base), new(big.Int).Neg(n))
	case base.isZero() && n.Sign() == 0, n.BitLen() > maxRangeBits:
		panic(uncomputable{})
	}
	result := whole(1)
	for bit := n.BitLen() - 1; bit >= 0; bit-- {
		result = c.mul(result, result)
		if n.Bit(bit) == 1 {
			result = c.mul(result, base)
		}
	}
	return result
}

// power returns the principal value of base^exponent, except that an odd root of a negative number is real.
func (c *calculator) power(base, exponent value) value {
	if n := c.asInteger(exponent); n != nil {
		return c.integerPower(base, n)
	}
	if base.isZero() && exponent.sign() > 0 {
		return base
	}
	if fraction := exponent.exact; fraction != nil && base.isReal() {
		isOddRoot := fraction.Denom().Bit(0) == 1
		isSquareRoot := fraction.Denom().Cmp(big.NewInt(2)) == 0
		switch {
		case base.sign() < 0 && isOddRoot:
			sign := c.integerPower(whole(-1), fraction.Num())
			return c.mul(sign, c.power(c.mul(whole(-1), base), exponent))
		case base.sign() > 0 && isSquareRoot:
			c.charge(8*int(c.precision()), int(c.precision()))
			root := value{re: c.float().Sqrt(c.inexact(base).re), im: c.float()}
			return c.integerPower(root, fraction.Num())
		}
	}
	return c.exp(c.mul(exponent, c.log(base)))
}

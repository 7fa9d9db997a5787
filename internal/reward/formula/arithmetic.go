package formula

import (
	"math"
	"math/big"
	"math/cmplx"
)

// A value is an exact rational if it can be, and else a complex number of many digits.
type value struct {
	exact  *big.Rat
	re, im *big.Float
}

const (
	// MaxBits bounds the numerator and denominator of an exact value: 10000! fits.
	MaxBits = 1 << 17
	// maxSpan bounds the sizes, in bits, that may be mixed with inexact values.
	maxSpan   = 1 << 12
	firstSpan = 32
	// maxWork bounds one comparison. Its unit is about a nanosecond.
	maxWork = 3e8
)

// A calculator works to a precision that follows from span, the number of bits by which the values
// in a calculation lie above or below 1. With twice that to lose in cancellation and twice that to
// spare, 2^2000 + √2 differs from 2^2000, and e^-1000 from 0.
type calculator struct {
	span, seen int // what the precision allows for, and what has come up
	work       *int
	leftReals  bool // a function gave a complex result
	pi         *big.Float
}

func (c *calculator) precision() uint { return uint(192 + 4*c.span) }

// noise is how many bits below a value a difference means nothing.
func (c *calculator) noise() int { return 128 + 2*c.span }

func (c *calculator) charge(bitsA, bitsB int) {
	if *c.work += 100 + bitsA/64*(bitsB/64); *c.work > maxWork {
		panic(undecided{})
	}
}

func size(r *big.Rat) int { return max(r.Num().BitLen(), r.Denom().BitLen()) }

func (c *calculator) rational(r *big.Rat) value {
	if size(r) > MaxBits {
		panic(undecided{})
	}
	return value{exact: r}
}

func whole(n int64) value { return value{exact: big.NewRat(n, 1)} }

func (c *calculator) float() *big.Float { return new(big.Float).SetPrec(c.precision()) }

func (c *calculator) inexact(v value) value {
	if v.exact == nil {
		return v
	}
	c.seen = max(c.seen, size(v.exact))
	c.charge(size(v.exact), int(c.precision()))
	return value{re: c.float().SetRat(v.exact), im: c.float()}
}

func exponentOf(x *big.Float) int {
	if x.Sign() == 0 {
		return math.MinInt32
	}
	return x.MantExp(nil)
}

func (v value) magnitude() int { return max(exponentOf(v.re), exponentOf(v.im)) }

// settle drops a part that is only rounding beside a number of the given magnitude.
func (c *calculator) settle(v value, magnitude int) value {
	for _, part := range []*big.Float{v.re, v.im} {
		if exponent := exponentOf(part); exponent < magnitude-c.noise() {
			part.SetInt64(0)
		} else if part.Sign() != 0 {
			if c.seen = max(c.seen, exponent, -exponent); c.seen > maxSpan {
				panic(undecided{})
			}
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

// sign is for real values.
func (v value) sign() int {
	switch {
	case v.exact != nil:
		return v.exact.Sign()
	case !v.isReal():
		panic(undecided{})
	}
	return v.re.Sign()
}

// The raw operations keep the precision of their first operand, and settle nothing.

func like(x *big.Float) *big.Float { return new(big.Float).SetPrec(x.Prec()) }

func rawAdd(a, b value) value {
	return value{re: like(a.re).Add(a.re, b.re), im: like(a.re).Add(a.im, b.im)}
}

func rawScale(a value, by *big.Float) value {
	return value{re: like(a.re).Mul(a.re, by), im: like(a.re).Mul(a.im, by)}
}

func (c *calculator) rawMul(a, b value) value {
	c.charge(4*int(a.re.Prec()), int(a.re.Prec()))
	turned := value{re: like(a.re).Neg(a.im), im: a.re}
	return rawAdd(rawScale(a, b.re), rawScale(turned, b.im))
}

func (c *calculator) rawInverse(a value) value {
	conjugate := value{re: a.re, im: like(a.re).Neg(a.im)}
	square := c.rawMul(a, conjugate).re
	if square.Sign() == 0 {
		panic(undecided{})
	}
	return rawScale(conjugate, square.Quo(big.NewFloat(1), square))
}

func (c *calculator) add(a, b value) value {
	if a.exact != nil && b.exact != nil {
		c.charge(size(a.exact)+size(b.exact), 4*(a.exact.Denom().BitLen()+b.exact.Denom().BitLen()))
		return c.rational(new(big.Rat).Add(a.exact, b.exact))
	}
	a, b = c.inexact(a), c.inexact(b)
	return c.settle(rawAdd(a, b), max(a.magnitude(), b.magnitude()))
}

func (c *calculator) sub(a, b value) value { return c.add(a, c.mul(whole(-1), b)) }

func (c *calculator) mul(a, b value) value {
	if a.exact != nil && b.exact != nil {
		c.charge(size(a.exact)+size(b.exact), min(size(a.exact), size(b.exact))+4*(a.exact.Denom().BitLen()+b.exact.Denom().BitLen()))
		return c.rational(new(big.Rat).Mul(a.exact, b.exact))
	}
	v := c.rawMul(c.inexact(a), c.inexact(b))
	return c.settle(v, v.magnitude())
}

func (c *calculator) inverse(a value) value {
	switch {
	case a.isZero():
		panic(undecided{})
	case a.exact != nil:
		return value{exact: new(big.Rat).Inv(a.exact)}
	}
	v := c.rawInverse(a)
	return c.settle(v, v.magnitude())
}

func (c *calculator) div(a, b value) value { return c.mul(a, c.inverse(b)) }

// floor takes a value that is whole but for rounding as whole.
func (c *calculator) floor(v value) value {
	if v.sign(); v.exact != nil {
		c.charge(size(v.exact), size(v.exact))
		return value{exact: new(big.Rat).SetInt(new(big.Int).Div(v.exact.Num(), v.exact.Denom()))}
	}
	exact, _ := v.re.Rat(nil)
	below := c.floor(value{exact: exact})
	if above := c.add(below, whole(1)); c.sub(v, above).isZero() {
		return above
	}
	return below
}

// asInteger is nil unless the value is whole.
func (c *calculator) asInteger(v value) *big.Int {
	if v.exact == nil && v.isReal() {
		if below := c.floor(v); c.sub(v, below).isZero() {
			v = below
		}
	}
	if v.exact == nil || !v.exact.IsInt() {
		return nil
	}
	return v.exact.Num()
}

func (c *calculator) wholePower(base value, n *big.Int) value {
	switch {
	case n.Sign() < 0:
		return c.wholePower(c.inverse(base), new(big.Int).Neg(n))
	case base.isZero() && n.Sign() == 0, n.BitLen() > maxSpan:
		panic(undecided{})
	}
	result := whole(1)
	for bit := n.BitLen() - 1; bit >= 0; bit-- {
		if result = c.mul(result, result); n.Bit(bit) == 1 {
			result = c.mul(result, base)
		}
	}
	return result
}

// power is the principal value, but that an odd root of a negative number is real.
func (c *calculator) power(base, exponent value) value {
	if n := c.asInteger(exponent); n != nil {
		return c.wholePower(base, n)
	}
	switch r := exponent.exact; {
	case base.isZero() && exponent.sign() > 0:
		return base
	case r == nil || !base.isReal():
	case base.sign() < 0 && r.Denom().Bit(0) == 1:
		return c.mul(c.wholePower(whole(-1), r.Num()), c.power(c.mul(whole(-1), base), exponent))
	case base.sign() > 0 && r.Denom().Cmp(big.NewInt(2)) == 0:
		c.charge(8*int(c.precision()), int(c.precision()))
		return c.wholePower(value{re: c.float().Sqrt(c.inexact(base).re), im: c.float()}, r.Num())
	}
	return c.exp(c.mul(exponent, c.log(base)))
}

// rawExp halves z until its series is short, and squares the sum back up.
func (c *calculator) rawExp(z value) value {
	if exponentOf(z.re) > 13 || exponentOf(z.im) > 64 {
		panic(undecided{})
	}
	halvings := max(0, z.magnitude()) + int(math.Sqrt(float64(c.precision())))
	precision := c.precision() + uint(halvings) + 32
	wide := func(x *big.Float, shift int) *big.Float {
		return new(big.Float).SetPrec(precision).Set(new(big.Float).SetMantExp(x, shift))
	}
	z = value{re: wide(z.re, -halvings), im: wide(z.im, -halvings)}
	total := value{re: wide(big.NewFloat(1), 0), im: wide(new(big.Float), 0)}
	for n, term := int64(1), total; term.magnitude() > -int(precision); n++ {
		term = c.rawMul(term, z)
		divisor := new(big.Float).SetInt64(n)
		term.re.Quo(term.re, divisor)
		term.im.Quo(term.im, divisor)
		total = rawAdd(total, term)
	}
	for range halvings {
		total = c.rawMul(total, total)
	}
	return value{re: c.float().Set(total.re), im: c.float().Set(total.im)}
}

func (c *calculator) exp(z value) value {
	v := c.rawExp(c.inexact(z))
	return c.settle(v, v.magnitude())
}

// log refines a float64 estimate by Halley's method, which triples the digits at each step.
func (c *calculator) log(z value) value {
	if z.isZero() {
		panic(undecided{})
	} else if c.sub(z, whole(1)).isZero() {
		return whole(0)
	}
	z = c.inexact(z)
	shift := z.magnitude()
	re, _ := new(big.Float).SetMantExp(z.re, -shift).Float64()
	im, _ := new(big.Float).SetMantExp(z.im, -shift).Float64()
	if im == 0 {
		im = 0 // not minus zero, which lies across the cut
	}
	estimate := cmplx.Log(complex(re, im)) + complex(float64(shift)*math.Ln2, 0)
	w := value{re: c.float().SetFloat64(real(estimate)), im: c.float().SetFloat64(imag(estimate))}
	for bits := uint(36); bits < c.precision(); bits *= 3 {
		guess := c.rawExp(w)
		step := c.rawMul(rawAdd(z, rawScale(guess, big.NewFloat(-1))), c.rawInverse(rawAdd(z, guess)))
		w = rawAdd(w, rawScale(step, big.NewFloat(2)))
	}
	return c.settle(w, max(0, w.magnitude()))
}

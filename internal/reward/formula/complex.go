package formula

import (
	"math"
	"math/big"
	"math/cmplx"
)

// This file has what math/big lacks: complex numbers, the exponential function and the logarithm.
// The functions named complex* take inexact values, keep the precision of their first operand,
// and leave rounding error in place.

// withPrecisionOf returns a new zero that has the precision of x.
func withPrecisionOf(x *big.Float) *big.Float { return new(big.Float).SetPrec(x.Prec()) }

func complexAdd(a, b value) value {
	return value{re: withPrecisionOf(a.re).Add(a.re, b.re), im: withPrecisionOf(a.re).Add(a.im, b.im)}
}

func complexScale(a value, factor *big.Float) value {
	return value{re: withPrecisionOf(a.re).Mul(a.re, factor), im: withPrecisionOf(a.re).Mul(a.im, factor)}
}

func (c *calculator) complexMul(a, b value) value {
	c.charge(4*int(a.re.Prec()), int(a.re.Prec())) // four real products
	timesI := value{re: withPrecisionOf(a.re).Neg(a.im), im: a.re}
	return complexAdd(complexScale(a, b.re), complexScale(timesI, b.im))
}

func (c *calculator) complexInverse(a value) value {
	conjugate := value{re: a.re, im: withPrecisionOf(a.re).Neg(a.im)}
	square := c.complexMul(a, conjugate).re
	if square.Sign() == 0 {
		panic(uncomputable{})
	}
	return complexScale(conjugate, square.Quo(big.NewFloat(1), square))
}

// complexExp halves z until its Taylor series is short, sums that, and squares the sum once for each halving.
func (c *calculator) complexExp(z value) value {
	const (
		maxRealBits      = 13 // e^(2^13) is far beyond maxRangeBits
		maxImaginaryBits = 64
		guardBits        = 32
	)
	if exponentOf(z.re) > maxRealBits || exponentOf(z.im) > maxImaginaryBits {
		panic(uncomputable{})
	}
	halvings := max(0, z.magnitude()) + int(math.Sqrt(float64(c.precision())))
	precision := c.precision() + uint(halvings) + guardBits // Each squaring loses a bit.
	// widen returns x·2^shift at that precision.
	widen := func(x *big.Float, shift int) *big.Float {
		return new(big.Float).SetPrec(precision).Set(new(big.Float).SetMantExp(x, shift))
	}
	z = value{re: widen(z.re, -halvings), im: widen(z.im, -halvings)}
	total := value{re: widen(big.NewFloat(1), 0), im: widen(new(big.Float), 0)}
	term := total
	for n := int64(1); term.magnitude() > -int(precision); n++ {
		term = c.complexMul(term, z)
		divisor := new(big.Float).SetInt64(n)
		term.re.Quo(term.re, divisor)
		term.im.Quo(term.im, divisor)
		total = complexAdd(total, term)
	}
	for range halvings {
		total = c.complexMul(total, total)
	}
	return value{re: c.float().Set(total.re), im: c.float().Set(total.im)}
}

func (c *calculator) exp(z value) value {
	v := c.complexExp(c.inexact(z))
	return c.dropNoise(v, v.magnitude())
}

// log returns the principal natural logarithm. It refines a float64 estimate by Halley's method,
// w ← w + 2(z - e^w)/(z + e^w), which triples the number of correct bits at each step.
func (c *calculator) log(z value) value {
	if z.isZero() {
		panic(uncomputable{})
	}
	if c.sub(z, whole(1)).isZero() {
		return whole(0)
	}
	z = c.inexact(z)
	shift := z.magnitude() // z/2^shift fits a float64.
	re, _ := new(big.Float).SetMantExp(z.re, -shift).Float64()
	im, _ := new(big.Float).SetMantExp(z.im, -shift).Float64()
	if im == 0 {
		im = 0 // Minus zero would lie on the other side of the branch cut.
	}
	estimate := cmplx.Log(complex(re, im)) + complex(float64(shift)*math.Ln2, 0)
	w := value{re: c.float().SetFloat64(real(estimate)), im: c.float().SetFloat64(imag(estimate))}
	const estimateBits = 36
	for bits := uint(estimateBits); bits < c.precision(); bits *= 3 {
		guess := c.complexExp(w)
		residual := complexAdd(z, complexScale(guess, big.NewFloat(-1)))
		step := c.complexMul(residual, c.complexInverse(complexAdd(z, guess)))
		w = complexAdd(w, complexScale(step, big.NewFloat(2)))
	}
	return c.dropNoise(w, max(0, w.magnitude()))
}

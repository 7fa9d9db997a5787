package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// upperQuantile is the quantile at the upper end of a two-sided 95% interval.
const upperQuantile = 0.975

// An estimate is a value with its 95% confidence interval. Whatever cannot be estimated is NaN.
type estimate struct {
	value, low, high float64
}

// pointEstimate returns an estimate that has no interval.
func pointEstimate(value float64) estimate {
	return estimate{value: value, low: math.NaN(), high: math.NaN()}
}

// bounds are the lowest and the highest value that a metric can take.
type bounds struct{ low, high float64 }

var (
	unitInterval = bounds{0, 1}
	nonNegative  = bounds{0, math.Inf(1)}
	unbounded    = bounds{math.Inf(-1), math.Inf(1)}
)

// clampedTo cuts off the part of the interval that is out of bounds.
func (e estimate) clampedTo(b bounds) estimate {
	if !math.IsNaN(e.low) {
		e.low = max(e.low, b.low)
		e.high = min(e.high, b.high)
	}
	return e
}

// estimate returns the mean, with the interval that suits values within these bounds.
func (m moments) estimate(b bounds) estimate {
	if b == unitInterval {
		return m.wilson()
	}
	return m.student().clampedTo(b)
}

// student returns the mean with Student's t interval.
// Values that are all equal say nothing about their spread, so they give no interval.
func (m moments) student() estimate {
	if m.n == 0 {
		return pointEstimate(math.NaN())
	}
	if m.lowest == m.highest {
		return pointEstimate(m.lowest)
	}
	degreesOfFreedom := m.n - 1
	t := distuv.StudentsT{Sigma: 1, Nu: degreesOfFreedom}.Quantile(upperQuantile)
	margin := t * math.Sqrt(m.variance/degreesOfFreedom)
	return estimate{value: m.mean, low: m.mean - margin, high: m.mean + margin}
}

// wilson returns the mean of values between 0 and 1, such as each prompt's pass rate, with Wilson's interval.
//
// It uses an effective sample size: the number of coin flips whose mean would vary as much as the mean of these
// values does. If every value is 0 or 1, this is the plain Wilson interval, which keeps a width at 0% and 100%.
// Values in between carry more information, and give a narrower interval.
func (m moments) wilson() estimate {
	if m.n == 0 {
		return pointEstimate(math.NaN())
	}
	p := m.mean
	z := distuv.UnitNormal.Quantile(upperQuantile)
	flips := m.n / m.dispersion(z)

	shrinkage := z * z / flips // how strongly the centre is pulled towards 1/2
	centre := (p + shrinkage/2) / (1 + shrinkage)
	margin := z * math.Sqrt(p*(1-p)/flips+shrinkage/(4*flips)) / (1 + shrinkage)
	e := estimate{value: p, low: centre - margin, high: centre + margin}
	// Rounding must not move an end away from the bound that it lies on.
	if p == 0 {
		e.low = 0
	}
	if p == 1 {
		e.high = 1
	}
	return e
}

// dispersion returns the variance as a fraction of p(1-p), the largest that values between 0 and 1 can have.
// A small set of prompts easily misses the rare ones that differ, so z² imaginary prompts of the largest variance
// are added to the sample.
func (m moments) dispersion(z float64) float64 {
	p := m.mean
	if p <= 0 || p >= 1 {
		return 1
	}
	observed := m.variance / (p * (1 - p))
	if !m.weighted { // without weights, only rounding can take the ratio past 1
		observed = min(1, observed)
	}
	return (m.n*observed + z*z) / (m.n + z*z)
}

// proportionDifference returns the mean of paired differences between two values that each lie between 0 and 1.
//
// Two imaginary prompts, one gained and one lost, join the real ones, so that the interval keeps a width when
// few prompts change or none does. For values of 0 and 1 this is the interval of Bonett and Price (2012).
func (m moments) proportionDifference() estimate {
	adjustedN := m.n + 2
	centre := m.n * m.mean / adjustedN
	meanSquare := (m.n*(m.variance+m.mean*m.mean) + 2) / adjustedN
	margin := distuv.UnitNormal.Quantile(upperQuantile) * math.Sqrt((meanSquare-centre*centre)/adjustedN)
	e := estimate{value: m.mean, low: centre - margin, high: centre + margin}
	return e.clampedTo(bounds{-1, 1})
}

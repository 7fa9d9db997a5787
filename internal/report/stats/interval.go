package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

const upperQuantile = 0.975 // of a two-sided 95% interval

// An Estimate is a mean and its 95% confidence interval. NaN stands for what cannot be estimated.
type Estimate struct {
	Value, Low, High float64
}

var unknown = Estimate{math.NaN(), math.NaN(), math.NaN()}

func (e Estimate) within(b bounds) Estimate {
	if math.IsNaN(e.Low) {
		return e
	}
	return Estimate{e.Value, max(e.Low, b.low), min(e.High, b.high)}
}

func (m moments) estimate(b bounds) Estimate {
	if b == share {
		return m.wilson()
	}
	return m.student().within(b)
}

// student estimates the mean of independent values with Student's t interval. Samples of one prompt
// are not independent, so there is one value for each prompt. Values that are all equal say nothing
// about their spread, and give no interval.
func (m moments) student() Estimate {
	if m.n == 0 {
		return unknown
	} else if m.low == m.high {
		return Estimate{m.low, math.NaN(), math.NaN()}
	}
	margin := distuv.StudentsT{Sigma: 1, Nu: m.n - 1}.Quantile(upperQuantile) * math.Sqrt(m.variance/(m.n-1))
	return Estimate{m.mean, m.mean - margin, m.mean + margin}
}

// wilson estimates the mean of independent values between 0 and 1, such as each prompt's pass rate.
//
// It is Wilson's interval at an effective sample size: the number of coin flips whose mean would
// vary as much as that of these values. For values of 0 and 1 this is the plain Wilson interval,
// which keeps its width at 0% and 100%. For values in between it is narrower, as they carry more.
func (m moments) wilson() Estimate {
	if m.n == 0 {
		return unknown
	}
	p, variance, n := m.mean, m.variance, m.n
	z := distuv.UnitNormal.Quantile(upperQuantile)

	// The variance as a part of the largest possible, p(1-p). A few prompts easily miss the rare
	// ones that differ, so z² imagined prompts of the largest variance join the real ones.
	dispersion := 1.0
	if p > 0 && p < 1 {
		observed := variance / (p * (1 - p))
		if !m.weighted { // then only rounding can take it past 1
			observed = min(1, observed)
		}
		dispersion = (n*observed + z*z) / (n + z*z)
	}
	flips := n / dispersion

	pull := z * z / flips
	centre := (p + pull/2) / (1 + pull)
	margin := z * math.Sqrt(p*(1-p)/flips+pull/(4*flips)) / (1 + pull)
	estimate := Estimate{p, centre - margin, centre + margin}
	// Rounding must not move an end past the bound that it lies on.
	if p == 0 {
		estimate.Low = 0
	}
	if p == 1 {
		estimate.High = 1
	}
	return estimate
}

// shareDifference estimates the mean of each prompt's difference between two shares.
//
// Two imagined prompts, one gained and one lost, join the real ones, so the interval keeps a width
// when few prompts change or none does. For shares of 0 and 1 it is Bonett and Price's (2012).
func (m moments) shareDifference() Estimate {
	mean, variance, n := m.mean, m.variance, m.n
	centre, meanSquare := n*mean/(n+2), (n*(variance+mean*mean)+2)/(n+2)
	margin := distuv.UnitNormal.Quantile(upperQuantile) * math.Sqrt((meanSquare-centre*centre)/(n+2))
	return Estimate{mean, centre - margin, centre + margin}.within(bounds{-1, 1})
}

func allEqual(values []float64) bool {
	for _, v := range values {
		if v != values[0] {
			return false
		}
	}
	return true
}

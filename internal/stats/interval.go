package stats

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

const upperQuantile = 0.975 // of a two-sided 95% interval

// An Estimate is a mean and its 95% confidence interval. NaN stands for what cannot be estimated.
type Estimate struct {
	Value, Low, High float64
}

// Mean estimates the mean of independent values with Student's t interval. Samples of one prompt
// are not independent, so pass one value for each prompt. Values that are all equal say nothing
// about their spread, and give no interval.
func Mean(values []float64) Estimate {
	if len(values) == 0 {
		return Estimate{math.NaN(), math.NaN(), math.NaN()}
	}
	if allEqual(values) {
		return Estimate{values[0], math.NaN(), math.NaN()}
	}
	n := float64(len(values))
	mean, std := stat.MeanStdDev(values, nil)
	margin := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(upperQuantile) * std / math.Sqrt(n)
	return Estimate{mean, mean - margin, mean + margin}
}

// Share estimates the mean of independent values between 0 and 1, such as each prompt's pass rate.
//
// It is Wilson's interval at an effective sample size: the number of coin flips whose mean would
// vary as much as that of these values. For values of 0 and 1 this is the plain Wilson interval,
// which keeps its width at 0% and 100%. For values in between it is narrower, as they carry more.
func Share(values []float64) Estimate {
	if len(values) == 0 {
		return Mean(nil)
	}
	n := float64(len(values))
	p := stat.Mean(values, nil)
	z := distuv.UnitNormal.Quantile(upperQuantile)

	// The variance as a part of the largest possible, p(1-p). A few prompts easily miss the rare
	// ones that differ, so z² imagined prompts of the largest variance join the real ones.
	dispersion := 1.0
	if p > 0 && p < 1 {
		observed := min(1, stat.MomentAbout(2, values, p, nil)/(p*(1-p)))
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

func allEqual(values []float64) bool {
	for _, v := range values {
		if v != values[0] {
			return false
		}
	}
	return true
}

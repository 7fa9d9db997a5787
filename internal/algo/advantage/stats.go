package advantage

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// allEqual reports whether the values do not differ at all.
func allEqual(values []float64) bool {
	return len(values) == 0 || slices.Min(values) == slices.Max(values)
}

// center subtracts the mean from values, in place, and returns them.
func center(values []float64) []float64 {
	if allEqual(values) {
		// The mean of equal values can differ from them by rounding, and that difference would become a gradient.
		clear(values)
		return values
	}
	floats.AddConst(-stat.Mean(values, nil), values)
	return values
}

// A spread returns the divisor by which standardize scales centered values, such as their standard deviation.
type spread func(centered []float64) float64

// sampleStd is eps plus the standard deviation with n − 1 in its denominator.
func sampleStd(eps float64) spread {
	return func(values []float64) float64 { return stat.StdDev(values, nil) + eps }
}

// populationStd is eps plus the standard deviation with n in its denominator.
func populationStd(eps float64) spread {
	return func(values []float64) float64 { return stat.PopStdDev(values, nil) + eps }
}

// standardize centers values and divides them by their spread, in place, and returns them. Equal values become 0.
func standardize(values []float64, spreadOf spread) []float64 {
	center(values)
	if !allEqual(values) {
		floats.Scale(1/spreadOf(values), values)
	}
	return values
}

// whiten gives values a mean of 0 and a variance of 1, in place, as verl does.
func whiten(values []float64) {
	const varianceEps = 1e-8
	standardize(values, func(x []float64) float64 { return math.Sqrt(stat.Variance(x, nil) + varianceEps) })
}

// softmax turns scores into probabilities, in place, and returns them.
func softmax(scores []float64) []float64 {
	if len(scores) == 0 {
		return scores
	}
	highest := floats.Max(scores)
	for i := range scores {
		scores[i] = math.Exp(scores[i] - highest)
	}
	floats.Scale(1/floats.Sum(scores), scores)
	return scores
}

// quantile interpolates linearly between the two nearest values, as NumPy and PyTorch do. Gonum's stat.Quantile does
// not offer this interpolation.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	last := len(sorted) - 1
	index, fraction := math.Modf(q * float64(last))
	below := sorted[int(index)]
	above := sorted[min(int(index)+1, last)]
	return below + fraction*(above-below)
}

func meanOrZero(values []float64) float64 { return floats.Sum(values) / float64(max(1, len(values))) }

func clamp(x, low, high float64) float64 { return min(high, max(low, x)) }

// signOf returns -1, 0 or 1.
func signOf(x float64) float64 { return float64(cmp.Compare(x, 0)) }

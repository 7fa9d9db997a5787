package stats

import "math"

// passAtK returns the chance that k samples, drawn without replacement from n of which c are correct, include
// a correct one. It needs 1 <= k <= n. This is the unbiased estimator of Chen et al. (2021):
//
//	pass@k = 1 - C(n-c, k) / C(n, k)
func passAtK(n, c, k int) float64 {
	if n-c < k {
		return 1
	}
	if k == 1 {
		return float64(c) / float64(n) // exact, where the product below would round
	}
	// The ratio is computed as a product, because the binomial coefficients themselves overflow.
	allWrong := 1.0
	for j := n - c + 1; j <= n; j++ {
		allWrong *= 1 - float64(k)/float64(j)
	}
	return 1 - allWrong
}

func (p *prompt) passAt(k int) float64 {
	if p.attempts() < k {
		return math.NaN()
	}
	return passAtK(p.attempts(), int(p.correct.sum), k)
}

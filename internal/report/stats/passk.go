// Package stats estimates evaluation metrics and their confidence intervals.
package stats

// PassAtK returns the chance that k samples, drawn without replacement from n of which c are
// correct, hold a correct one: the unbiased estimator of Chen et al. (2021). It needs 1 <= k <= n.
func PassAtK(n, c, k int) float64 {
	if n-c < k {
		return 1
	}
	if k == 1 {
		return float64(c) / float64(n) // exact, where the product below would round
	}
	// C(n-c, k) / C(n, k) as a product, because the binomials themselves overflow.
	miss := 1.0
	for j := n - c + 1; j <= n; j++ {
		miss *= 1 - float64(k)/float64(j)
	}
	return 1 - miss
}

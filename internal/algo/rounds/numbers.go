package rounds

func clamp(x, low, high float64) float64 { return min(high, max(low, x)) }

// indicator returns 1 for true and 0 for false.
func indicator(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

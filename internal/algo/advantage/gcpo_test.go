package advantage

import (
	"math"
	"testing"
)

// With orders of full length, the group below would take hours.
func TestShapleyOfALargeGroup(t *testing.T) {
	const n, loners = 1000, 10
	vectors := make([][]float64, n)
	for i := range vectors {
		vectors[i] = make([]float64, loners+1)
		vectors[i][min(i, loners)] = 1
	}
	for i, credit := range shapley(vectors) {
		// A vector with a direction of its own always adds ln 2. The copies share ln(1 + 64) in a team of 64.
		want, tolerance := math.Ln2, 1e-9
		if i >= loners {
			want, tolerance = math.Log(65)/64, 0.01
		}
		if math.Abs(credit-want) > tolerance {
			t.Fatalf("vector %d has the credit %v, want %v", i, credit, want)
		}
	}
}

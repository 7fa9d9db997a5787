package advantage

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func TestGCPOPaysMoreForTheRolloutThatDiffers(t *testing.T) {
	wantAdvantages(t, "gcpo:embedding=column", `"reward": [1,1,1,0], "embedding": [[2,0], [1,0], [0,1]]`,
		0.331015, 0.331015, 0.800733, -1.462762)
	wantAdvantages(t, "gcpo:std=false", `"reward": [1,1,1,0], "tokens": [[5,6], [5,6], [7,8]]`,
		0.169721, 0.169721, 0.410558, -0.75)
	wantAdvantages(t, "gcpo", `"reward": [1,1,0,0], "tokens": [[5], [6]]`, 0.866024, 0.866024, -0.866024, -0.866024)
}

// A group of 7 gets exact Shapley values, and one of 14 gets sampled ones.
func TestGCPOGivesIdenticalRolloutsNoAdvantage(t *testing.T) {
	wantAdvantages(t, "gcpo", `"reward": [1,1,1,1,1,1,1], "tokens": [[5,6,7]]`, make([]float64, 7)...)
	wantAdvantages(t, "gcpo", `"reward": [1,1,1,1,1,1,1,1,1,1,1,1,1,1], "tokens": [[5,6,7]]`, make([]float64, 14)...)
}

func TestShapleyValuesAddUpToTheWholeVolume(t *testing.T) {
	wantClose(t, "exact values", shapleyValues([][]float64{{1, 0}, {1, 0}, {0, 1}}), 0.549306, 0.549306, 0.693147)

	copies := slices.Repeat([][]float64{{1, 0}}, 13)
	values := shapleyValues(append(copies, []float64{0, 1}))
	addsUp := math.Abs(floats.Sum(values)-math.Log(14*2)) <= 1e-9
	if slices.Min(values) < 0 || !addsUp || math.Abs(values[13]-math.Ln2) > 1e-9 {
		t.Errorf("the sampled values are %v", values)
	}
}

// With orders of full length, this group would take hours.
func TestALargeGroupIsValuedInTeamsOf64(t *testing.T) {
	const n, unique = 1000, 10
	vectors := make([][]float64, n)
	for i := range vectors {
		vectors[i] = make([]float64, unique+1)
		vectors[i][min(i, unique)] = 1
	}
	for i, value := range shapleyValues(vectors) {
		// A vector with a direction of its own always adds ln 2. The copies share ln(1 + 64) in a team of 64.
		want := math.Ln2
		tolerance := 1e-9
		if i >= unique {
			want = math.Log(65) / 64
			tolerance = 0.01
		}
		if math.Abs(value-want) > tolerance {
			t.Fatalf("vector %d has the value %v, want %v", i, value, want)
		}
	}
}

package random

import (
	"fmt"
	"slices"
	"testing"
)

// Saved runs depend on these values: a change here changes the data that a resumed run sees.
func TestStreamsNeverChange(t *testing.T) {
	items := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
	Shuffle(New("order", 7, 1), items)
	if want := []int{0, 3, 4, 7, 9, 2, 1, 8, 6, 5}; !slices.Equal(items, want) {
		t.Errorf("got %v, want %v", items, want)
	}
}

func TestShuffleIsUniform(t *testing.T) {
	const draws = 12000
	counts := map[string]float64{}
	for seed := range int64(draws) {
		items := []int{0, 1, 2, 3}
		Shuffle(New("test", seed), items)
		counts[fmt.Sprint(items)]++
	}
	chiSquare := 0.0
	for _, n := range counts {
		chiSquare += (n - draws/24) * (n - draws/24) / (draws / 24)
	}
	if len(counts) != 24 || chiSquare > 49.7 { // p = 0.001 at 23 degrees of freedom
		t.Errorf("%d orders, chi-square %.1f", len(counts), chiSquare)
	}
}

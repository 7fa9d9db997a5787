package optbench

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

type bisection struct{ graph }

// drawBisection hides two halves that have more edges within than between them. A path through all
// vertices keeps every cut above 0.
func drawBisection(r *random.Stream, n int) instance {
	place := shuffled(r, n)
	g := graphOf(n, func(u, v int) bool {
		odds := n
		if (place[u] < n/2) == (place[v] < n/2) {
			odds = n / 4
		}
		return place[u] == place[v]+1 || place[v] == place[u]+1 || r.IntBetween(1, odds) == 1
	})
	for i := range g.Edges {
		g.Edges[i] = append(g.Edges[i], r.IntBetween(1, 9))
	}
	return &bisection{g}
}

func (b bisection) wellFormed() bool { return b.hasEdgesOf(3) }

func (b bisection) statement() string {
	return b.describe() + "The number after a colon is the edge's weight. Split all the vertices into two lists whose sizes differ by at most 1. " +
		"Make the total weight of the edges between the two lists as small as you can."
}

func (b bisection) objective(a answer) (int, error) {
	if len(a) != 2 {
		return 0, errors.New("there must be two lists")
	}
	if err := distinct("vertex", slices.Concat(a[0], a[1]), b.Vertices); err != nil {
		return 0, err
	}
	if listed := len(a[0]) + len(a[1]); listed != b.Vertices {
		return 0, fmt.Errorf("the lists have %d of %d vertices", listed, b.Vertices)
	}
	if min(len(a[0]), len(a[1])) != b.Vertices/2 {
		return 0, fmt.Errorf("the sizes are %d and %d", len(a[0]), len(a[1]))
	}
	inFirst := make([]bool, b.Vertices)
	for _, v := range a[0] {
		inFirst[v] = true
	}
	cut := 0
	for _, e := range b.Edges {
		if inFirst[e[0]] != inFirst[e[1]] {
			cut += e[2]
		}
	}
	return cut, nil
}

// solve runs Kernighan and Lin's passes from several random halves.
func (b bisection) solve(r *random.Stream) answer {
	const starts = 8
	weights := make([][]int, b.Vertices)
	for v := range weights {
		weights[v] = make([]int, b.Vertices)
	}
	for _, e := range b.Edges {
		weights[e[0]][e[1]], weights[e[1]][e[0]] = e[2], e[2]
	}
	var best answer
	lightest := math.MaxInt
	for range starts {
		half := setOf(some(r, b.Vertices/2, b.Vertices)...)
		for before := set(0); half != before; {
			before, half = half, b.swapPass(weights, half)
		}
		a := answer{half.members(), (b.everyVertex() &^ half).members()}
		if cut, _ := b.objective(a); cut < lightest {
			best, lightest = a, cut
		}
	}
	return best
}

// swapPass swaps the best pair of unmoved vertices, even at a loss, until none is left. It returns
// the best half on the way.
func (b bisection) swapPass(weights [][]int, half set) set {
	saving := make([]int, b.Vertices) // of moving one vertex alone
	for _, e := range b.Edges {
		change := e[2]
		if half.has(e[0]) == half.has(e[1]) {
			change = -change
		}
		saving[e[0]] += change
		saving[e[1]] += change
	}
	left, right := half.members(), (b.everyVertex() &^ half).members()
	best, saved, mostSaved := half, 0, 0
	for len(left) > 0 && len(right) > 0 {
		i, j, gain := 0, 0, math.MinInt
		for x, u := range left {
			for y, v := range right {
				if g := saving[u] + saving[v] - 2*weights[u][v]; g > gain {
					i, j, gain = x, y, g
				}
			}
		}
		u, v := left[i], right[j]
		left, right = slices.Delete(left, i, i+1), slices.Delete(right, j, j+1)
		for _, w := range left {
			saving[w] += 2 * (weights[w][u] - weights[w][v])
		}
		for _, w := range right {
			saving[w] += 2 * (weights[w][v] - weights[w][u])
		}
		half ^= setOf(u, v)
		if saved += gain; saved > mostSaved {
			best, mostSaved = half, saved
		}
	}
	return best
}

package optbench

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var bisectionKind = Kind{
	Name:           "min-bisection",
	Category:       "partition",
	Summary:        "two halves of a graph with the lightest cut",
	measure:        "weight of the cut",
	minimise:       true,
	answerForm:     "[[vertex, ...], [vertex, ...]]",
	nested:         true,
	easySizes:      sizeRange{42, 42},
	benchmarkSizes: sizeRange{50, 50},
	draw:           drawBisection,
	newInstance:    func() instance { return new(bisection) },
}

type bisection struct{ graph }

// drawBisection plants two halves, with edges four times as likely within a half as between the two.
// A path through all the vertices keeps every cut above 0.
func drawBisection(r *random.Stream, n int) instance {
	const maxWeight = 9
	position := permutation(r, n) // each vertex's position on that path
	g := newGraph(n, func(u, v int) bool {
		if position[u] == position[v]+1 || position[v] == position[u]+1 {
			return true
		}
		oneIn := n
		if (position[u] < n/2) == (position[v] < n/2) {
			oneIn = n / 4
		}
		return r.IntBetween(1, oneIn) == 1
	})
	for i := range g.Edges {
		g.Edges[i] = append(g.Edges[i], r.IntBetween(1, maxWeight))
	}
	return &bisection{g}
}

func (b bisection) wellFormed() bool { return b.hasValidEdges(weightedEdge) }

func (b bisection) statement() string {
	return b.describe() + "The number after a colon is the edge's weight. " +
		"Split all the vertices into two lists whose sizes differ by at most 1. " +
		"Make the total weight of the edges between the two lists as small as you can."
}

func (b bisection) objective(a answer) (int, error) {
	if len(a) != 2 {
		return 0, errors.New("there must be two lists")
	}
	first := a[0]
	second := a[1]
	listed := slices.Concat(first, second)
	if err := checkDistinct("vertex", listed, b.Vertices); err != nil {
		return 0, err
	}
	if len(listed) != b.Vertices {
		return 0, fmt.Errorf("the lists have %d of %d vertices", len(listed), b.Vertices)
	}
	if min(len(first), len(second)) != b.Vertices/2 {
		return 0, fmt.Errorf("the sizes are %d and %d", len(first), len(second))
	}
	inFirst := make([]bool, b.Vertices)
	for _, v := range first {
		inFirst[v] = true
	}
	cut := 0
	for _, e := range b.Edges {
		u, v := e.ends()
		if inFirst[u] != inFirst[v] {
			cut += e.weight()
		}
	}
	return cut, nil
}

// solve runs the Kernighan-Lin algorithm from several random halves.
func (b bisection) solve(r *random.Stream) answer {
	const starts = 8
	weights := b.weightMatrix()
	var best answer
	lightest := math.MaxInt
	for range starts {
		half := setOf(randomSubset(r, b.Vertices/2, b.Vertices)...)
		var previous set
		for half != previous {
			previous = half
			half = b.kernighanLinPass(weights, half)
		}
		candidate := answer{half.members(), b.otherHalf(half).members()}
		cut, _ := b.objective(candidate) // swaps keep the halves feasible
		if cut < lightest {
			best = candidate
			lightest = cut
		}
	}
	return best
}

func (b bisection) otherHalf(half set) set { return b.allVertices() &^ half }

func (b bisection) weightMatrix() [][]int {
	weights := make([][]int, b.Vertices)
	for v := range weights {
		weights[v] = make([]int, b.Vertices)
	}
	for _, e := range b.Edges {
		u, v := e.ends()
		weights[u][v] = e.weight()
		weights[v][u] = e.weight()
	}
	return weights
}

// kernighanLinPass swaps the best pair of vertices that have not yet moved, even at a loss, until all vertices have
// moved.
// It returns the half with the lightest cut that it saw on the way.
func (b bisection) kernighanLinPass(weights [][]int, half set) set {
	gains := b.moveGains(half)
	left := half.members()
	right := b.otherHalf(half).members()
	best := half
	var totalGain, bestGain int
	for len(left) > 0 && len(right) > 0 {
		i, j, gain := bestSwap(left, right, gains, weights)
		u := left[i]
		v := right[j]
		left = slices.Delete(left, i, i+1)
		right = slices.Delete(right, j, j+1)
		for _, w := range left {
			gains[w] += 2 * (weights[w][u] - weights[w][v])
		}
		for _, w := range right {
			gains[w] += 2 * (weights[w][v] - weights[w][u])
		}
		half ^= setOf(u, v)
		totalGain += gain
		if totalGain > bestGain {
			best = half
			bestGain = totalGain
		}
	}
	return best
}

// moveGains returns, for each vertex, how much lighter the cut gets if that vertex alone changes sides.
func (b bisection) moveGains(half set) []int {
	gains := make([]int, b.Vertices)
	for _, e := range b.Edges {
		u, v := e.ends()
		gain := e.weight()
		if half.has(u) == half.has(v) {
			gain = -gain
		}
		gains[u] += gain
		gains[v] += gain
	}
	return gains
}

// bestSwap returns the indices in left and right of the pair whose swap gains most.
func bestSwap(left, right, gains []int, weights [][]int) (leftIndex, rightIndex, bestGain int) {
	bestGain = math.MinInt
	for i, u := range left {
		for j, v := range right {
			gain := gains[u] + gains[v] - 2*weights[u][v]
			if gain > bestGain {
				leftIndex = i
				rightIndex = j
				bestGain = gain
			}
		}
	}
	return leftIndex, rightIndex, bestGain
}

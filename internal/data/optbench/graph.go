package optbench

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A graph is undirected. An edge is its two ends and, in a weighted graph, its weight.
type graph struct {
	Vertices int     `json:"vertices"`
	Edges    [][]int `json:"edges"`
}

// graphOf has an edge wherever joined says so.
func graphOf(n int, joined func(u, v int) bool) graph {
	g := graph{Vertices: n}
	for u := range n {
		for v := u + 1; v < n; v++ {
			if joined(u, v) {
				g.Edges = append(g.Edges, []int{u, v})
			}
		}
	}
	return g
}

// randomGraph has about degree edges at each vertex, and at least one in all.
func randomGraph(r *random.Stream, n, degree int) graph {
	for {
		if g := graphOf(n, func(int, int) bool { return r.IntBetween(1, n-1) <= degree }); g.Edges != nil {
			return g
		}
	}
}

func (g graph) wellFormed() bool { return g.hasEdgesOf(2) }

func (g graph) hasEdgesOf(numbers int) bool {
	return g.Vertices > 0 && g.Edges != nil && !slices.ContainsFunc(g.Edges, func(e []int) bool {
		return len(e) != numbers || e[0] == e[1] || !allUpTo(e[:2], g.Vertices-1) || !allUpTo(e[2:], largestNumber)
	})
}

func (g graph) describe() string {
	edges := make([]string, len(g.Edges))
	for i, e := range g.Edges {
		if edges[i] = fmt.Sprintf("%d-%d", e[0], e[1]); len(e) > 2 {
			edges[i] += fmt.Sprintf(":%d", e[2])
		}
	}
	return fmt.Sprintf("An undirected graph has the vertices 0 to %d and these edges:\n%s\n", g.Vertices-1, strings.Join(edges, ", "))
}

// pairs holds each edge in both directions.
func (g graph) pairs() map[[2]int]bool {
	pairs := map[[2]int]bool{}
	for _, e := range g.Edges {
		pairs[[2]int{e[0], e[1]}], pairs[[2]int{e[1], e[0]}] = true, true
	}
	return pairs
}

// A set holds numbers below 64. That is enough for the heuristics, which see only drawn instances.
type set uint64

func setOf(numbers ...int) set {
	var s set
	for _, n := range numbers {
		s |= 1 << n
	}
	return s
}

func (s set) has(n int) bool { return s>>n&1 != 0 }
func (s set) size() int      { return bits.OnesCount64(uint64(s)) }
func (s set) first() int     { return bits.TrailingZeros64(uint64(s)) }

func (s set) members() []int {
	numbers := make([]int, 0, s.size())
	for ; s != 0; s &= s - 1 {
		numbers = append(numbers, s.first())
	}
	return numbers
}

// best returns the member with the highest score, and a random one among equals.
func (s set) best(r *random.Stream, score func(int) int) int {
	var leaders set
	var highest int
	for ; s != 0; s &= s - 1 {
		switch points := score(s.first()); {
		case leaders == 0 || points > highest:
			leaders, highest = setOf(s.first()), points
		case points == highest:
			leaders |= setOf(s.first())
		}
	}
	for range r.Below(int64(leaders.size())) {
		leaders &= leaders - 1
	}
	return leaders.first()
}

func (g graph) everyVertex() set { return 1<<g.Vertices - 1 }

func (g graph) neighbours() []set {
	neighbours := make([]set, g.Vertices)
	for _, e := range g.Edges {
		neighbours[e[0]] |= setOf(e[1])
		neighbours[e[1]] |= setOf(e[0])
	}
	return neighbours
}

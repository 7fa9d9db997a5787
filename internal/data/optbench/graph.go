package optbench

import (
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A graph is an undirected graph on the vertices 0 to Vertices-1.
type graph struct {
	Vertices int    `json:"vertices"`
	Edges    []edge `json:"edges"`
}

// An edge is its two ends, followed by its weight if the graph has weights.
type edge []int

// The lengths that an edge can have.
const (
	plainEdge    = 2
	weightedEdge = 3
)

func (e edge) ends() (u, v int) { return e[0], e[1] }
func (e edge) weight() int      { return e[2] }

// newGraph returns a graph on n vertices. It calls joined once for each pair u < v, in order.
func newGraph(n int, joined func(u, v int) bool) graph {
	g := graph{Vertices: n}
	for u := range n {
		for v := u + 1; v < n; v++ {
			if joined(u, v) {
				g.Edges = append(g.Edges, edge{u, v})
			}
		}
	}
	return g
}

// randomGraph returns a graph with about degree edges at each vertex, and at least one edge in all.
func randomGraph(r *random.Stream, n, degree int) graph {
	for {
		g := newGraph(n, func(int, int) bool { return r.IntBetween(1, n-1) <= degree })
		if g.Edges != nil {
			return g
		}
	}
}

func (g graph) wellFormed() bool { return g.hasValidEdges(plainEdge) }

func (g graph) hasValidEdges(edgeLength int) bool {
	for _, e := range g.Edges {
		if len(e) != edgeLength {
			return false
		}
		u, v := e.ends()
		if u == v || !allUpTo(e[:plainEdge], g.Vertices-1) || !allUpTo(e[plainEdge:], largestNumber) {
			return false
		}
	}
	return g.Vertices > 0 && g.Edges != nil
}

// describe returns the graph in words, for the start of a prompt.
func (g graph) describe() string {
	edges := make([]string, len(g.Edges))
	for i, e := range g.Edges {
		u, v := e.ends()
		edges[i] = fmt.Sprintf("%d-%d", u, v)
		if len(e) == weightedEdge {
			edges[i] += fmt.Sprintf(":%d", e.weight())
		}
	}
	const text = "An undirected graph has the vertices 0 to %d and these edges:\n%s\n"
	return fmt.Sprintf(text, g.Vertices-1, strings.Join(edges, ", "))
}

// adjacency returns a function that reports whether two vertices share an edge.
// Unlike neighbours it works for a graph of any size, so objectives use it.
func (g graph) adjacency() func(u, v int) bool {
	pairs := map[[2]int]bool{}
	for _, e := range g.Edges {
		u, v := e.ends()
		pairs[[2]int{u, v}] = true
		pairs[[2]int{v, u}] = true
	}
	return func(u, v int) bool { return pairs[[2]int{u, v}] }
}

func (g graph) allVertices() set { return fullSet(g.Vertices) }

// neighbours returns the set of each vertex's neighbours.
func (g graph) neighbours() []set {
	neighbours := make([]set, g.Vertices)
	for _, e := range g.Edges {
		u, v := e.ends()
		neighbours[u] |= setOf(v)
		neighbours[v] |= setOf(u)
	}
	return neighbours
}

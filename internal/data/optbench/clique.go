package optbench

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

type clique struct{ graph }

func drawClique(r *random.Stream, n int) instance { return &clique{randomGraph(r, n, n/2)} }

func (c clique) statement() string {
	return c.describe() + "Find as many vertices as you can such that every two of them share an edge."
}

func (c clique) objective(a answer) (int, error) {
	if err := distinct("vertex", a[0], c.Vertices); err != nil {
		return 0, err
	}
	joined := c.pairs()
	for i, u := range a[0] {
		for _, v := range a[0][:i] {
			if !joined[[2]int{u, v}] {
				return 0, fmt.Errorf("%d and %d share no edge", v, u)
			}
		}
	}
	return len(a[0]), nil
}

// solve forces a random vertex into the clique, drops those that it rules out, and regrows greedily.
func (c clique) solve(r *random.Stream) answer {
	neighbours := c.neighbours()
	var current, best set
	for range 20 * c.Vertices {
		forced := r.IntBetween(0, c.Vertices-1)
		current = current&neighbours[forced] | setOf(forced)
		candidates := c.everyVertex()
		for _, v := range current.members() {
			candidates &= neighbours[v]
		}
		for candidates != 0 {
			v := candidates.best(r, func(v int) int { return (neighbours[v] & candidates).size() })
			current, candidates = current|setOf(v), candidates&neighbours[v]
		}
		if current.size() > best.size() {
			best = current
		}
	}
	return answer{best.members()}
}

type independentSet struct{ graph }

func drawIndependentSet(r *random.Stream, n int) instance {
	return &independentSet{randomGraph(r, n, 2+n/10)}
}

func (s independentSet) statement() string {
	return s.describe() + "Find as many vertices as you can such that no two of them share an edge."
}

func (s independentSet) objective(a answer) (int, error) {
	if err := distinct("vertex", a[0], s.Vertices); err != nil {
		return 0, err
	}
	chosen := map[int]bool{}
	for _, v := range a[0] {
		chosen[v] = true
	}
	for _, e := range s.Edges {
		if chosen[e[0]] && chosen[e[1]] {
			return 0, fmt.Errorf("%d and %d share an edge", e[0], e[1])
		}
	}
	return len(a[0]), nil
}

func (s independentSet) solve(r *random.Stream) answer {
	neighbours := s.neighbours()
	return clique{graphOf(s.Vertices, func(u, v int) bool { return !neighbours[u].has(v) })}.solve(r)
}

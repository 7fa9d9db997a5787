package optbench

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var cliqueKind = Kind{
	Name:           "max-clique",
	Category:       "graph",
	Summary:        "the most vertices that are all adjacent",
	measure:        "number of vertices",
	answerForm:     "[vertex, vertex, ...]",
	easySizes:      sizeRange{4, 8},
	benchmarkSizes: sizeRange{16, 20},
	draw:           drawClique,
	newInstance:    func() instance { return new(clique) },
}

type clique struct{ graph }

func drawClique(r *random.Stream, n int) instance {
	return &clique{randomGraph(r, n, n/2)}
}

func (c clique) statement() string {
	return c.describe() + "Find as many vertices as you can such that every two of them share an edge."
}

func (c clique) objective(a answer) (int, error) {
	chosen := a.flat()
	if err := checkDistinct("vertex", chosen, c.Vertices); err != nil {
		return 0, err
	}
	adjacent := c.adjacency()
	for i, v := range chosen {
		for _, earlier := range chosen[:i] {
			if !adjacent(earlier, v) {
				return 0, fmt.Errorf("%d and %d share no edge", earlier, v)
			}
		}
	}
	return len(chosen), nil
}

// solve is a local search. Each round forces a random vertex into the clique, drops the members that are not
// its neighbours, and grows the clique again greedily.
func (c clique) solve(r *random.Stream) answer {
	const roundsPerVertex = 20
	neighbours := c.neighbours()
	var current, best set
	for range roundsPerVertex * c.Vertices {
		forced := r.IntBetween(0, c.Vertices-1)
		current = current&neighbours[forced] | setOf(forced)
		candidates := c.allVertices()
		for _, v := range current.members() {
			candidates &= neighbours[v]
		}
		for candidates != 0 {
			added := candidates.best(r, func(v int) int { return (neighbours[v] & candidates).size() })
			current |= setOf(added)
			candidates &= neighbours[added]
		}
		if current.size() > best.size() {
			best = current
		}
	}
	return answer{best.members()}
}

package optbench

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var independentSetKind = Kind{
	Name:           "max-independent-set",
	Category:       "graph",
	Summary:        "the most vertices of which none are adjacent",
	measure:        "number of vertices",
	answerForm:     "[vertex, vertex, ...]",
	easySizes:      sizeRange{12, 20},
	benchmarkSizes: sizeRange{40, 50},
	draw:           drawIndependentSet,
	newInstance:    func() instance { return new(independentSet) },
}

type independentSet struct{ graph }

func drawIndependentSet(r *random.Stream, n int) instance {
	degree := 2 + n/10
	return &independentSet{randomGraph(r, n, degree)}
}

func (s independentSet) statement() string {
	return s.describe() + "Find as many vertices as you can such that no two of them share an edge."
}

func (s independentSet) objective(a answer) (int, error) {
	if err := checkDistinct("vertex", a.flat(), s.Vertices); err != nil {
		return 0, err
	}
	chosen := map[int]bool{}
	for _, v := range a.flat() {
		chosen[v] = true
	}
	for _, e := range s.Edges {
		u, v := e.ends()
		if chosen[u] && chosen[v] {
			return 0, fmt.Errorf("%d and %d share an edge", u, v)
		}
	}
	return len(chosen), nil
}

// solve looks for a clique in the complement of the graph, since such a clique is an independent set of the graph.
func (s independentSet) solve(r *random.Stream) answer {
	neighbours := s.neighbours()
	complement := newGraph(s.Vertices, func(u, v int) bool { return !neighbours[u].has(v) })
	return clique{complement}.solve(r)
}

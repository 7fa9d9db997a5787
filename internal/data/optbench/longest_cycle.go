package optbench

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var longestCycleKind = Kind{
	Name:           "longest-cycle",
	Category:       "planning",
	Summary:        "the cycle through the most vertices",
	measure:        "number of vertices",
	answerForm:     "[first vertex, second vertex, ..., first vertex]",
	easySizes:      sizeRange{15, 20},
	benchmarkSizes: sizeRange{40, 50},
	draw:           drawLongestCycle,
	newInstance:    func() instance { return new(longestCycle) },
}

const minCycleLength = 3

type longestCycle struct{ graph }

// drawLongestCycle gives every vertex at least two edges. Then any path that cannot be extended contains a cycle.
func drawLongestCycle(r *random.Stream, n int) instance {
	const degree = 3
	neighbours := randomGraph(r, n, degree).neighbours()
	for u := range n {
		for neighbours[u].size() < 2 {
			v := r.IntBetween(0, n-1)
			if v != u {
				neighbours[u] |= setOf(v)
				neighbours[v] |= setOf(u)
			}
		}
	}
	return &longestCycle{newGraph(n, func(u, v int) bool { return neighbours[u].has(v) })}
}

func (c longestCycle) statement() string {
	return c.describe() + "Find a walk along the edges that returns to its first vertex and repeats no other. " +
		"It must have at least 3 different vertices, and as many as you can find."
}

func (c longestCycle) objective(a answer) (int, error) {
	walk := a.flat()
	stops, err := roundTripStops("vertex", walk, c.Vertices)
	if err != nil {
		return 0, err
	}
	if len(stops) < minCycleLength {
		return 0, fmt.Errorf("a cycle needs %d vertices, not %d", minCycleLength, len(stops))
	}
	adjacent := c.adjacency()
	for i, v := range stops {
		if !adjacent(v, walk[i+1]) {
			return 0, fmt.Errorf("%d and %d share no edge", v, walk[i+1])
		}
	}
	return len(stops), nil
}

// solve closes greedy paths into cycles, and then inserts the vertices that they missed.
func (c longestCycle) solve(r *random.Stream) answer {
	const attemptsPerVertex = 10
	neighbours := c.neighbours()
	var best []int
	for attempt := range attemptsPerVertex * c.Vertices {
		path := c.greedyPath(r, neighbours, attempt%c.Vertices)
		cycle := c.insertMissed(neighbours, longestCycleIn(neighbours, path))
		if len(cycle) > len(best) {
			best = cycle
		}
		if len(best) == c.Vertices {
			break
		}
	}
	return answer{append(best, best[0])}
}

// greedyPath prefers the neighbour with the fewest ways onward, because it would be the hardest to reach later.
// It enters a dead end only when it has no other choice.
func (c longestCycle) greedyPath(r *random.Stream, neighbours []set, start int) []int {
	const maxNoise = 2 // makes attempts from the same start differ
	path := []int{start}
	unvisited := c.allVertices() &^ setOf(start)
	priority := func(v int) int {
		waysOnward := (neighbours[v] & unvisited).size()
		if waysOnward == 0 {
			return -c.Vertices
		}
		return r.IntBetween(0, maxNoise) - waysOnward
	}
	candidates := neighbours[start]
	for candidates != 0 {
		next := candidates.best(r, priority)
		path = append(path, next)
		unvisited &^= setOf(next)
		candidates = neighbours[next] & unvisited
	}
	return path
}

// longestCycleIn returns the longest stretch of a path whose ends share an edge.
func longestCycleIn(neighbours []set, path []int) []int {
	var cycle []int
	for i, u := range path {
		for j := i + max(minCycleLength-1, len(cycle)); j < len(path); j++ {
			if neighbours[u].has(path[j]) {
				cycle = path[i : j+1]
			}
		}
	}
	return cycle
}

// insertMissed puts vertices from outside the cycle between any two of its vertices that they are adjacent to.
func (c longestCycle) insertMissed(neighbours []set, cycle []int) []int {
	outside := c.allVertices() &^ setOf(cycle...)
	for i := 0; i < len(cycle); {
		next := cycle[(i+1)%len(cycle)]
		insertable := neighbours[cycle[i]] & neighbours[next] & outside
		if insertable == 0 {
			i++
			continue
		}
		cycle = slices.Insert(cycle, i+1, insertable.first())
		outside &^= setOf(insertable.first())
	}
	return cycle
}

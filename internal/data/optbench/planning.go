package optbench

import (
	"fmt"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// roundTrip returns the stops of a closed walk, without the return to the first.
func roundTrip(thing string, walk []int, n int) ([]int, error) {
	if len(walk) < 2 || walk[0] != walk[len(walk)-1] {
		return nil, fmt.Errorf("the list must end with its first %s", thing)
	}
	stops := walk[:len(walk)-1]
	return stops, distinct(thing, stops, n)
}

type tour struct {
	Distances [][]int `json:"distances"`
}

// drawTour scatters cities over a square, and rounds their distances up.
func drawTour(r *random.Stream, n int) instance {
	x, y := r.Ints(n, 0, 69), r.Ints(n, 0, 69)
	t := &tour{make([][]int, n)}
	for i := range n {
		t.Distances[i] = make([]int, n)
		for j := range n {
			if dx, dy := x[i]-x[j], y[i]-y[j]; i != j {
				t.Distances[i][j] = max(1, int(math.Ceil(math.Sqrt(float64(dx*dx+dy*dy)))))
			}
		}
	}
	return t
}

func (t tour) wellFormed() bool {
	return len(t.Distances) > 1 && !slices.ContainsFunc(t.Distances, func(row []int) bool {
		return len(row) != len(t.Distances) || !allUpTo(row, largestNumber)
	})
}

func (t tour) statement() string {
	return fmt.Sprintf("These are the distances from each city to the cities 0 to %d.\n", len(t.Distances)-1) +
		lines(len(t.Distances), func(i int) string { return fmt.Sprintf("City %d: %s", i, listText(t.Distances[i])) }) +
		"Visit every city once and return to the first. Make the trip as short as you can."
}

func (t tour) objective(a answer) (int, error) {
	cities, err := roundTrip("city", a[0], len(t.Distances))
	if err != nil {
		return 0, err
	}
	if len(cities) != len(t.Distances) {
		return 0, fmt.Errorf("the trip visits %d of %d cities", len(cities), len(t.Distances))
	}
	length := 0
	for i, city := range cities {
		length += t.Distances[city][a[0][i+1]]
	}
	return length, nil
}

// solve goes to the nearest city each time, and then anneals by reversing stretches of the trip (2-opt).
func (t tour) solve(r *random.Stream) answer {
	const hottest = 24 // the most that a move may add, in the first round
	d, n := t.Distances, len(t.Distances)
	trip := []int{0}
	for left := setOf(upTo(n)[1:]...); left != 0; {
		here := trip[len(trip)-1]
		next := left.best(r, func(city int) int { return -d[here][city] })
		trip, left = append(trip, next), left&^setOf(next)
	}
	trip = append(trip, 0)

	best, added, leastAdded := slices.Clone(trip), 0, 0
	sweep := func(heat int) (moved bool) {
		for i := 1; i < n; i++ {
			for j := i + 1; j < n; j++ {
				change := d[trip[i-1]][trip[j]] + d[trip[i]][trip[j+1]] - d[trip[i-1]][trip[i]] - d[trip[j]][trip[j+1]]
				if change >= heat || change >= 0 && change >= r.IntBetween(0, heat) {
					continue
				}
				slices.Reverse(trip[i : j+1])
				if moved, added = true, added+change; added < leastAdded {
					leastAdded = added
					copy(best, trip)
				}
			}
		}
		return moved
	}
	for heat := hottest; heat >= 0; heat-- {
		for range 10 {
			if !sweep(heat) {
				break
			}
		}
	}
	return answer{best}
}

type longestCycle struct{ graph }

// drawLongestCycle gives every vertex at least two edges, so that any path ends next to a cycle.
func drawLongestCycle(r *random.Stream, n int) instance {
	neighbours := randomGraph(r, n, 3).neighbours()
	for u := range n {
		for neighbours[u].size() < 2 {
			if v := r.IntBetween(0, n-1); v != u {
				neighbours[u] |= setOf(v)
				neighbours[v] |= setOf(u)
			}
		}
	}
	return &longestCycle{graphOf(n, func(u, v int) bool { return neighbours[u].has(v) })}
}

func (c longestCycle) statement() string {
	return c.describe() + "Find a walk along the edges that returns to its first vertex and repeats no other. " +
		"It must have at least 3 different vertices, and as many as you can find."
}

func (c longestCycle) objective(a answer) (int, error) {
	stops, err := roundTrip("vertex", a[0], c.Vertices)
	if err != nil {
		return 0, err
	}
	if len(stops) < 3 {
		return 0, fmt.Errorf("a cycle needs 3 vertices, not %d", len(stops))
	}
	joined := c.pairs()
	for i, v := range stops {
		if !joined[[2]int{v, a[0][i+1]}] {
			return 0, fmt.Errorf("%d and %d share no edge", v, a[0][i+1])
		}
	}
	return len(stops), nil
}

// solve closes greedy paths into cycles, and inserts the vertices that they missed.
func (c longestCycle) solve(r *random.Stream) answer {
	neighbours := c.neighbours()
	var best []int
	for start := 0; start < 10*c.Vertices && len(best) < c.Vertices; start++ {
		cycle := closePath(neighbours, c.greedyPath(r, neighbours, start%c.Vertices))
		outside := c.everyVertex() &^ setOf(cycle...)
		for i := 0; i < len(cycle); {
			if between := neighbours[cycle[i]] & neighbours[cycle[(i+1)%len(cycle)]] & outside; between != 0 {
				cycle, outside = slices.Insert(cycle, i+1, between.first()), outside&^setOf(between.first())
			} else {
				i++
			}
		}
		if len(cycle) > len(best) {
			best = cycle
		}
	}
	return answer{append(best, best[0])}
}

// greedyPath prefers the neighbour with the fewest ways on, which would be the hardest to reach later.
func (c longestCycle) greedyPath(r *random.Stream, neighbours []set, start int) []int {
	path, left := []int{start}, c.everyVertex()&^setOf(start)
	for options := neighbours[start]; options != 0; {
		next := options.best(r, func(v int) int {
			if ways := (neighbours[v] & left).size(); ways > 0 {
				return r.IntBetween(0, 2) - ways
			}
			return -c.Vertices
		})
		path, left = append(path, next), left&^setOf(next)
		options = neighbours[next] & left
	}
	return path
}

// closePath returns the longest stretch of a path whose ends share an edge.
func closePath(neighbours []set, path []int) []int {
	var cycle []int
	for i, u := range path {
		for j := i + max(2, len(cycle)); j < len(path); j++ {
			if neighbours[u].has(path[j]) {
				cycle = path[i : j+1]
			}
		}
	}
	return cycle
}

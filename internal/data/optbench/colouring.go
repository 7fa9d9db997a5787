package optbench

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var colouringKind = Kind{
	Name:           "graph-coloring",
	Category:       "graph",
	Summary:        "the fewest colours that tell neighbours apart",
	measure:        "number of colours",
	minimise:       true,
	answerForm:     "[colour of vertex 0, colour of vertex 1, ...]",
	easySizes:      sizeRange{8, 12},
	benchmarkSizes: sizeRange{32, 40},
	draw:           drawColouring,
	newInstance:    func() instance { return new(colouring) },
}

type colouring struct{ graph }

func drawColouring(r *random.Stream, n int) instance {
	degree := 2 + n/6
	return &colouring{randomGraph(r, n, degree)}
}

func (c colouring) statement() string {
	return c.describe() + "Give each vertex a colour, written as a number, so that the two ends of every edge differ. " +
		"Use as few colours as you can."
}

func (c colouring) objective(a answer) (int, error) {
	colours := a.flat()
	if len(colours) != c.Vertices {
		return 0, fmt.Errorf("the list has %d entries for %d vertices", len(colours), c.Vertices)
	}
	for _, e := range c.Edges {
		u, v := e.ends()
		if colours[u] == colours[v] {
			return 0, fmt.Errorf("%d and %d have the same colour", u, v)
		}
	}
	used := slices.Compact(slices.Sorted(slices.Values(colours)))
	return len(used), nil
}

// solve colours the graph greedily, and then removes one colour at a time for as long as a search succeeds.
func (c colouring) solve(r *random.Stream) answer {
	best := c.dsatur(r)
	for slices.Max(best) > 1 { // colours count from 0, and any edge needs two
		fewer := c.withoutLastColour(r, best)
		if fewer == nil {
			break
		}
		best = fewer
	}
	return answer{best}
}

// dsatur is the greedy algorithm DSATUR: the vertex whose neighbours have the most colours gets the first free colour.
// Among such vertices, the one with the most uncoloured neighbours goes first.
func (c colouring) dsatur(r *random.Stream) []int {
	neighbours := c.neighbours()
	neighbourColours := make([]set, c.Vertices)
	colours := make([]int, c.Vertices)
	uncoloured := c.allVertices()
	priority := func(v int) int {
		return neighbourColours[v].size()*c.Vertices + (neighbours[v] & uncoloured).size()
	}
	for uncoloured != 0 {
		v := uncoloured.best(r, priority)
		free := ^neighbourColours[v]
		colours[v] = free.first()
		uncoloured &^= setOf(v)
		for _, u := range neighbours[v].members() {
			neighbourColours[u] |= setOf(colours[v])
		}
	}
	return colours
}

// withoutLastColour runs a tabu search for a colouring with one colour less than start. It returns nil if the search
// fails.
func (c colouring) withoutLastColour(r *random.Stream, start []int) []int {
	const (
		movesPerVertex = 50
		minTenure      = 2 // a vertex may not return to its old colour for this many moves, or up to maxTenure
		maxTenure      = 12
	)
	neighbours := c.neighbours()
	colours := slices.Clone(start)
	colourCount := slices.Max(start)
	verticesOf := make([]set, colourCount)
	for v := range colours {
		if colours[v] == colourCount {
			colours[v] = r.IntBetween(0, colourCount-1)
		}
		verticesOf[colours[v]] |= setOf(v)
	}
	conflicts := func(v, colour int) int { return (neighbours[v] & verticesOf[colour]).size() }
	tabuUntil := make([]int, c.Vertices*colourCount) // [vertex, colour]

	type recolouring struct{ vertex, colour, gain int }
	for move := range movesPerVertex * c.Vertices {
		solved := true
		best := recolouring{vertex: -1}
		for v, current := range colours {
			currentConflicts := conflicts(v, current)
			if currentConflicts == 0 {
				continue
			}
			solved = false
			for other := range colourCount {
				if other == current || tabuUntil[v*colourCount+other] > move {
					continue
				}
				gain := currentConflicts - conflicts(v, other)
				if best.vertex < 0 || gain > best.gain {
					best = recolouring{vertex: v, colour: other, gain: gain}
				}
			}
		}
		if solved {
			return colours
		}
		if best.vertex < 0 { // every move is tabu for now
			continue
		}
		oldColour := colours[best.vertex]
		tabuUntil[best.vertex*colourCount+oldColour] = move + r.IntBetween(minTenure, maxTenure)
		verticesOf[oldColour] &^= setOf(best.vertex)
		verticesOf[best.colour] |= setOf(best.vertex)
		colours[best.vertex] = best.colour
	}
	return nil
}

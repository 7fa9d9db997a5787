package optbench

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

type colouring struct{ graph }

func drawColouring(r *random.Stream, n int) instance { return &colouring{randomGraph(r, n, 2+n/6)} }

func (c colouring) statement() string {
	return c.describe() + "Give each vertex a colour, written as a number, so that the two ends of every edge differ. Use as few colours as you can."
}

func (c colouring) objective(a answer) (int, error) {
	colours := a[0]
	if len(colours) != c.Vertices {
		return 0, fmt.Errorf("the list has %d entries for %d vertices", len(colours), c.Vertices)
	}
	for _, e := range c.Edges {
		if colours[e[0]] == colours[e[1]] {
			return 0, fmt.Errorf("%d and %d have the same colour", e[0], e[1])
		}
	}
	return len(slices.Compact(slices.Sorted(slices.Values(colours)))), nil
}

func (c colouring) solve(r *random.Stream) answer {
	best := c.bySaturation(r)
	for slices.Max(best) > 1 { // an edge needs two colours
		fewer := c.withoutLastColour(r, best)
		if fewer == nil {
			break
		}
		best = fewer
	}
	return answer{best}
}

// bySaturation is DSATUR: the vertex that sees the most colours gets the first that is free.
func (c colouring) bySaturation(r *random.Stream) []int {
	neighbours, seen, colours := c.neighbours(), make([]set, c.Vertices), make([]int, c.Vertices)
	for left := c.everyVertex(); left != 0; {
		v := left.best(r, func(v int) int { return seen[v].size()*c.Vertices + (neighbours[v] & left).size() })
		colours[v], left = (^seen[v]).first(), left&^setOf(v)
		for _, u := range neighbours[v].members() {
			seen[u] |= setOf(colours[v])
		}
	}
	return colours
}

// withoutLastColour is a tabu search for a colouring with one colour less. It returns nil if it finds none.
func (c colouring) withoutLastColour(r *random.Stream, start []int) []int {
	neighbours, colours, count := c.neighbours(), slices.Clone(start), slices.Max(start)
	classes := make([]set, count)
	for v := range colours {
		if colours[v] == count {
			colours[v] = r.IntBetween(0, count-1)
		}
		classes[colours[v]] |= setOf(v)
	}
	clashes := func(v, colour int) int { return (neighbours[v] & classes[colour]).size() }
	barredUntil := make([]int, c.Vertices*count)
	for turn := range 50 * c.Vertices {
		proper, vertex, colour, gain := true, -1, 0, 0
		for v := range colours {
			now := clashes(v, colours[v])
			if now == 0 {
				continue
			}
			proper = false
			for other := range count {
				if other != colours[v] && barredUntil[v*count+other] <= turn && (vertex < 0 || now-clashes(v, other) > gain) {
					vertex, colour, gain = v, other, now-clashes(v, other)
				}
			}
		}
		if proper {
			return colours
		}
		if vertex >= 0 {
			barredUntil[vertex*count+colours[vertex]] = turn + r.IntBetween(2, 12)
			classes[colours[vertex]] &^= setOf(vertex)
			classes[colour] |= setOf(vertex)
			colours[vertex] = colour
		}
	}
	return nil
}

package optbench

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var tourKind = Kind{
	Name:           "tsp",
	Category:       "planning",
	Summary:        "the shortest round trip through every city",
	measure:        "length",
	minimise:       true,
	answerForm:     "[first city, second city, ..., first city]",
	easySizes:      sizeRange{10, 20},
	benchmarkSizes: sizeRange{45, 55},
	draw:           drawTour,
	newInstance:    func() instance { return new(tour) },
}

// A tour is an instance of the travelling salesman problem.
type tour struct {
	Distances [][]int `json:"distances"` // [from, to]
}

// drawTour scatters cities over a square, and rounds their distances up.
func drawTour(r *random.Stream, n int) instance {
	const maxCoordinate = 69 // so that every distance has at most two digits
	x := r.Ints(n, 0, maxCoordinate)
	y := r.Ints(n, 0, maxCoordinate)
	distances := make([][]int, n)
	for i := range n {
		distances[i] = make([]int, n)
		for j := range n {
			if i == j {
				continue
			}
			dx := x[i] - x[j]
			dy := y[i] - y[j]
			exact := math.Sqrt(float64(dx*dx + dy*dy))
			distances[i][j] = max(1, int(math.Ceil(exact)))
		}
	}
	return &tour{Distances: distances}
}

func (t tour) cities() int { return len(t.Distances) }

func (t tour) wellFormed() bool {
	for _, row := range t.Distances {
		if len(row) != t.cities() || !allUpTo(row, largestNumber) {
			return false
		}
	}
	return t.cities() > 1
}

func (t tour) statement() string {
	var text strings.Builder
	fmt.Fprintf(&text, "These are the distances from each city to the cities 0 to %d.\n", t.cities()-1)
	for city, row := range t.Distances {
		fmt.Fprintf(&text, "City %d: %s\n", city, listText(row))
	}
	return text.String() + "Visit every city once and return to the first. Make the trip as short as you can."
}

func (t tour) objective(a answer) (int, error) {
	trip := a.flat()
	stops, err := roundTripStops("city", trip, t.cities())
	if err != nil {
		return 0, err
	}
	if len(stops) != t.cities() {
		return 0, fmt.Errorf("the trip visits %d of %d cities", len(stops), t.cities())
	}
	length := 0
	for i, city := range stops {
		length += t.Distances[city][trip[i+1]]
	}
	return length, nil
}

// solve starts from the nearest-neighbour trip, and improves it by simulated annealing with 2-opt moves.
func (t tour) solve(r *random.Stream) answer {
	const (
		startTemperature     = 24
		sweepsPerTemperature = 10
	)
	trip := t.nearestNeighbourTrip(r)
	search := annealing{distances: t.Distances, trip: trip, best: slices.Clone(trip)}
	for temperature := startTemperature; temperature >= 0; temperature-- {
		for range sweepsPerTemperature {
			moved := search.sweep(r, temperature)
			if !moved {
				break
			}
		}
	}
	return answer{search.best}
}

// nearestNeighbourTrip starts and ends at city 0, and always goes to the nearest city that it has not visited.
func (t tour) nearestNeighbourTrip(r *random.Stream) []int {
	trip := []int{0}
	unvisited := fullSet(t.cities()) &^ setOf(0)
	for unvisited != 0 {
		here := trip[len(trip)-1]
		next := unvisited.best(r, func(city int) int { return -t.Distances[here][city] })
		trip = append(trip, next)
		unvisited &^= setOf(next)
	}
	return append(trip, 0)
}

// annealing holds the current and the best trip of a simulated annealing. Both lengths are stored as differences
// from the length of the starting trip.
type annealing struct {
	distances  [][]int
	trip       []int
	length     int
	best       []int
	bestLength int
}

// sweep tries to reverse every stretch of the trip once. It always accepts a move that shortens the trip, and
// sometimes a move that lengthens it by less than the temperature. It reports whether it accepted any move.
func (a *annealing) sweep(r *random.Stream, temperature int) (moved bool) {
	d := a.distances
	trip := a.trip
	for i := 1; i < len(d); i++ {
		for j := i + 1; j < len(d); j++ {
			removed := d[trip[i-1]][trip[i]] + d[trip[j]][trip[j+1]]
			added := d[trip[i-1]][trip[j]] + d[trip[i]][trip[j+1]]
			change := added - removed
			accepted := change < 0 || change < temperature && change < r.IntBetween(0, temperature)
			if !accepted {
				continue
			}
			slices.Reverse(trip[i : j+1])
			moved = true
			a.length += change
			if a.length < a.bestLength {
				a.bestLength = a.length
				copy(a.best, trip)
			}
		}
	}
	return moved
}

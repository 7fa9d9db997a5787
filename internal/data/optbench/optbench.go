// Package optbench has the ten NP-hard problems of OPT-BENCH. For each it draws instances, finds a
// baseline, and judges answers.
//
// The heuristics count iterations and use whole numbers only, so a baseline is the same on every machine.
package optbench

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// Levels is the number of sizes. The first is OPT-BENCH's easy size and the last its benchmark's.
const Levels = 4

// A Kind is one of the ten problems.
type Kind struct {
	Name, Category, Summary string

	measure         string // what the objective counts
	minimise        bool
	form            string // of an answer, for the prompt
	nested          bool   // an answer is a list of lists
	easy, benchmark [2]int // the smallest and the largest size
	draw            func(r *random.Stream, size int) instance
	blank           func() instance
}

// An instance is stored as its JSON.
type instance interface {
	statement() string
	// wellFormed reports whether objective can rely on an instance that was read from a row.
	wellFormed() bool
	// objective returns the value of an answer, or why it is infeasible.
	objective(answer) (int, error)
	solve(*random.Stream) answer
}

// Kinds lists the problems.
var Kinds = []Kind{
	{
		Name: "max-clique", Category: "graph", Summary: "the most vertices that are all adjacent",
		measure: "number of vertices", form: "[vertex, vertex, ...]", easy: [2]int{4, 8}, benchmark: [2]int{16, 20},
		draw: drawClique, blank: func() instance { return new(clique) },
	},
	{
		Name: "max-independent-set", Category: "graph", Summary: "the most vertices of which none are adjacent",
		measure: "number of vertices", form: "[vertex, vertex, ...]", easy: [2]int{12, 20}, benchmark: [2]int{40, 50},
		draw: drawIndependentSet, blank: func() instance { return new(independentSet) },
	},
	{
		Name: "graph-coloring", Category: "graph", Summary: "the fewest colours that tell neighbours apart",
		measure: "number of colours", minimise: true, form: "[colour of vertex 0, colour of vertex 1, ...]",
		easy: [2]int{8, 12}, benchmark: [2]int{32, 40},
		draw: drawColouring, blank: func() instance { return new(colouring) },
	},
	{
		Name: "meetings", Category: "schedule", Summary: "a timetable with the most attendees",
		measure: "number of attendees", form: "[[meeting, room, start hour], ...]", nested: true, easy: [2]int{4, 5}, benchmark: [2]int{8, 10},
		draw: drawMeetings, blank: func() instance { return new(meetings) },
	},
	{
		Name: "min-bisection", Category: "partition", Summary: "two halves of a graph with the lightest cut",
		measure: "weight of the cut", minimise: true, form: "[[vertex, ...], [vertex, ...]]", nested: true,
		easy: [2]int{42, 42}, benchmark: [2]int{50, 50},
		draw: drawBisection, blank: func() instance { return new(bisection) },
	},
	{
		Name: "set-cover", Category: "selection", Summary: "the fewest subsets that hold every element",
		measure: "number of subsets", minimise: true, form: "[subset, subset, ...]", easy: [2]int{10, 20}, benchmark: [2]int{30, 40},
		draw: drawSetCover, blank: func() instance { return new(setCover) },
	},
	{
		Name: "subset-sum", Category: "selection", Summary: "the most numbers that add up to a target",
		measure: "number of indices", form: "[index, index, ...]", easy: [2]int{5, 10}, benchmark: [2]int{15, 20},
		draw: drawSubsetSum, blank: func() instance { return new(subsetSum) },
	},
	{
		Name: "knapsack", Category: "selection", Summary: "the most valuable items within a weight",
		measure: "total value", form: "[item, item, ...]", easy: [2]int{14, 25}, benchmark: [2]int{55, 80},
		draw: drawKnapsack, blank: func() instance { return new(knapsack) },
	},
	{
		Name: "tsp", Category: "planning", Summary: "the shortest round trip through every city",
		measure: "length", minimise: true, form: "[first city, second city, ..., first city]", easy: [2]int{10, 20}, benchmark: [2]int{45, 55},
		draw: drawTour, blank: func() instance { return new(tour) },
	},
	{
		Name: "longest-cycle", Category: "planning", Summary: "the cycle through the most vertices",
		measure: "number of vertices", form: "[first vertex, second vertex, ..., first vertex]", easy: [2]int{15, 20}, benchmark: [2]int{40, 50},
		draw: drawLongestCycle, blank: func() instance { return new(longestCycle) },
	},
}

// A Problem is one instance of a Kind.
type Problem struct {
	Kind
	instance instance
}

// Draw returns a random problem of a level from 1 to Levels.
func (k Kind) Draw(r *random.Stream, level int) Problem {
	size := func(end int) int { return k.easy[end] + (k.benchmark[end]-k.easy[end])*(level-1)/(Levels-1) }
	return Problem{k, k.draw(r, r.IntBetween(size(0), size(1)))}
}

// Read is the inverse of Problem.JSON, for the kind of that name.
func Read(name, text string) (Problem, error) {
	at := slices.IndexFunc(Kinds, func(k Kind) bool { return k.Name == name })
	if at < 0 {
		return Problem{}, fmt.Errorf("the task %q is not one of OPT-BENCH", name)
	}
	p := Problem{Kinds[at], Kinds[at].blank()}
	if err := json.Unmarshal([]byte(text), p.instance); err != nil {
		return Problem{}, fmt.Errorf("the instance cannot be read: %w", err)
	}
	if !p.instance.wellFormed() {
		return Problem{}, fmt.Errorf("the instance is not one of %s", name)
	}
	return p, nil
}

// JSON returns the instance as text.
func (p Problem) JSON() string {
	text, err := json.Marshal(p.instance)
	if err != nil {
		panic(err) // it holds only whole numbers
	}
	return string(text)
}

// Question returns the prompt.
func (p Problem) Question() string {
	return p.instance.statement() + "\nEnd your reply with a line of this form:\nAnswer: " + p.form
}

// A Baseline is what the heuristic found.
type Baseline struct {
	Answer    string // a list
	Solution  string // a completion that gives it
	Objective int
}

// Solve runs the heuristic on a problem from Draw. The result depends on the instance alone.
func (p Problem) Solve() Baseline {
	best := p.instance.solve(random.New("baseline " + p.JSON()))
	objective, err := p.instance.objective(best)
	if err != nil {
		panic(fmt.Sprintf("optbench: the baseline of %s %s is infeasible: %v", p.Name, p.JSON(), err))
	}
	text := best.text(p.nested)
	return Baseline{text, fmt.Sprintf("The best that I found has a %s of %d.\nAnswer: %s", p.measure, objective, text), objective}
}

// lines gives each of n things a line of a statement.
func lines(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

// upTo returns 0 to n-1.
func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func shuffled(r *random.Stream, n int) []int {
	numbers := upTo(n)
	random.Shuffle(r, numbers)
	return numbers
}

// some returns count different numbers below n, in order.
func some(r *random.Stream, count, n int) []int {
	return slices.Sorted(slices.Values(shuffled(r, n)[:count]))
}

// largestNumber bounds what an instance may hold, so that no sum overflows.
const largestNumber = 1 << 30

func allUpTo(numbers []int, high int) bool {
	return !slices.ContainsFunc(numbers, func(n int) bool { return n < 0 || n > high })
}

func sumAt(numbers, places []int) int {
	sum := 0
	for _, i := range places {
		sum += numbers[i]
	}
	return sum
}

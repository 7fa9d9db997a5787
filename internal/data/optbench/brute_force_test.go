package optbench

import (
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

func TestBaselinesAreNearlyAlwaysOptimalOnSmallInstances(t *testing.T) {
	const instances = 30
	for _, kind := range Kinds {
		size := 11
		allowedMisses := 1
		switch kind.Name {
		case "meetings":
			size = 4
		case "tsp", "graph-coloring":
			size = 8
		case "subset-sum", "knapsack": // their solvers are exact
			allowedMisses = 0
		}
		r := random.New("brute force")
		optimal := 0
		for range instances {
			p := Problem{Kind: kind, instance: kind.draw(r, size)}
			if p.Solve().Objective == optimum(p, size) {
				optimal++
			}
		}
		t.Logf("%s of size %d: %d of %d are optimal", kind.Name, size, optimal, instances)
		if optimal < instances-allowedMisses {
			t.Errorf("%s: only %d of %d baselines are optimal", kind.Name, optimal, instances)
		}
	}
}

// optimum finds the best objective by brute force.
func optimum(p Problem, size int) int {
	var objectives []int
	visitAnswers(p.instance, size, func(a answer) {
		objective, err := p.instance.objective(a)
		if err == nil {
			objectives = append(objectives, objective)
		}
	})
	if p.minimise {
		return slices.Min(objectives)
	}
	return slices.Max(objectives)
}

// visitAnswers visits answers, feasible or not, among which one is optimal.
func visitAnswers(in instance, n int, visit func(answer)) {
	all := fullSet(n)
	visitRoundTrip := func(list []int) { visit(answer{append(slices.Clone(list), list[0])}) }
	switch in := in.(type) {
	case *tour:
		unvisited := func(trip []int) []int { return (all &^ setOf(trip...)).members() }
		visitLists([]int{0}, unvisited, visitRoundTrip)
	case *longestCycle:
		neighbours := in.neighbours()
		for lowest := range n { // each cycle is visited from its lowest vertex
			waysOnward := func(path []int) []int {
				last := path[len(path)-1]
				return (neighbours[last] &^ setOf(path...) &^ fullSet(lowest)).members()
			}
			visitLists([]int{lowest}, waysOnward, visitRoundTrip)
		}
	case *colouring:
		usedOrOneNew := func(colours []int) []int {
			if len(colours) == n {
				return nil
			}
			return indices(slices.Max(colours) + 2)
		}
		visitLists([]int{0}, usedOrOneNew, func(colours []int) { visit(answer{colours}) })
	case *meetings:
		visitPlans(in, nil, 0, visit)
	case *bisection:
		for half := range all {
			visit(answer{half.members(), (all &^ half).members()})
		}
	default:
		for chosen := set(1); chosen <= all; chosen++ {
			visit(answer{chosen.members()})
		}
	}
}

// visitLists visits list, and every longer list that can be made by appending one of choices again and again.
func visitLists(list []int, choices func([]int) []int, visit func([]int)) {
	visit(list)
	for _, item := range choices(list) {
		visitLists(append(slices.Clone(list), item), choices, visit)
	}
}

// visitPlans visits a plan if it is feasible, and every way to add meetings from firstMeeting on to it.
func visitPlans(m *meetings, plan answer, firstMeeting int, visit func(answer)) {
	if _, err := m.objective(plan); err != nil {
		return
	}
	visit(plan)
	for meeting := firstMeeting; meeting < len(m.Meetings); meeting++ {
		for start := dayStart; start < dayEnd; start++ {
			for room := range m.Seats {
				visitPlans(m, append(slices.Clone(plan), []int{meeting, room, start}), meeting+1, visit)
			}
		}
	}
}

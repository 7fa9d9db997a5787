package optbench

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var examples = map[string]string{
	"max-clique":          `{"vertices":4,"edges":[[0,1],[0,2],[1,2],[2,3]]}`,
	"max-independent-set": `{"vertices":4,"edges":[[0,1],[0,2],[1,2],[2,3]]}`,
	"graph-coloring":      `{"vertices":4,"edges":[[0,1],[0,2],[1,2],[2,3]]}`,
	"longest-cycle":       `{"vertices":5,"edges":[[0,1],[0,2],[1,2],[2,3],[3,4],[2,4]]}`,
	"min-bisection":       `{"vertices":5,"edges":[[0,1,5],[1,2,1],[2,3,7],[3,4,2]]}`,
	"set-cover":           `{"elements":4,"subsets":[[0,1],[1,2],[2,3]]}`,
	"subset-sum":          `{"numbers":[1,2,3,6],"target":6}`,
	"knapsack":            `{"weights":[3,4,5],"values":[10,20,40],"capacity":8}`,
	"tsp":                 `{"distances":[[0,10,15,20],[10,0,35,25],[15,35,0,30],[20,25,30,0]]}`,
	"meetings": `{"meetings":[{"hours":2,"attendees":[0,1]},{"hours":1,"attendees":[1,2,3]},{"hours":1,"attendees":[2,3]}],
		"seats":[2,3],"available":[[[9,12],[13,17]],[[9,17]],[[9,17]],[[9,17]]]}`,
}

func example(t *testing.T, name string) Problem {
	p, err := Read(name, examples[name])
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestRewards(t *testing.T) {
	p := example(t, "tsp")
	for completion, want := range map[string]float64{
		"Answer: [0,1,2,3,0]": 1 + 80.0/95,
		"Answer: [0,1,2,3,0]\nNo.\n**Answer:** `[0,1,3,2,0]`.": 2,
		"Final answer:\n```json\n(1, 3, 2, 0, 1)\n```\nDone":   2,
		"Answer: [0,1,2,0]":                      -0.5,
		"Answer: [0,1,3,99999999999999999999,0]": -0.5,
		"[0,1,3,2,0]":                            -2.5,
		"Answer: [0,1,3,2,0] or [0,1,2,3,0]":     -2.5,
		"Answer: [0,1,3,2,0], [0,1,2,3,0]":       -2.5,
		"Answer: [null,1,3,2,null]":              -2.5,
		"Answer: [0,1,3,2,0":                     -2.5,
		"Answer: " + strings.Repeat("[", 1<<20):  -2.5,
	} {
		if j := p.Judge(completion, 80); math.Abs(j.Reward()-want) > 1e-12 {
			t.Errorf("%.60q: got %v (%s), want %v", completion, j.Reward(), j.Reason, want)
		}
	}
	if j := p.Judge("Answer: [0,1,3,2,0]", 100); j.Quality != 1.25 || j.Reward() != 2 {
		t.Errorf("beating the baseline gives %+v and a reward of %v", j, j.Reward())
	}
}

func TestObjectivesAndNearMisses(t *testing.T) {
	for name, c := range map[string]struct {
		feasible   map[string]int
		infeasible string
	}{
		"max-clique":          {map[string]int{"[2,0,1]": 3, "[3]": 1}, "[0,1,2,3] [0,1,1] [0,3] [4] [-1] [] [[0,1]]"},
		"max-independent-set": {map[string]int{"[3,0]": 2}, "[0,1,3] [0,0] [3,2] [0,4] []"},
		"graph-coloring":      {map[string]int{"[1,2,3,1]": 3, "[0,5,7,9]": 4}, "[1,2,3,3] [1,2,3] [1,2,3,1,1]"},
		"longest-cycle":       {map[string]int{"[2,3,4,2]": 3}, "[0,1,2] [0,1,0] [0,0] [0] [0,1,2,3,0] [0,1,2,3,4,2,0]"},
		"min-bisection":       {map[string]int{"[[0,1],[2,3,4]]": 1, "[[0,2,4],[1,3]]": 15}, "[[0],[1,2,3,4]] [[0,1],[2,3]] [[0,1],[1,2,3]] [[0,1],[2,3],[4]] [[0,1],[2,3,5]] [0,1]"},
		"set-cover":           {map[string]int{"[0,2]": 2, "[0,1,2]": 3}, "[0,1] [0,2,2] [0,2,3]"},
		"subset-sum":          {map[string]int{"[0,1,2]": 3, "[3]": 1}, "[2,2] [1,2] [0,3] [6]"},
		"knapsack":            {map[string]int{"[0,2]": 50, "[1]": 20}, "[1,2] [1,1] [3] []"},
		"tsp":                 {map[string]int{"[0,1,2,3,0]": 95}, "[0,1,2,3] [0,1,2,2,0] [0,1,2,3,1] [0,1,0,2,3,0] [0,1,2,4,0]"},
		"meetings": {map[string]int{"[[0,0,10],[1,1,12],[2,1,10]]": 7, "[[0,0,15]]": 2},
			"[[0,0,9],[0,0,13]] [[0,0,9],[1,1,10]] [[0,0,9],[2,0,10]] [[1,0,9]] [[0,0,11]] [[0,0,16]] [[0,0,8]] [[0,2,9]] [[3,0,9]] [[0,0]] [[0,0,9223372036854775807]] []"},
	} {
		p := example(t, name)
		for list, objective := range c.feasible {
			if j := p.Judge("Answer: "+list, objective); !j.Feasible || j.Quality != 1 {
				t.Errorf("%s %s: %+v", name, list, j)
			}
		}
		for list := range strings.FieldsSeq(c.infeasible) {
			if j := p.Judge("Answer: "+list, 1); j.Feasible || j.Quality != 0 || j.Reward() != -0.5 {
				t.Errorf("%s %s: %+v", name, list, j)
			}
		}
	}
}

func TestMalformedInstancesAreRefused(t *testing.T) {
	for _, k := range Kinds {
		for _, text := range []string{"", "{}", "null", `{"vertices":2,"edges":[[0,2]]}`, `{"vertices":2,"edges":[[0]]}`, `{"distances":[[0,1],[1]]}`} {
			if _, err := Read(k.Name, text); err == nil {
				t.Errorf("%s accepts %s", k.Name, text)
			}
		}
	}
}

func TestABaselineScoresOneAgainstItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, level := random.New("test", rapid.Int64().Draw(t, "seed")), rapid.IntRange(1, Levels).Draw(t, "level")
		for _, k := range Kinds {
			drawn := k.Draw(r, level)
			baseline := drawn.Solve()
			p, err := Read(k.Name, drawn.JSON())
			if err != nil {
				t.Fatal(err)
			}
			if j := p.Judge(baseline.Solution, baseline.Objective); j.Quality != 1 || j.Reward() != 2 || j.Answer != baseline.Answer || baseline.Objective < 1 {
				t.Fatalf("%s %s: %+v gets %+v", k.Name, drawn.JSON(), baseline, j)
			}
			if p.Solve() != baseline {
				t.Fatalf("%s %s has two baselines", k.Name, drawn.JSON())
			}
		}
	})
}

// everyAnswer visits answers, feasible or not, among which one is optimal.
func everyAnswer(in instance, n int, visit func(answer)) {
	var extend func(list []int, next func([]int) []int, use func([]int))
	extend = func(list []int, next func([]int) []int, use func([]int)) {
		if len(list) > 0 {
			use(list)
		}
		for _, item := range next(list) {
			extend(append(slices.Clone(list), item), next, use)
		}
	}
	closed := func(list []int) { visit(answer{append(slices.Clone(list), list[0])}) }
	all := setOf(upTo(n)...)
	switch in := in.(type) {
	case *tour:
		extend([]int{0}, func(list []int) []int { return (all &^ setOf(list...)).members() }, closed)
	case *longestCycle:
		neighbours := in.neighbours()
		for v := range n {
			extend([]int{v}, func(list []int) []int {
				return (neighbours[list[len(list)-1]] &^ setOf(list...) &^ setOf(upTo(v)...)).members()
			}, closed)
		}
	case *colouring:
		extend([]int{0}, func(list []int) []int {
			if len(list) == n {
				return nil
			}
			return upTo(slices.Max(list) + 2)
		}, func(list []int) { visit(answer{list}) })
	case *meetings:
		var plan func(booked answer, from int)
		plan = func(booked answer, from int) {
			if _, err := in.objective(booked); err != nil {
				return
			}
			visit(booked)
			for i := from; i < n; i++ {
				for slot := range (dayEnd - dayStart) * len(in.Seats) {
					plan(append(slices.Clone(booked), booking{i, slot % len(in.Seats), dayStart + slot/len(in.Seats)}), i+1)
				}
			}
		}
		plan(nil, 0)
	case *bisection:
		for s := range all {
			visit(answer{s.members(), (all &^ s).members()})
		}
	default:
		for s := range all {
			visit(answer{(s + 1).members()})
		}
	}
}

func TestBaselinesAgainstBruteForce(t *testing.T) {
	const instances = 30
	sizes := map[string]int{"meetings": 4, "tsp": 8, "graph-coloring": 8}
	for _, k := range Kinds {
		r, n, optimal := random.New("brute force"), 11, 0
		if size, ok := sizes[k.Name]; ok {
			n = size
		}
		for range instances {
			p := Problem{k, k.draw(r, n)}
			var values []int
			everyAnswer(p.instance, n, func(a answer) {
				if value, err := p.instance.objective(a); err == nil {
					values = append(values, value)
				}
			})
			optimum := slices.Max(values)
			if k.minimise {
				optimum = slices.Min(values)
			}
			if p.Solve().Objective == optimum {
				optimal++
			}
		}
		t.Logf("%s of size %d: %d of %d are optimal", k.Name, n, optimal, instances)
		if exact := k.Name == "subset-sum" || k.Name == "knapsack"; optimal < instances-1 || exact && optimal < instances {
			t.Errorf("%s: only %d of %d baselines are optimal", k.Name, optimal, instances)
		}
	}
}

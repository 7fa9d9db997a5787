package optbench

import (
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

const triangleWithTail = `{"vertices":4,"edges":[[0,1],[0,2],[1,2],[2,3]]}`

// examples has a small instance of each problem.
var examples = map[string]string{
	"max-clique":          triangleWithTail,
	"max-independent-set": triangleWithTail,
	"graph-coloring":      triangleWithTail,
	"longest-cycle":       `{"vertices":5,"edges":[[0,1],[0,2],[1,2],[2,3],[3,4],[2,4]]}`,
	"min-bisection":       `{"vertices":5,"edges":[[0,1,5],[1,2,1],[2,3,7],[3,4,2]]}`,
	"set-cover":           `{"elements":4,"subsets":[[0,1],[1,2],[2,3]]}`,
	"subset-sum":          `{"numbers":[1,2,3,6],"target":6}`,
	"knapsack":            `{"weights":[3,4,5],"values":[10,20,40],"capacity":8}`,
	"tsp":                 `{"distances":[[0,10,15,20],[10,0,35,25],[15,35,0,30],[20,25,30,0]]}`,
	"meetings": `{
		"meetings":[{"hours":2,"attendees":[0,1]},{"hours":1,"attendees":[1,2,3]},{"hours":1,"attendees":[2,3]}],
		"seats":[2,3],
		"available":[[[9,12],[13,17]],[[9,17]],[[9,17]],[[9,17]]]}`,
}

func example(t *testing.T, name string) Problem {
	t.Helper()
	p, err := Read(name, examples[name])
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// The rewards of a completion that is as good as the baseline, of an infeasible list, and of no list.
const (
	fullReward       = 2
	infeasibleReward = -0.5
	noListReward     = -2.5
)

func TestRewardDependsOnFormatFeasibilityAndQuality(t *testing.T) {
	const shortestTrip = 80
	p := example(t, "tsp")
	for completion, want := range map[string]float64{
		"Answer: [0,1,2,3,0]": 1 + shortestTrip/95.0,

		"Answer: [0,1,2,3,0]\nNo.\n**Answer:** `[0,1,3,2,0]`.": fullReward,
		"Final answer:\n```json\n(1, 3, 2, 0, 1)\n```\nDone":   fullReward,

		"Answer: [0,1,2,0]":                      infeasibleReward,
		"Answer: [0,1,3,99999999999999999999,0]": infeasibleReward,

		"[0,1,3,2,0]":                           noListReward,
		"Answer: [0,1,3,2,0] or [0,1,2,3,0]":    noListReward,
		"Answer: [0,1,3,2,0], [0,1,2,3,0]":      noListReward,
		"Answer: [null,1,3,2,null]":             noListReward,
		"Answer: [0,1,3,2,0":                    noListReward,
		"Answer: " + strings.Repeat("[", 1<<20): noListReward,
	} {
		judgement := p.Judge(completion, shortestTrip)
		if math.Abs(judgement.Reward()-want) > 1e-12 {
			t.Errorf("%.60q: got %v (%s), want %v", completion, judgement.Reward(), judgement.Reason, want)
		}
	}
}

func TestBeatingTheBaselineRaisesQualityButNotReward(t *testing.T) {
	judgement := example(t, "tsp").Judge("Answer: [0,1,3,2,0]", 100)
	if judgement.Quality != 1.25 || judgement.Reward() != fullReward {
		t.Errorf("got %+v and a reward of %v", judgement, judgement.Reward())
	}
}

func TestFeasibleAnswersHaveTheirObjectives(t *testing.T) {
	for name, objectives := range map[string]map[string]int{
		"max-clique":          {"[2,0,1]": 3, "[3]": 1},
		"max-independent-set": {"[3,0]": 2},
		"graph-coloring":      {"[1,2,3,1]": 3, "[0,5,7,9]": 4},
		"longest-cycle":       {"[2,3,4,2]": 3},
		"min-bisection":       {"[[0,1],[2,3,4]]": 1, "[[0,2,4],[1,3]]": 15},
		"set-cover":           {"[0,2]": 2, "[0,1,2]": 3},
		"subset-sum":          {"[0,1,2]": 3, "[3]": 1},
		"knapsack":            {"[0,2]": 50, "[1]": 20},
		"tsp":                 {"[0,1,2,3,0]": 95},
		"meetings":            {"[[0,0,10],[1,1,12],[2,1,10]]": 7, "[[0,0,15]]": 2},
	} {
		for list, objective := range objectives {
			judgement := example(t, name).Judge("Answer: "+list, objective)
			if !judgement.Feasible || judgement.Quality != 1 {
				t.Errorf("%s %s: %+v", name, list, judgement)
			}
		}
	}
}

func TestNearMissesAreInfeasible(t *testing.T) {
	for name, lists := range map[string]string{
		"max-clique":          "[0,1,2,3] [0,1,1] [0,3] [4] [-1] [] [[0,1]]",
		"max-independent-set": "[0,1,3] [0,0] [3,2] [0,4] []",
		"graph-coloring":      "[1,2,3,3] [1,2,3] [1,2,3,1,1]",
		"longest-cycle":       "[0,1,2] [0,1,0] [0,0] [0] [0,1,2,3,0] [0,1,2,3,4,2,0]",
		"min-bisection":       "[[0],[1,2,3,4]] [[0,1],[2,3]] [[0,1],[1,2,3]] [[0,1],[2,3],[4]] [[0,1],[2,3,5]] [0,1]",
		"set-cover":           "[0,1] [0,2,2] [0,2,3]",
		"subset-sum":          "[2,2] [1,2] [0,3] [6]",
		"knapsack":            "[1,2] [1,1] [3] []",
		"tsp":                 "[0,1,2,3] [0,1,2,2,0] [0,1,2,3,1] [0,1,0,2,3,0] [0,1,2,4,0]",
		"meetings": `[[0,0,9],[0,0,13]] [[0,0,9],[1,1,10]] [[0,0,9],[2,0,10]] [[1,0,9]] [[0,0,11]] [[0,0,16]]
			[[0,0,8]] [[0,2,9]] [[3,0,9]] [[0,0]] [[0,0,9223372036854775807]] []`,
	} {
		for list := range strings.FieldsSeq(lists) {
			judgement := example(t, name).Judge("Answer: "+list, 1)
			if judgement.Feasible || judgement.Quality != 0 || judgement.Reward() != infeasibleReward {
				t.Errorf("%s %s: %+v", name, list, judgement)
			}
		}
	}
}

func TestMalformedInstancesAreRefused(t *testing.T) {
	malformed := []string{
		"",
		"{}",
		"null",
		`{"vertices":2,"edges":[[0,2]]}`,
		`{"vertices":2,"edges":[[0]]}`,
		`{"distances":[[0,1],[1]]}`,
	}
	for _, kind := range Kinds {
		for _, text := range malformed {
			if _, err := Read(kind.Name, text); err == nil {
				t.Errorf("%s accepts %s", kind.Name, text)
			}
		}
	}
}

func TestABaselineScoresOneAgainstItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := random.New("test", rapid.Int64().Draw(t, "seed"))
		level := rapid.IntRange(1, Levels).Draw(t, "level")
		for _, kind := range Kinds {
			drawn := kind.Draw(r, level)
			baseline := drawn.Solve()
			decoded, err := Read(kind.Name, drawn.JSON())
			if err != nil {
				t.Fatal(err)
			}
			judgement := decoded.Judge(baseline.Solution, baseline.Objective)
			isFullMarks := judgement.Quality == 1 && judgement.Reward() == fullReward
			if !isFullMarks || judgement.Answer != baseline.Answer || baseline.Objective < 1 {
				t.Fatalf("%s %s: %+v gets %+v", kind.Name, drawn.JSON(), baseline, judgement)
			}
			if decoded.Solve() != baseline {
				t.Fatalf("%s %s has two baselines", kind.Name, drawn.JSON())
			}
		}
	})
}

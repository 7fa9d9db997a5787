package page

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

// ramp goes from one value to another half-way through 40 steps.
func ramp(from, to float64) (points []Point) {
	for step := range 40 {
		points = append(points, Point{float64(step), []float64{from, to}[step/20]})
	}
	return points
}

const heldOut = "eval"

func TestTroublesAreNamedWithWhatToTry(t *testing.T) {
	for want, curves := range map[string]map[string][]Point{
		"": {flat: ramp(0.9, 0.5), truncated: ramp(0.9, 0.1), entropy: ramp(1.5, 0.2), gap: ramp(0.04, 0.04), unscored: ramp(0, 0), heldOut: {{0, 0.5}, {9, 0.45, 0.4, 0.52}}},
		"90% of groups are flat: all their rewards are equal, so they teach nothing. The model solves": {flat: ramp(0, 0.9), accuracy: ramp(0.5, 0.95)},
		"nothing. The model hardly ever succeeds":                                                      {flat: ramp(0, 0.9), accuracy: ramp(0, 0.01)},
		"nothing. Raise sample -n":                                                                     {flat: ramp(0, 0.9)},
		"reward has fallen from 0.8 to 0.04":                                                           {reward: ramp(0.8, 0.04)},
		"reward has fallen from -1 to -2":                                                              {reward: ramp(-1, -2)},
		"60% of completions are cut off":                                                               {truncated: ramp(0, 0.6)},
		"Entropy has collapsed from 1 to 0.05":                                                         {entropy: ramp(1, 0.05)},
		"are 0.05 from the trainer's, against 0.01 at first":                                           {gap: ramp(0.01, 0.05)},
		"no reward to 30% of rows":                                                                     {unscored: ramp(0, 0.3)},
		"fallen from 0.6 at step 5 to 0.4":                                                             {heldOut: {{0, 0.1}, {5, 0.6}, {9, 0.4, 0.3, 0.5}}},
	} {
		r := &Run{Curves: curves}
		if curves[heldOut] != nil {
			r.benchmarks = []benchmark{{Curve: heldOut}}
		}
		found := r.troubles()
		if len(found) != min(1, len(want)) || want != "" && !strings.Contains(found[0].Sign+" "+found[0].Advice, want) {
			t.Errorf("got %q, want %q", found, want)
		}
	}
}

func TestALongRunKeepsToItsBudgetAndItsPromptsCanBeFollowed(t *testing.T) {
	const steps, prompts, cost = 1000, 40, rowCost + 10
	rows := make([]format.Object, prompts)
	for i := range rows {
		rows[i] = format.Object{{Name: "prompt", Value: fmt.Sprint(i)}, {Name: "tokens", Value: make([]int32, 10)}}
	}
	for _, share := range []float64{0.2, 0.001} {
		r := &Run{Prompts: map[string][]int64{}, groups: map[int64][]*group{}}
		c := collector{run: r, total: steps * prompts * cost, budget: share * steps * prompts * cost, steps: steps}
		for step := range steps {
			if c.wants(step) {
				if err := c.add(int64(step), format.FromRows(rows)); err != nil {
					t.Fatal(err)
				}
			}
		}
		if c.spent > 1.2*c.budget || c.spent < c.budget/2 || r.Steps[0] != 0 || !slices.Contains(r.Steps, steps-1) {
			t.Errorf("%g of a budget of %g went to %d steps", c.spent, c.budget, len(r.Steps))
		}
		for prompt, shown := range r.Prompts {
			if !slices.Equal(shown, r.Steps) {
				t.Errorf("%s is in %d of %d steps", prompt, len(shown), len(r.Steps))
			}
		}
	}
}

func TestNoiseIsSeldomTakenForAFallingReward(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, steps := range []int{10, 30, 400} {
		alarms := 0
		for range 200 {
			var points []Point
			for step := range steps {
				points = append(points, Point{float64(step), 0.4 + 0.12*random.NormFloat64()})
			}
			if _, _, fell := fall(points); fell {
				alarms++
			}
		}
		if alarms > 10 {
			t.Errorf("%d of 200 steady runs of %d steps are said to fall", alarms, steps)
		}
	}
}

func TestOnlyRunsThatAreNamedAsSeedsMerge(t *testing.T) {
	for given, want := range map[string]string{
		"a:0 b:1 c:2":                         "a b c",
		"own-0:0 own-1:1 plain-2:2 plain-3:3": "own-0 own-0 plain-2 plain-2",
		"a:0 a-seed1:1 a_s2:2 a/3:3 as4:4":    "a a a a as4",
		"seed0/a:0 seed1/a:1 seed2/b:2":       "seed0/a seed0/a seed2/b",
		"a-0:0 a-s0:0 a-1:1":                  "a-0 a-s0 a-1",
		"a:0 b:0":                             "a b",
		"a0:0 b0:0 b1:1 a1:1":                 "a0 b0 b0 a0",
		"v1-s0:0 v2-s0:0 v1-s1:1 v2-s1:1":     "v1-s0 v2-s0 v1-s0 v2-s0",
		"one:0 two:1 three:0 four:1":          "one two three four",
		"one:0 two:0 three:1 four:1":          "one two three four",
		"v1:7 v2:8":                           "v1 v2",
	} {
		var runs []*Run
		for text := range strings.FieldsSeq(given) {
			name, seed, _ := strings.Cut(text, ":")
			runs = append(runs, &Run{Name: name, seed: seed, settings: "alike"})
		}
		nameFamilies(runs)
		var got []string
		for _, r := range runs {
			got = append(got, r.Family)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", given, got, want)
		}
	}
}

func TestAbsolutePathsStayOffThePage(t *testing.T) {
	paths := []string{"/home/me/a/run", "/home/me/b/run", "/home/me/other/", "runs/mine"}
	for i, want := range []string{"a/run", "b/run", "other", "runs/mine"} {
		if got := ShortName(paths[i], paths); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

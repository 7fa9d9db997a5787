package page

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

type curves = map[string][]Point

// jump returns a curve that has one value for 20 steps, and another for the next 20.
func jump(before, after float64) []Point {
	var points []Point
	for step := range 40 {
		value := before
		if step >= 20 {
			value = after
		}
		points = append(points, Point{float64(step), value})
	}
	return points
}

const heldOutCurve = "eval"

func troublesOf(c curves) []Trouble {
	r := &Run{Curves: c}
	if c[heldOutCurve] != nil {
		r.benchmarks = []benchmark{{Curve: heldOutCurve}}
	}
	return r.findTroubles()
}

func TestHealthyRunHasNoTroubles(t *testing.T) {
	found := troublesOf(curves{
		flatGroupsCurve: jump(0.9, 0.5),
		truncatedCurve:  jump(0.9, 0.1),
		entropyCurve:    jump(1.5, 0.2),
		logprobGapCurve: jump(0.04, 0.04),
		unscoredCurve:   jump(0, 0),
		heldOutCurve:    {{0, 0.5}, {9, 0.45, 0.4, 0.52}},
	})
	if len(found) > 0 {
		t.Errorf("got %q", found)
	}
}

func TestEachTroubleIsNamedWithWhatToTry(t *testing.T) {
	for _, c := range []struct {
		curves curves
		want   string
	}{
		{
			curves{flatGroupsCurve: jump(0, 0.9), accuracyCurve: jump(0.5, 0.95)},
			"90% of groups are flat: all their rewards are equal, so they teach nothing. The model solves",
		},
		{curves{flatGroupsCurve: jump(0, 0.9), accuracyCurve: jump(0, 0.01)}, "nothing. The model hardly ever succeeds"},
		{curves{flatGroupsCurve: jump(0, 0.9)}, "nothing. Raise sample -n"},
		{curves{rewardCurve: jump(0.8, 0.04)}, "reward has fallen from 0.8 to 0.04"},
		{curves{rewardCurve: jump(-1, -2)}, "reward has fallen from -1 to -2"},
		{curves{truncatedCurve: jump(0, 0.6)}, "60% of completions are cut off"},
		{curves{entropyCurve: jump(1, 0.05)}, "Entropy has collapsed from 1 to 0.05"},
		{curves{logprobGapCurve: jump(0.01, 0.05)}, "are 0.05 from the trainer's, against 0.01 at first"},
		{curves{unscoredCurve: jump(0, 0.3)}, "no reward to 30% of rows"},
		{curves{heldOutCurve: {{0, 0.1}, {5, 0.6}, {9, 0.4, 0.3, 0.5}}}, "fallen from 0.6 at step 5 to 0.4"},
	} {
		found := troublesOf(c.curves)
		if len(found) != 1 || !strings.Contains(found[0].Sign+" "+found[0].Advice, c.want) {
			t.Errorf("got %q, want %q", found, c.want)
		}
	}
}

func TestLongRunKeepsToItsBudgetAndShowsTheSamePromptsInEveryStep(t *testing.T) {
	const (
		steps     = 1000
		prompts   = 40
		tokens    = 10
		totalCost = steps * prompts * (rowCost + tokens)
	)
	rows := make([]format.Object, prompts)
	for i := range rows {
		rows[i] = format.Object{{Name: "prompt", Value: fmt.Sprint(i)}, {Name: "tokens", Value: make([]int32, tokens)}}
	}
	for _, share := range []float64{0.2, 0.001} {
		r := newRun("long")
		c := collector{run: r, totalCost: totalCost, budget: share * totalCost, steps: steps}
		for step := range steps {
			if !c.wantsStep(step) {
				continue
			}
			if err := c.addStep(int64(step), format.FromRows(rows)); err != nil {
				t.Fatal(err)
			}
		}
		if c.spent > 1.2*c.budget || c.spent < c.budget/2 {
			t.Errorf("%g of a budget of %g was spent", c.spent, c.budget)
		}
		if r.Steps[0] != 0 || !slices.Contains(r.Steps, steps-1) {
			t.Errorf("the first or the last step is missing from %v", r.Steps)
		}
		for prompt, shownIn := range r.Prompts {
			if !slices.Equal(shownIn, r.Steps) {
				t.Errorf("%s is in %d of %d steps", prompt, len(shownIn), len(r.Steps))
			}
		}
	}
}

func TestNoiseIsSeldomTakenForAFallingReward(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, steps := range []int{10, 30, 400} {
		falseAlarms := 0
		for range 200 {
			var points []Point
			for step := range steps {
				points = append(points, Point{float64(step), 0.4 + 0.12*random.NormFloat64()})
			}
			_, _, fell := detectFall(points)
			if fell {
				falseAlarms++
			}
		}
		if falseAlarms > 10 {
			t.Errorf("%d of 200 steady runs of %d steps are said to fall", falseAlarms, steps)
		}
	}
}

func TestOnlyRunsThatAreNamedAsSeedsFormAFamily(t *testing.T) {
	// Each run is NAME:SEED, and the result is the family of each.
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
		assignFamilies(runs)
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
		got := ShortName(paths[i], paths)
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

package report

import (
	"fmt"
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

func TestTroublesAreNamedWithWhatToTry(t *testing.T) {
	for want, curves := range map[string]map[string][]Point{
		"": {flat: ramp(0.9, 0.5), truncated: ramp(0.9, 0.1), entropy: ramp(1.5, 0.2), gap: ramp(0.04, 0.04), unscored: ramp(0, 0), heldOut: {{0, 0.5}, {9, 0.45, 0.4, 0.52}}},
		"90% of groups are flat: all their rewards are equal, so they teach nothing. The model solves": {flat: ramp(0, 0.9), accuracy: ramp(0.5, 0.95)},
		"nothing. The model hardly ever succeeds":                                                      {flat: ramp(0, 0.9), accuracy: ramp(0, 0.01)},
		"nothing. Raise sample -n":                                                                     {flat: ramp(0, 0.9)},
		"60% of completions are cut off":                                                               {truncated: ramp(0, 0.6)},
		"Entropy has collapsed from 1 to 0.05":                                                         {entropy: ramp(1, 0.05)},
		"are 0.05 from the trainer's, against 0.01 at first":                                           {gap: ramp(0.01, 0.05)},
		"no reward to 30% of rows":                                                                     {unscored: ramp(0, 0.3)},
		"fallen from 0.6 at step 5 to 0.4":                                                             {heldOut: {{0, 0.1}, {5, 0.6}, {9, 0.4, 0.3, 0.5}}},
	} {
		found := troubles(curves)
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

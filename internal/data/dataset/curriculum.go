package dataset

import (
	"cmp"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/method"
)

// A Curriculum weighs each prompt by how the model has done on it.
type Curriculum interface {
	// Learn takes the share of one group's rows that were correct.
	Learn(promptID string, accuracy float64)
	// LogWeight is the logarithm of the prompt's weight in a draw.
	LogWeight(promptID string) float64
}

// Curricula are the choices of --curriculum.
var Curricula = method.NewRegistry("curriculum",
	method.Simple("gaussian", "favours prompts whose running pass rate is near a half", []method.Setting{
		method.Float("sigma", 0.35, "the width of the bell").Min(1e-6),
		method.Float("momentum", 0.9, "the share of a pass rate that stays when a group is seen").Min(0).Max(1),
	}, func(v method.Values) Curriculum {
		return gaussian{v.Float("sigma"), v.Float("momentum"), map[string]float64{}}
	}),
)

type gaussian struct {
	sigma, momentum float64
	offCentre       map[string]float64 // the pass rate less a half, so 0 for a prompt not yet seen
}

func (g gaussian) Learn(id string, accuracy float64) {
	g.offCentre[id] = g.momentum*g.offCentre[id] + (1-g.momentum)*(accuracy-0.5)
}

func (g gaussian) LogWeight(id string) float64 {
	return -g.offCentre[id] * g.offCentre[id] / (2 * g.sigma * g.sigma)
}

// Teach gives a curriculum the verified rollouts of one step.
func Teach(c Curriculum, rows *format.Batch) error {
	ids, idsErr := format.PromptIDs(rows)
	groups, groupsErr := format.Groups(rows)
	correct, noVerdict, correctErr := format.Correct.Nullable(rows)
	_, noReward, rewardErr := format.Reward.Optional(rows)
	if err := cmp.Or(idsErr, groupsErr, correctErr, rewardErr); err != nil {
		return err
	}
	var firsts []int
	scored, right := map[string]float64{}, map[string]float64{}
	for i, group := range groups {
		if noVerdict[i] && !noReward[i] {
			return format.MissingVerdict(rows, i)
		} else if noVerdict[i] {
			continue
		}
		if scored[group]++; scored[group] == 1 {
			firsts = append(firsts, i)
		}
		if correct[i] {
			right[group]++
		}
	}
	for _, i := range firsts {
		c.Learn(ids[i], right[groups[i]]/scored[groups[i]])
	}
	return nil
}

// drawByWeight picks n places among ids without replacement, starting over if there are too few.
// Sorting by log-weight plus Gumbel noise is the same as drawing them one by one.
func drawByWeight(c Curriculum, ids []string, n int, stream *random.Stream) (picks []int) {
	for len(picks) < n {
		keys, places := make([]float64, len(ids)), make([]int, len(ids))
		for i, id := range ids {
			keys[i], places[i] = c.LogWeight(id)-math.Log(-math.Log(stream.Uniform())), i
		}
		slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(keys[b], keys[a]) })
		picks = append(picks, places[:min(len(places), n-len(picks))]...)
	}
	return picks
}

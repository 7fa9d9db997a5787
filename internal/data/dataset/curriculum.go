package dataset

import (
	"cmp"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A Curriculum weighs each prompt by how well the model has done on it so far.
// It needs no saved state, because a resumed run calls Observe again for all the stored rollouts.
type Curriculum interface {
	// Observe takes the share of correct rollouts in one group.
	Observe(promptID string, accuracy float64)
	// LogWeight returns the logarithm of the weight with which the prompt is drawn.
	LogWeight(promptID string) float64
}

// Curricula is the table of the choices of `prompts --curriculum`. Each curriculum has a file of its own.
var Curricula = method.NewRegistry("curriculum",
	gaussianCurriculum,
)

// ObserveStep shows a curriculum the accuracy of each group in one step's verified rollouts.
func ObserveStep(curriculum Curriculum, rollouts *format.Batch) error {
	ids, idsErr := format.PromptIDs(rollouts)
	groups, groupsErr := format.Groups(rollouts)
	scan := format.NewScanner(rollouts)
	correct := format.Correct.RequireNullable(scan)
	rewards := format.Reward.Lookup(scan)
	if err := cmp.Or(idsErr, groupsErr, scan.Err()); err != nil {
		return err
	}
	var firstRows []int // the first judged row of each group, in order
	judged := map[string]float64{}
	passed := map[string]float64{}
	for i, group := range groups {
		if !correct.Has(i) {
			if rewards.Has(i) {
				return format.MissingVerdict(rollouts, i)
			}
			continue // the row could not be scored
		}
		if judged[group] == 0 {
			firstRows = append(firstRows, i)
		}
		judged[group]++
		if correct.Values[i] {
			passed[group]++
		}
	}
	for _, i := range firstRows {
		curriculum.Observe(ids[i], passed[groups[i]]/judged[groups[i]])
	}
	return nil
}

// drawByWeight returns count indices into ids, drawn without replacement. If count exceeds len(ids), it draws all
// ids and then starts again.
// It uses the Gumbel top-k trick: sorting by log-weight plus Gumbel noise is the same as drawing one by one.
func drawByWeight(curriculum Curriculum, ids []string, count int, stream *random.Stream) []int {
	var picks []int
	for len(picks) < count {
		keys := make([]float64, len(ids))
		ranking := make([]int, len(ids))
		for i, id := range ids {
			keys[i] = curriculum.LogWeight(id) - math.Log(-math.Log(stream.Uniform()))
			ranking[i] = i
		}
		slices.SortStableFunc(ranking, func(a, b int) int { return cmp.Compare(keys[b], keys[a]) })
		taken := min(len(ranking), count-len(picks))
		picks = append(picks, ranking[:taken]...)
	}
	return picks
}

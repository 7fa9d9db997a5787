package update

// This file makes a step's rows into what a reward model is trained on.

import (
	"errors"
	"fmt"
	"math"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// addScoredRows adds the candidates that have a reward, each with the one token at which its score is read.
// Candidates has an entry for each row of the step, which is nil if the row is not trained on.
func (r *stepReader) addScoredRows(data *stepData, candidates []*loss.Row) error {
	text, err := r.text()
	if err != nil {
		return err
	}
	texts := make([][]int32, len(candidates))
	for i, row := range candidates {
		if row == nil || math.IsNaN(row.Reward) { // an unscorable row is not a bad one
			continue
		}
		ids, err := text.WholeText(data.rows, i)
		if err != nil {
			return err
		}
		if ids == nil {
			continue
		}
		data.rollouts[i].Completion = ids // so that the metrics give the texts' lengths
		err = errors.Join(r.checkRow(data, row), policy.CheckWholeText(ids, r.arch))
		tooLong := errors.Is(err, policy.ErrTooLong)
		data.set.step.Report("frac_too_long", indicator(tooLong))
		switch {
		case tooLong:
			data.tooLong = fmt.Errorf("%s: %w", data.rows.Where(i), err)
		case err != nil:
			return fmt.Errorf("%s: %w", data.rows.Where(i), err)
		default:
			texts[i] = ids
		}
	}
	for i, example := range policy.PooledExamples(texts, data.groups, r.arch) {
		if example != nil {
			candidates[i].Tokens = []loss.Token{{SamplerLogProb: math.NaN()}}
			data.set.add(example, candidates[i])
		}
	}
	return nil
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

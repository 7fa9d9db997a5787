package main

import (
	"context"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/train"
)

// examplesOf returns the rows with all their completions' tokens scored.
func examplesOf(rows []row, temperature float32) []*train.Example {
	var examples []*train.Example
	for _, r := range rows {
		e := &train.Example{Prompt: r.Prompt, Completion: r.Completion, Temperature: temperature}
		for i := range r.Completion {
			e.Scored = append(e.Scored, i)
		}
		examples = append(examples, e)
	}
	return examples
}

// policyGradient is a [train.Objective]. Its loss is minus the sum, over all tokens,
// of advantage × log-probability + bonus × entropy.
type policyGradient struct {
	rows     []row
	examples []*train.Example
	bonus    float64
	// logProbs has the latest log-probabilities of each row.
	logProbs [][]float64
}

func newPolicyGradient(rows []row, entropyBonus float64) *policyGradient {
	return &policyGradient{
		rows:     rows,
		examples: examplesOf(rows, 1),
		bonus:    entropyBonus,
		logProbs: make([][]float64, len(rows)),
	}
}

func (p *policyGradient) Begin() (train.Work, error) {
	return train.Work{Examples: p.examples, EntropyGrad: p.bonus != 0}, nil
}

func (*policyGradient) Prepare(context.Context, [][]*train.Example) error { return nil }

func (p *policyGradient) Gradients(microBatch []*train.Example, scores []train.Scores) ([]train.Gradient, error) {
	gradients := make([]train.Gradient, len(microBatch))
	for i, e := range microBatch {
		index := slices.Index(p.examples, e)
		p.logProbs[index] = scores[i].LogProbs
		gradients[i].LogProbs = slices.Repeat([]float64{-p.rows[index].Advantage}, len(e.Scored))
		if p.bonus != 0 {
			gradients[i].Entropy = slices.Repeat([]float64{-p.bonus}, len(e.Scored))
		}
	}
	return gradients, nil
}

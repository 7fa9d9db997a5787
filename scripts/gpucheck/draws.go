package main

// This file checks sampling at random. Its tokens differ from device to device, so no stored result can serve.
// They are compared with the device's own scores, which the references vouch for.

import (
	"fmt"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

// drawing is hot enough that the rows of a group part ways at once.
var drawing = nn.Sampling{Temperature: 2, TopK: 40, TopP: 0.7}

// maxOutside is the share of draws that may lie outside top-k and top-p, as rounding moves tokens across their edge.
const maxOutside = 0.02

func (s subject) checkDraws(runtime model.Runtime, dir string, within tolerance) ([]finding, error) {
	m, err := s.load(runtime, dir, false)
	if err != nil {
		return nil, err
	}
	defer m.Free()
	rows := s.task().Rows
	rollouts, err := sampleLike(m, rows, drawing)
	if err != nil {
		return nil, fmt.Errorf("sampling at random: %w", err)
	}
	for i := range rows {
		rows[i].Completion = rollouts[i].Tokens
	}
	scores, err := score(m, examplesOf(rows, drawing.Temperature))
	if err != nil {
		return nil, fmt.Errorf("scoring the random draws: %w", err)
	}
	return judgeDraws(rollouts, scores, within), nil
}

func judgeDraws(rollouts []generate.Rollout, scores []train.Scores, within tolerance) []finding {
	var gap, draws, outside, quantiles float64
	k := drawing.TopK
	for i, rollout := range rollouts {
		gap = max(gap, modeltest.MaxGap(rollout.LogProbs, train.ToFloat32(scores[i].LogProbs)))
		for j, token := range rollout.Tokens {
			draws++
			quantile, allowed := quantileOf(token, scores[i].TopIDs[j*k:][:k], scores[i].TopLogProbs[j*k:][:k])
			if allowed {
				quantiles += quantile
			} else {
				outside++
			}
		}
	}
	// The quantiles of fair draws have a mean of 1/2, and a variance of at most 1/12. Allow four standard errors.
	mean := quantiles / (draws - outside)
	slack := 4 * math.Sqrt(1/(12*draws))
	return []finding{
		{
			right: gap <= within.gap,
			text:  fmt.Sprintf("random draws against their scores: they differ by up to %.1e (limit %.0e)", gap, within.gap),
		},
		{
			right: outside/draws <= maxOutside && math.Abs(mean-0.5) <= slack,
			text: fmt.Sprintf("top-k and top-p: %.1f%% of %.0f draws lie outside (limit %.0f%%), "+
				"and their mean quantile is %.3f (0.5 ± %.3f)", 100*outside/draws, draws, 100*maxOutside, mean, slack),
		},
	}
}

// quantileOf returns the middle of a token's share of the distribution after top-p, and whether top-p allows it.
// The ids are the top k tokens, with the likeliest first.
func quantileOf(token int32, ids []int32, logProbs []float64) (quantile float64, allowed bool) {
	before := make([]float64, len(ids)+1) // the probability of the likelier tokens
	for i, logProb := range logProbs {
		before[i+1] = before[i] + math.Exp(logProb)
	}
	kept, _ := slices.BinarySearch(before, drawing.TopP*before[len(ids)])
	rank := slices.Index(ids[:kept], token)
	if rank < 0 {
		return 0, false
	}
	return (before[rank] + before[rank+1]) / 2 / before[kept], true
}

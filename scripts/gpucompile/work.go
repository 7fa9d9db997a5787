package main

// This file has the work of each stage. Only its shapes matter, as every result of the device reads as zeros.

import (
	"context"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

// A step has 8 prompts, each with a group of completions.
const (
	groupSize = 8
	rows      = 8 * groupSize
)

type workload struct{ promptTokens, completionTokens int }

func (w workload) promptOf(row int) []int32 {
	return slices.Repeat([]int32{int32(row / groupSize)}, w.promptTokens)
}

func (w workload) examples(count int) []*train.Example {
	examples := make([]*train.Example, count)
	for row := range examples {
		e := &train.Example{Prompt: w.promptOf(row), Completion: make([]int32, w.completionTokens), Temperature: 1}
		for i := range e.Completion {
			e.Scored = append(e.Scored, i)
		}
		examples[row] = e
	}
	return examples
}

func sample(m *model.Model, step workload) {
	sampler := generate.Sampler{Model: m, Settings: generate.Settings{
		Sampling:  nn.Sampling{Temperature: 1, TopK: 50, TopP: 0.95},
		MaxTokens: step.completionTokens,
	}}
	defer sampler.Free()
	requests := make([]generate.Request, rows)
	for row := range requests {
		requests[row].Prompt = step.promptOf(row)
	}
	must(sampler.Sample(context.Background(), requests, nil))
}

func update(m *model.Model, step workload) { trainOn(m, step.examples(rows)) }

// distil also brings in score's programs for the likeliest tokens, polarity and hidden states.
func distil(m *model.Model, step workload) {
	examples := step.examples(2)
	how := train.Scoring{
		BatchTokens: train.DefaultBatchTokens(m.Runtime, m.Config),
		Likeliest:   100,
		Polarity:    true,
		Layers:      []int{1, len(m.Layers)},
	}
	keepIDs := func(e *train.Example, scores train.Scores) { e.TopIDs = scores.TopIDs }
	check(train.Score(context.Background(), m, examples, how, keepIDs))
	trainOn(m, examples)
}

// trainOn does what update does with two mini-batches: it scores the second in advance, and then trains on each.
func trainOn(m *model.Model, examples []*train.Example) {
	ctx := context.Background()
	batchTokens := train.DefaultBatchTokens(m.Runtime, m.Config)
	optimizer := must(train.Optimizers.New("adamw"))
	trainer := must(train.New(m, train.Settings{Optimizer: optimizer, BatchTokens: batchTokens}))
	defer trainer.Free()
	half := len(examples) / 2
	discard := func(*train.Example, train.Scores) {}
	check(train.Score(ctx, m, examples[half:], train.Scoring{BatchTokens: batchTokens}, discard))
	must(trainer.Update(ctx, likelihood(examples[:half]), 1e-6))
	must(trainer.Update(ctx, likelihood(examples[half:]), 1e-6))
}

// likelihood is the objective that makes every scored token of its examples more likely.
type likelihood []*train.Example

func (l likelihood) Begin() (train.Work, error) { return train.Work{Examples: l}, nil }

func (likelihood) Prepare(context.Context, [][]*train.Example) error { return nil }

func (likelihood) Gradients(microBatch []*train.Example, _ []train.Scores) ([]train.Gradient, error) {
	gradients := make([]train.Gradient, len(microBatch))
	for i, e := range microBatch {
		gradients[i].LogProbs = slices.Repeat([]float64{-1}, len(e.Scored))
	}
	return gradients, nil
}

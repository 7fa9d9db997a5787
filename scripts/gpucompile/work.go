package main

// This file has the work of each stage. Only its shapes matter, as every result of the device reads as zeros.

import (
	"context"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// The types of an adapter's weights in sample and in update.
const (
	frozen  = g.BF16
	trained = g.F32
)

// withLoRA returns a model with an adapter of rank 16.
func withLoRA(runtime model.Runtime, size shapes.Model, dtype g.DType) *model.Model {
	config := size.Config()
	m := must(runtime.Zeros(config, false))
	for _, verdict := range m.KernelVerdicts() {
		check(verdict.Fault)
	}
	check(adapter.NewLoRA(config, 16, 32, 0).AttachTo(m, dtype))
	return m
}

func promptOf(w shapes.Workload, row int) []int32 {
	return slices.Repeat([]int32{int32(row / shapes.GroupSize)}, w.PromptTokens())
}

func examples(w shapes.Workload) []*train.Example {
	all := make([]*train.Example, w.Rows)
	for row := range all {
		e := &train.Example{Prompt: promptOf(w, row), Completion: make([]int32, w.CompletionTokens()), Temperature: 1}
		for i := range e.Completion {
			e.Scored = append(e.Scored, i)
		}
		all[row] = e
	}
	return all
}

// samplingSettings draws with top-p alone, which costs the most.
func samplingSettings(w shapes.Workload, cacheTokens int) generate.Settings {
	return generate.Settings{
		Sampling:    nn.Sampling{Temperature: 1, TopP: 0.95},
		MaxTokens:   w.CompletionTokens(),
		CacheTokens: cacheTokens,
	}
}

func sample(m *model.Model, w shapes.Workload, cacheTokens int) {
	sampler := generate.Sampler{Model: m, Settings: samplingSettings(w, cacheTokens)}
	defer sampler.Free()
	requests := make([]generate.Request, w.Rows)
	for row := range requests {
		requests[row].Prompt = promptOf(w, row)
	}
	must(sampler.Sample(context.Background(), requests, nil))
}

// update does what the stage does with two mini-batches: it scores the second in advance, and then trains on each.
func update(m *model.Model, examples []*train.Example) {
	half := len(examples) / 2
	how := train.Scoring{BatchTokens: train.DefaultBatchTokens(m.Runtime, m.Config)}
	check(train.Score(context.Background(), m, examples[half:], how, func(*train.Example, train.Scores) {}))
	trainOn(m, examples[:half], examples[half:])
}

// distil also brings in score's programs for the likeliest tokens, polarity and hidden states.
func distil(m *model.Model, examples []*train.Example) {
	how := train.Scoring{
		BatchTokens: train.DefaultBatchTokens(m.Runtime, m.Config),
		Likeliest:   100,
		Polarity:    true,
		Layers:      []int{1, len(m.Layers)},
	}
	keepIDs := func(e *train.Example, scores train.Scores) { e.TopIDs = scores.TopIDs }
	check(train.Score(context.Background(), m, examples, how, keepIDs))
	update(m, examples)
}

// trainOn takes a step of AdamW on each mini-batch.
func trainOn(m *model.Model, miniBatches ...[]*train.Example) {
	trainer := must(train.New(m, train.Settings{
		Optimizer:   must(train.Optimizers.New("adamw")),
		BatchTokens: train.DefaultBatchTokens(m.Runtime, m.Config),
	}))
	defer trainer.Free()
	for _, examples := range miniBatches {
		must(trainer.Update(context.Background(), likelihood(examples), 1e-6))
	}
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

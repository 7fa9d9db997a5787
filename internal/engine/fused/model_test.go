//go:build triton

package fused_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/fused"
	"github.com/rlpipe/rlpipe/internal/engine/fused/interpreter"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

// These are the bounds within which the CPU's bfloat16 stays of PyTorch's float32.
const (
	logProbGap       = 0.25
	gradientDistance = 0.1
)

func runtimeWith(t *testing.T, ops nn.Ops) model.Runtime {
	return model.Runtime{Device: mt.Device(t), Ops: ops, DType: g.BF16, Kernels: model.NoKernels}
}

func wantKernels(t *testing.T, want ...string) {
	t.Helper()
	ran := map[string]bool{}
	for _, run := range interpreter.TakeRuns() {
		ran[strings.TrimSuffix(run.Kernel, "_rounded")] = true
	}
	if got := slices.Sorted(maps.Keys(ran)); !slices.Equal(got, want) {
		t.Errorf("the kernels %v ran, want %v", got, want)
	}
}

func TestTrainingMatchesPyTorch(t *testing.T) {
	for _, name := range mt.Families {
		t.Run(name, func(t *testing.T) {
			runtime := runtimeWith(t, interpreted(t, fused.Large))
			// Qwen3's activations are computed again in the backward pass, as its longest example passes the limit.
			m, want, batchTokens := mt.Adapted(t, runtime, name), mt.ReadGolden(t, name).LoRA, 256
			if name == "qwen3" {
				m, want, batchTokens = mt.Trainable(t, runtime, name), mt.ReadGolden(t, name).Full, 40
			}
			objective := mt.GoldenObjective(t, name)
			objective.EntropyBonus = want.EntropyBonus
			trainer := mt.Must(train.New(m, train.Settings{Optimizer: &train.SGD{}, BatchTokens: batchTokens}))(t)
			defer trainer.Free()

			const uphill = -1 // at this rate, a step of SGD moves each weight by its gradient
			for weight, gradient := range mt.Train(t, trainer, objective, 1, uphill) {
				if distance := mt.Distance(mt.Sketch(gradient), want.Grads[weight]); distance > gradientDistance {
					t.Errorf("the gradient of %s is off by %g of its size", weight, distance)
				}
			}
			var logProbs []float64
			for _, e := range objective.Examples {
				logProbs = append(logProbs, objective.Scores[e].LogProbs...)
			}
			if gap := mt.MaxGap(logProbs, want.LogProbs); gap > logProbGap {
				t.Errorf("log-probabilities are off by %g", gap)
			}
			wantKernels(t, "flash_forward", "flash_key_grads", "flash_query_grads")
		})
	}
}

// The plain form in float32, which other tests compare with PyTorch, scores what the kernels have sampled.
// Any kernel may be turned off, so each must also work beside the plain forms of the others.
func TestSamplingMatchesPlainScoring(t *testing.T) {
	for _, c := range []struct {
		model   string
		turnOff func(*fused.Ops)
		want    []string
	}{
		{"llama", func(*fused.Ops) {}, []string{"draw", "flash_forward", "merge_splits", "paged_attention", "project"}},
		{"mistral", func(o *fused.Ops) { o.FlashAttention, o.Sampler = fused.Off, fused.Off },
			[]string{"merge_splits", "paged_attention", "project"}},
		{"qwen3", func(o *fused.Ops) { o.PagedAttention, o.Projection = fused.Off, fused.Off },
			[]string{"draw", "flash_forward"}},
	} {
		t.Run(c.model, func(t *testing.T) {
			load := func(ops nn.Ops) *model.Model {
				m := mt.Load(t, runtimeWith(t, ops), c.model)
				if c.model == "llama" {
					mt.Check(t, adapter.Load(m, mt.Dir(t, "llama-adapter"), false))
				}
				return m
			}
			ops := interpreted(t, fused.Large)
			c.turnOff(&ops)
			sampler := generate.Sampler{Model: load(ops), Settings: generate.Settings{
				Sampling:  nn.Sampling{Temperature: 1, TopK: 40, TopP: 0.95},
				MaxTokens: 4, TokensPerCall: 2, Overlap: true,
			}}
			defer sampler.Free()
			var requests []generate.Request
			for i, e := range mt.ReadGolden(t, c.model).Examples {
				requests = append(requests, generate.Request{Prompt: e.Prompt, Seed: uint64(i)})
			}

			sampled := map[*train.Example][]float32{}
			for i, r := range mt.Must(sampler.Sample(t.Context(), requests, nil))(t) {
				e := &train.Example{Prompt: requests[i].Prompt, Completion: r.Tokens, Scored: []int{0, 1, 2, 3}, Temperature: 1}
				sampled[e] = r.LogProbs
			}
			wantKernels(t, c.want...)
			compare := func(e *train.Example, scores train.Scores) {
				if gap := mt.MaxGap(sampled[e], train.ToFloat32(scores.LogProbs)); gap > logProbGap {
					t.Errorf("log-probabilities are off by %g", gap)
				}
			}
			examples := slices.Collect(maps.Keys(sampled))
			reference := load(nn.Plain{MatmulType: g.F32})
			mt.Check(t, train.Score(t.Context(), reference, examples, train.Scoring{BatchTokens: 256}, compare))
		})
	}
}

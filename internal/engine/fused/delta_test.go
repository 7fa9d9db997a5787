//go:build triton

package fused_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

func TestTheDeltaRuleMatchesPlain(t *testing.T) {
	odd := nn.DeltaHeads{Keys: 2, Values: 4, KeySize: 21, ValueSize: 19}
	wide := nn.DeltaHeads{Keys: 1, Values: 1, KeySize: 128, ValueSize: 72}
	agrees(t,
		fused.Recurring{Heads: odd, Groups: [][]int{{70, 1, 131}, {3}, {2, 9}}},
		fused.Recurring{Heads: wide, Groups: [][]int{{64, 65}}},
		fused.Recurring{Heads: odd, Groups: [][]int{{70, 5}, {3, 66, 1}, {1}}, Stored: true},
		fused.Recurring{Heads: odd, Rows: 7},
		fused.Recurring{Heads: wide, Rows: 3},
	)
}

// A completion goes on from its prompt's state in prefill, in decoding over several calls, and in scoring.
func TestAHybridSamplesAndScoresAsThePlainFormDoes(t *testing.T) {
	family := mt.ReadFamily(t, "qwen3_5")
	dir := family.WriteModel(t)
	load := func(ops nn.Ops) *model.Model {
		m := mt.Must(runtimeWith(t, ops).Load(dir))(t)
		t.Cleanup(m.Free)
		return m
	}
	ops := interpreted(t, fused.Off)
	ops.DeltaChunks = fused.Large
	ops.DeltaSteps = fused.Large
	sampler := generate.Sampler{Model: load(ops), Settings: generate.Settings{
		Sampling: nn.Sampling{Temperature: 1, TopP: 1}, MaxTokens: 4, TokensPerCall: 2, Overlap: true,
	}}
	defer sampler.Free()
	prompt := family.Examples[0].Prompt
	requests := []generate.Request{{Prompt: prompt, Seed: 1}, {Prompt: prompt, Seed: 2}}

	sampled := map[*train.Example][]float32{}
	for _, r := range mt.Must(sampler.Sample(t.Context(), requests, nil))(t) {
		sampled[&train.Example{Prompt: prompt, Completion: r.Tokens, Scored: []int{0, 1, 2, 3}, Temperature: 1}] = r.LogProbs
	}
	wantKernels(t, "delta_forward", "delta_solve", "delta_step")
	compare := func(e *train.Example, scores train.Scores) {
		if gap := mt.MaxGap(sampled[e], train.ToFloat32(scores.LogProbs)); gap > logProbGap {
			t.Errorf("log-probabilities are off by %g", gap)
		}
	}
	for _, scorer := range []*model.Model{sampler.Model, load(nn.Plain{MatmulType: g.F32})} {
		examples := slices.Collect(maps.Keys(sampled))
		mt.Check(t, train.Score(t.Context(), scorer, examples, train.Scoring{BatchTokens: 256}, compare))
	}
}

//go:build triton

package fused_test

import (
	"context"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/fused"
	"github.com/rlpipe/rlpipe/internal/engine/fused/interpreter"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

func TestExpertsMatchPlain(t *testing.T) {
	agrees(t,
		fused.Mixing{Tokens: 1, Active: 1, Experts: 2, Hidden: 1, Width: 1, Rank: 1, Gradients: true},
		fused.Mixing{Tokens: 9, Active: 3, Experts: 40, Hidden: 150, Width: 33, Gradients: true},
		fused.Mixing{Tokens: 170, Active: 2, Experts: 4, Hidden: 40, Width: 300, Rank: 37, Gradients: true},
	)
}

// Decoding is as fast as its weights are read, so what the kernel moves must not grow with the experts left unchosen.
func TestExpertsThatNobodyChoseAreNotRead(t *testing.T) {
	const experts = 64
	trial := fused.Mixing{Tokens: 2, Active: 2, Experts: experts, Hidden: 256, Width: 256}
	mt.Check(t, fused.Compare(mt.Device(t), interpreted(t, fused.Large), trial))
	runs := interpreter.TakeRuns()
	if len(runs) != 2 {
		t.Fatalf("%d kernels ran", len(runs))
	}
	for _, run := range runs {
		ofFourExperts := 4 * run.Inputs[1].Bytes() / experts
		if run.BytesMoved > ofFourExperts*11/10 {
			t.Errorf("%d bytes were moved, and four experts have %d", run.BytesMoved, ofFourExperts)
		}
		if ratio := float64(run.Bytes(nil)) / float64(ofFourExperts); ratio < 0.95 || ratio > 1.05 {
			t.Errorf("%d bytes are counted, and four experts have %d", run.Bytes(nil), ofFourExperts)
		}
	}
}

// The sampler runs as on a GPU, with several tokens in a call. The plain form in float32 then replays its routes.
func TestAMixtureSamplesAndTrainsAsThePlainFormDoes(t *testing.T) {
	const length = 5
	family := mt.ReadFamily(t, "gpt-oss")
	modelDir := family.WriteModel(t)
	adapterDir := family.WriteAdapter(t)
	load := func(runtime model.Runtime, trainable bool) *model.Model {
		m := mt.Must(runtime.Load(modelDir))(t)
		t.Cleanup(m.Free)
		mt.Check(t, adapter.Load(m, adapterDir, trainable))
		return m
	}
	ops := interpreted(t, fused.Off)
	ops.Experts = fused.Large
	withKernels := runtimeWith(t, ops)

	sampler := generate.Sampler{Model: load(withKernels, false), Settings: generate.Settings{
		Sampling:  nn.Sampling{Temperature: 1, TopP: 1},
		MaxTokens: length, TokensPerCall: 2, Overlap: true, RouteStride: 1,
	}}
	defer sampler.Free()
	prompt := []int32{7}
	requests := []generate.Request{{Prompt: prompt, Seed: 1}, {Prompt: prompt, Seed: 2}, {Prompt: prompt, Seed: 3}}
	rollouts := mt.Must(sampler.Sample(t.Context(), requests, nil))(t)
	wantKernels(t, "experts_product")

	var examples []*train.Example
	var sampled []float32
	for _, r := range rollouts {
		scored := []int{0, 1, 2, 3, 4}
		examples = append(examples,
			&train.Example{Prompt: prompt, Completion: r.Tokens, Scored: scored, Temperature: 1, Routes: r.Routes})
		sampled = append(sampled, r.LogProbs...)
	}
	backward := func(runtime model.Runtime) map[string][]float32 {
		settings := train.Settings{Optimizer: &train.SGD{}, BatchTokens: 64, ReplayRoutes: true}
		trainer := mt.Must(train.New(load(runtime, true), settings))(t)
		defer trainer.Free()
		objective := &likelihood{examples: examples}
		gradients := mt.Must(trainer.Gradients(t.Context(), objective))(t)
		gap := mt.MaxGap(train.ToFloat32(objective.logProbs), sampled)
		rerouted := stat.Mean(objective.rerouted, nil)
		if gap > 0.05 || rerouted > 0.1 || len(objective.rerouted) != len(sampled) {
			t.Errorf("%s: log-probabilities are off by %g, and %g of the routes differ", runtime, gap, rerouted)
		}
		return gradients
	}
	got := backward(withKernels)
	wantKernels(t, "experts_product", "experts_weight_grad")
	for name, want := range backward(mt.Must(model.NewRuntime(mt.Device(t), "f32", model.NoKernels))(t)) {
		if distance := mt.Distance(got[name], want); distance > gradientDistance {
			t.Errorf("the gradient of %s is off by %g of its size", name, distance)
		}
	}
}

// likelihood is the sum of some examples' log-probabilities. They must fit one micro-batch.
type likelihood struct {
	examples           []*train.Example
	logProbs, rerouted []float64
}

func (l *likelihood) Begin() (train.Work, error) { return train.Work{Examples: l.examples}, nil }

func (*likelihood) Prepare(context.Context, [][]*train.Example) error { return nil }

func (l *likelihood) Gradients(_ []*train.Example, scores []train.Scores) ([]train.Gradient, error) {
	var gradients []train.Gradient
	for _, s := range scores {
		l.logProbs = append(l.logProbs, s.LogProbs...)
		l.rerouted = append(l.rerouted, s.Rerouted...)
		gradients = append(gradients, train.Gradient{LogProbs: slices.Repeat([]float64{1}, len(s.LogProbs))})
	}
	return gradients, nil
}

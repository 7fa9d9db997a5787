package model_test

// These tests compare every case in testdata/families with transformers and PEFT. To add one, see docs/extending.md.

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/modeldir"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// float32Tolerance bounds the gap in any log-probability, and the relative distance of each gradient.
const float32Tolerance = 1e-3

// A subject is a case whose model and LoRA have been written.
type subject struct {
	mt.Family
	modeldir.Stored
	batchTokens int // of a micro-batch; 0 holds all the examples
}

func newSubject(t *testing.T, name string) subject {
	family := mt.ReadFamily(t, name)
	return subject{Family: family, Stored: modeldir.Stored{Dir: family.WriteModel(t), Adapter: family.WriteAdapter(t)}}
}

func eachFamily(t *testing.T, test func(*testing.T, subject)) {
	for _, name := range mt.FamilyNames(t) {
		t.Run(name, func(t *testing.T) { test(t, newSubject(t, name)) })
	}
}

func (s subject) adapted(t *testing.T, runtime model.Runtime, trainable bool) *model.Model {
	m := mt.Must(runtime.Load(s.Dir))(t)
	t.Cleanup(m.Free)
	mt.Check(t, adapter.Load(m, s.Stored.Adapter, trainable))
	return m
}

func (s subject) trainable(t *testing.T, runtime model.Runtime) *model.Model {
	m := mt.Must(runtime.LoadTrainable(s.Dir, nil))(t)
	t.Cleanup(m.Free)
	return m
}

// sample draws the examples' completions again, from their seeds.
func (s subject) sample(t *testing.T, m *model.Model) []generate.Rollout {
	longest := len(s.Examples[0].Completion)
	var requests []generate.Request
	for _, e := range s.Examples {
		requests = append(requests, generate.Request{Prompt: e.Prompt, Seed: e.Seed, Spent: longest - len(e.Completion)})
	}
	sampling := nn.Sampling{Temperature: s.Examples[0].Temperature, TopP: 1}
	sampler := generate.Sampler{Settings: generate.Settings{Sampling: sampling, MaxTokens: longest}, Model: m}
	defer sampler.Free()
	return mt.Must(sampler.Sample(t.Context(), requests, nil))(t)
}

func (s subject) compareSampling(t *testing.T, m *model.Model) {
	var logProbs []float32
	for i, rollout := range s.sample(t, m) {
		if !slices.Equal(rollout.Tokens, s.Examples[i].Completion) {
			t.Errorf("row %d: sampled %v, want %v", i, rollout.Tokens, s.Examples[i].Completion)
		}
		logProbs = append(logProbs, rollout.LogProbs...)
	}
	gap := mt.MaxGap(logProbs, train.ToFloat32(s.LoRA.LogProbs))
	if gap > float32Tolerance {
		t.Errorf("the sampler's log-probabilities are off by %g", gap)
	}
	t.Logf("sampling: worst log-probability %.1e", gap)
}

// backward returns the examples' log-probabilities, and a sketch of each gradient as the files would hold it.
func (s subject) backward(t *testing.T, m *model.Model, entropyBonus float64) mt.Measured {
	objective := s.Objective()
	objective.EntropyBonus = entropyBonus
	trainer := mt.Must(train.New(m, train.Settings{Optimizer: &train.SGD{}, BatchTokens: cmp.Or(s.batchTokens, 256)}))(t)
	defer trainer.Free()
	gradients := mt.Must(trainer.Gradients(t.Context(), objective))(t)
	got := mt.Measured{Grads: map[string][]float64{}}
	for _, e := range objective.Examples {
		got.LogProbs = append(got.LogProbs, objective.Scores[e].LogProbs...)
	}

	dir := t.TempDir()
	if m.Adapter != nil {
		stored := mt.Must(adapter.Read(s.Stored.Adapter, m.Config))(t)
		for name, tensor := range stored.Tensors {
			stored.Tensors[name] = safetensors.FromFloats(gradients[name], tensor.Dims...)
		}
		mt.Check(t, stored.Save(folder.At(dir), m.Config, adapter.Base{Name: "base"}))
		for name, tensor := range readTensors(t, filepath.Join(dir, adapter.WeightsFile)) {
			got.Grads[name] = mt.Sketch(tensor.Floats())
		}
		return got
	}
	mt.Check(t, modeldir.Save(folder.At(dir), m, func(name string) ([]byte, error) {
		return safetensors.FromFloats(gradients[name]).Data, nil
	}))
	for name, tensor := range readTensors(t, filepath.Join(dir, model.WeightsFile)) {
		got.Grads[name] = mt.Sketch(tensor.Floats())
	}
	for name := range s.carried(t) {
		delete(got.Grads, name)
	}
	return got
}

func readTensors(t *testing.T, path string) map[string]safetensors.Tensor {
	file := mt.Must(safetensors.Open(path))(t)
	t.Cleanup(file.Close)
	return file.Tensors
}

func (s subject) carried(t *testing.T) map[string]safetensors.Tensor {
	files := mt.Must(model.OpenFiles(s.Dir))(t)
	t.Cleanup(files.Close)
	return files.Carried
}

func (s subject) compareTraining(t *testing.T, m *model.Model, want mt.Measured) {
	got := s.backward(t, m, want.EntropyBonus)
	gap := mt.MaxGap(got.LogProbs, want.LogProbs)
	if gap > float32Tolerance {
		t.Errorf("the trainer's log-probabilities are off by %g", gap)
	}
	worst := 0.0
	for _, name := range slices.Sorted(maps.Keys(want.Grads)) {
		distance := mt.Distance(got.Grads[name], want.Grads[name])
		if distance > float32Tolerance {
			t.Errorf("the gradient of %s is off by %g of its size", name, distance)
		}
		worst = max(worst, distance)
	}
	for name, sketch := range got.Grads {
		if want.Grads[name] == nil && !slices.Equal(sketch, mt.Sketch(nil)) {
			t.Errorf("%s has a gradient, and has none in transformers", name)
		}
	}
	t.Logf("training %d tensors: worst log-probability %.1e, worst gradient %.1e", len(want.Grads), gap, worst)
}

func (s subject) compare(t *testing.T, runtime model.Runtime) {
	adapted := s.adapted(t, runtime, true)
	s.compareSampling(t, adapted)
	s.compareTraining(t, adapted, s.LoRA)
	s.compareTraining(t, s.trainable(t, runtime), s.Full)
}

func TestFamiliesMatchTransformers(t *testing.T) {
	eachFamily(t, func(t *testing.T, s subject) { s.compare(t, mt.Runtime(t, "f32")) })
}

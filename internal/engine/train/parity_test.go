package train_test

import (
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

func plainSGD() train.Settings { return train.Settings{Optimizer: &train.SGD{}, BatchTokens: 256} }

func adamW() train.Optimizer { return &train.AdamW{Beta1: 0.9, Beta2: 0.999, Eps: 1e-8} }

// A tolerance bounds the gap in any log-probability or entropy, and the relative distance of each gradient.
type tolerance struct{ gap, distance float64 }

var float32Tolerance = tolerance{gap: 1e-3, distance: 1e-3}

// compareWithPyTorch uses the goldens for LoRA if m has an adapter, and else those for every weight.
func compareWithPyTorch(t *testing.T, m *model.Model, name string, settings train.Settings, within tolerance) {
	t.Helper()
	want := mt.ReadGolden(t, name).Full
	if m.Adapter != nil {
		want = mt.ReadGolden(t, name).LoRA
	}
	objective := mt.GoldenObjective(t, name)
	objective.EntropyBonus = want.EntropyBonus
	trainer := mt.Must(train.New(m, settings))(t)
	defer trainer.Free()
	gradients := mt.Must(trainer.Gradients(t.Context(), objective))(t)

	var logProbs, entropy []float64
	for _, e := range objective.Examples {
		logProbs = append(logProbs, objective.Scores[e].LogProbs...)
		entropy = append(entropy, objective.Scores[e].Entropy...)
	}
	worstGap := max(mt.MaxGap(logProbs, want.LogProbs), mt.MaxGap(entropy, want.Entropy))
	if worstGap > within.gap {
		t.Errorf("log-probabilities or entropies are off by %g", worstGap)
	}
	if len(gradients) != len(want.Grads) {
		t.Errorf("%d weights are trained, want %d", len(gradients), len(want.Grads))
	}
	worstDistance := 0.0
	for weight, gradient := range gradients {
		distance := mt.Distance(mt.Sketch(gradient), want.Grads[weight])
		if distance > within.distance {
			t.Errorf("the gradient of %s is off by %g of its size", weight, distance)
		}
		worstDistance = max(worstDistance, distance)
	}
	t.Logf("worst log-probability or entropy %.1e, worst gradient %.1e", worstGap, worstDistance)
}

func TestLogProbsAndGradientsMatchPyTorch(t *testing.T) {
	for i, runtime := range mt.Runtimes(t, "f32") {
		for _, name := range append(slices.Clone(mt.Families), mt.Wide, mt.Real) {
			t.Run(runtime.Kernels+"/"+name+"/lora", func(t *testing.T) {
				compareWithPyTorch(t, mt.Adapted(t, runtime, name), name, plainSGD(), float32Tolerance)
			})
			if name == mt.Real && i > 0 {
				continue // a gigabyte of weights and gradients is checked once
			}
			t.Run(runtime.Kernels+"/"+name+"/full", func(t *testing.T) {
				compareWithPyTorch(t, mt.Trainable(t, runtime, name), name, plainSGD(), float32Tolerance)
			})
		}
	}
}

// With a limit of 40 tokens, a group is split and the long example is recomputed on the way back.
func TestSmallMicroBatchesMatchPyTorch(t *testing.T) {
	settings := plainSGD()
	settings.BatchTokens = 40
	for _, runtime := range mt.Runtimes(t, "f32") {
		compareWithPyTorch(t, mt.Adapted(t, runtime, "llama"), "llama", settings, float32Tolerance)
	}
}

// bfloat16 keeps 8 bits of each operand, so results are a few parts in a hundred from float32's.
func TestBF16StaysNearPyTorch(t *testing.T) {
	within := tolerance{gap: 0.25, distance: 0.1}
	for _, runtime := range mt.Runtimes(t, "bf16") {
		compareWithPyTorch(t, mt.Adapted(t, runtime, "llama"), "llama", plainSGD(), within)
		compareWithPyTorch(t, mt.Trainable(t, runtime, "llama"), "llama", plainSGD(), within)
	}
}

func TestOptimizersMatchPyTorch(t *testing.T) {
	golden := mt.ReadGolden(t, "llama")
	for _, c := range []struct {
		optimizer       train.Optimizer
		lr, weightDecay float64
		want            map[string][]float64
	}{
		{optimizer: adamW(), lr: 1e-3, weightDecay: 0.5, want: golden.AdamW},
		{optimizer: &train.SGD{Momentum: 0.9}, lr: 0.1, want: golden.SGD},
	} {
		settings := train.Settings{Optimizer: c.optimizer, WeightDecay: c.weightDecay, MaxGradNorm: 0.5, BatchTokens: 256}
		for _, runtime := range mt.Runtimes(t, "f32") {
			trainer := mt.Must(train.New(mt.Trainable(t, runtime, "llama"), settings))(t)
			for weight, moved := range mt.Train(t, trainer, mt.GoldenObjective(t, "llama"), 3, c.lr) {
				if distance := mt.Distance(mt.Sketch(moved), c.want[weight]); distance > 1e-3 {
					t.Errorf("%T on %s: the steps of %s are off by %g of their size", c.optimizer, runtime, weight, distance)
				}
			}
		}
	}
}

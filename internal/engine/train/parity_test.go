package train

import (
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

func goldenExamples(golden mt.Golden) []*Example {
	var examples []*Example
	for i, e := range golden.Examples {
		example := &Example{Prompt: e.Prompt, Completion: e.Completion, Trained: e.Trained, Temperature: e.Temperature, Row: loss.Row{Group: i, MaxTokens: 80}}
		for _, advantage := range e.Advantages {
			example.Tokens = append(example.Tokens, loss.Token{Advantage: advantage})
		}
		examples = append(examples, example)
	}
	return examples
}

func defaults() Settings {
	return Settings{Loss: loss.Clip(loss.Bounds{Low: 0.2, High: 0.2}), Aggregation: loss.Aggregations["token-mean"], Optimizer: SGD(0), Minibatches: 1, BatchTokens: 256}
}

// adapted is a model with the adapter that the goldens were made with.
func adapted(t *testing.T, engine model.Engine, name string) *model.Model {
	m := mt.Load(t, engine, name)
	if name == "llama" { // as PEFT saved it
		if err := m.LoadAdapter(mt.Dir(t, "llama-adapter"), true); err != nil {
			t.Fatal(err)
		}
		return m
	}
	if err := m.NewAdapter(4, 12, 0); err != nil {
		t.Fatal(err)
	}
	size := mt.ReadGolden(t, name).AdapterSize
	for _, weight := range m.AdapterWeights() {
		values := make([]float32, m.Weights[weight].Len())
		for i := range values {
			values[i] = mt.Uniform(i) * size
		}
		m.Weights[weight] = m.Device.Floats(values, m.Weights[weight].Dims...)
	}
	return m
}

func trainable(t *testing.T, engine model.Engine, name string) *model.Model {
	m := mt.Must(engine.LoadTrainable(mt.Dir(t, name), ""))(t)
	t.Cleanup(m.Free)
	return m
}

func compareWithPyTorch(t *testing.T, m *model.Model, settings Settings, golden mt.Golden, want mt.Measured, gap, distance float64) {
	t.Helper()
	if want.EntropyBonus != 0 {
		settings.Loss = settings.Loss.WithEntropyBonus(want.EntropyBonus)
	}
	trainer, examples := mt.Must(New(m, settings))(t), goldenExamples(golden)
	defer trainer.Free()
	settings.Aggregation.Weigh(rowsOf(examples))
	if err := trainer.accumulate(t.Context(), examples, true); err != nil {
		t.Fatal(err)
	}
	var logProbs, entropy []float64
	for _, e := range examples {
		for _, token := range e.Tokens {
			logProbs, entropy = append(logProbs, token.LogProb), append(entropy, token.Entropy)
		}
	}
	worstGap, worstDistance := max(mt.MaxGap(logProbs, want.LogProbs), mt.MaxGap(entropy, want.Entropy)), 0.0
	if worstGap > gap {
		t.Errorf("log-probabilities or entropies are off by %g", worstGap)
	}
	if len(trainer.names) != len(want.Grads) {
		t.Errorf("%d weights are trained, want %d", len(trainer.names), len(want.Grads))
	}
	for _, name := range trainer.names {
		off := mt.Distance(mt.Sketch(mt.Must(trainer.state[name+gradSuffix].Floats())(t)), want.Grads[name])
		if worstDistance = max(worstDistance, off); off > distance {
			t.Errorf("the gradient of %s is off by %g of its size", name, off)
		}
	}
	t.Logf("worst log-probability or entropy %.1e, worst gradient %.1e", worstGap, worstDistance)
}

func TestLogProbsAndGradientsMatchPyTorch(t *testing.T) {
	for i, engine := range mt.Engines(t, "f32") {
		for _, name := range append(slices.Clone(mt.Families), mt.Wide, mt.Real) {
			golden := mt.ReadGolden(t, name)
			t.Run(engine.Kernels+"/"+name+"/lora", func(t *testing.T) {
				compareWithPyTorch(t, adapted(t, engine, name), defaults(), golden, golden.LoRA, 1e-3, 1e-3)
			})
			if name == mt.Real && i > 0 {
				continue // a gigabyte of weights and gradients is checked once
			}
			t.Run(engine.Kernels+"/"+name+"/full", func(t *testing.T) {
				compareWithPyTorch(t, trainable(t, engine, name), defaults(), golden, golden.Full, 1e-3, 1e-3)
			})
		}
	}
}

// With a limit of 40 tokens, a group is split and the long example is recomputed on the way back.
func TestSmallMicroBatchesMatchPyTorch(t *testing.T) {
	golden, settings := mt.ReadGolden(t, "llama"), defaults()
	settings.BatchTokens = 40
	for _, engine := range mt.Engines(t, "f32") {
		compareWithPyTorch(t, adapted(t, engine, "llama"), settings, golden, golden.LoRA, 1e-3, 1e-3)
	}
}

// bfloat16 keeps 8 bits of each operand, so results are a few parts in a hundred from float32's.
func TestBF16StaysNearPyTorch(t *testing.T) {
	golden := mt.ReadGolden(t, "llama")
	for _, engine := range mt.Engines(t, "bf16") {
		compareWithPyTorch(t, adapted(t, engine, "llama"), defaults(), golden, golden.LoRA, 0.25, 0.1)
		compareWithPyTorch(t, trainable(t, engine, "llama"), defaults(), golden, golden.Full, 0.25, 0.1)
	}
}

func weightsOf(t *testing.T, trainer *Trainer) map[string][]float32 {
	weights := map[string][]float32{}
	for _, name := range trainer.names {
		weights[name] = mt.Must(trainer.holder(name)[name].Floats())(t)
	}
	return weights
}

// movement is how far steps on the examples move each trained weight.
func movement(t *testing.T, trainer *Trainer, examples []*Example, steps int, lr float64) map[string][]float32 {
	before := weightsOf(t, trainer)
	for step := range int64(steps) {
		mt.Must(trainer.Step(t.Context(), &loss.Step{Number: step, Planned: 10}, examples, lr))(t)
	}
	after := weightsOf(t, trainer)
	for name, values := range after {
		for i := range values {
			values[i] -= before[name][i]
		}
	}
	return after
}

func TestOptimizersMatchPyTorch(t *testing.T) {
	golden := mt.ReadGolden(t, "llama")
	for name, c := range map[string]struct {
		optimizer Optimizer
		lr, decay float64
		want      map[string][]float64
	}{"adamw": {AdamW(0.9, 0.999, 1e-8), 1e-3, 0.5, golden.AdamW}, "sgd": {SGD(0.9), 0.1, 0, golden.SGD}} {
		settings := defaults()
		settings.Optimizer, settings.WeightDecay, settings.MaxGradNorm = c.optimizer, c.decay, 0.5
		for _, engine := range mt.Engines(t, "f32") {
			for weight, moved := range movement(t, mt.Must(New(trainable(t, engine, "llama"), settings))(t), goldenExamples(golden), 3, c.lr) {
				if off := mt.Distance(mt.Sketch(moved), c.want[weight]); off > 1e-3 {
					t.Errorf("%s on %s: the steps of %s are off by %g of their size", name, engine, weight, off)
				}
			}
		}
	}
}

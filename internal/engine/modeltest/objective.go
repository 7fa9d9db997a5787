package modeltest

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// PolicyGradient is the objective that the goldens were made with: minus the mean over all tokens of
// advantage × log-probability + EntropyBonus × entropy.
type PolicyGradient struct {
	Examples     []*train.Example
	Advantages   map[*train.Example][]float64
	EntropyBonus float64
	// Scores holds the model's latest scores for each example.
	Scores map[*train.Example]train.Scores
}

// GoldenObjective returns the objective on a model's golden examples.
func GoldenObjective(t testing.TB, name string) *PolicyGradient {
	return ReadGolden(t, name).Objective()
}

// Objective returns the objective on the examples.
func (golden Golden) Objective() *PolicyGradient {
	p := &PolicyGradient{Advantages: map[*train.Example][]float64{}, Scores: map[*train.Example]train.Scores{}}
	for _, e := range golden.Examples {
		example := &train.Example{Prompt: e.Prompt, Completion: e.Completion, Scored: e.Trained, Temperature: e.Temperature}
		p.Examples = append(p.Examples, example)
		p.Advantages[example] = e.Advantages
	}
	return p
}

// Begin implements [train.Objective].
func (p *PolicyGradient) Begin() (train.Work, error) {
	return train.Work{Examples: p.Examples, EntropyGrad: p.EntropyBonus != 0}, nil
}

// Prepare implements [train.Objective].
func (*PolicyGradient) Prepare(context.Context, [][]*train.Example) error { return nil }

// Gradients implements [train.Objective].
func (p *PolicyGradient) Gradients(microBatch []*train.Example, scores []train.Scores) ([]train.Gradient, error) {
	tokens := 0.0
	for _, e := range p.Examples {
		tokens += float64(len(e.Scored))
	}
	gradients := make([]train.Gradient, len(microBatch))
	for i, e := range microBatch {
		p.Scores[e] = scores[i]
		for _, advantage := range p.Advantages[e] {
			gradients[i].LogProbs = append(gradients[i].LogProbs, -advantage/tokens)
			gradients[i].Entropy = append(gradients[i].Entropy, -p.EntropyBonus/tokens)
		}
	}
	return gradients, nil
}

// Weights copies a trainer's weights to the host.
func Weights(t testing.TB, trainer *train.Trainer) map[string][]float32 {
	weights := map[string][]float32{}
	for _, name := range trainer.Trained() {
		weights[name] = safetensors.Tensor{DType: "F32", Data: Must(trainer.Read(name))(t)}.Floats()
	}
	return weights
}

// Movement is how far work moves each trained weight.
func Movement(t testing.TB, trainer *train.Trainer, work func()) map[string][]float32 {
	before := Weights(t, trainer)
	work()
	moved := Weights(t, trainer)
	for name, values := range moved {
		for i := range values {
			values[i] -= before[name][i]
		}
	}
	return moved
}

// Train takes steps of one update each, and returns how far they move each weight.
func Train(t testing.TB, trainer *train.Trainer, loss train.Objective, steps int, lr float64) map[string][]float32 {
	return Movement(t, trainer, func() {
		for step := range int64(steps) {
			Must(trainer.Update(t.Context(), loss, lr))(t)
			Check(t, trainer.FinishStep(step, func(string, float64) {}))
		}
	})
}

// Flat joins tensors in the order of their names.
func Flat(tensors map[string][]float32) []float32 {
	var all []float32
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		all = append(all, tensors[name]...)
	}
	return all
}

package train

import (
	"context"

	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// Gradients accumulates the objective's gradient, and returns it for each trained weight.
// It is for comparing gradients with a reference. The trainer must not be used for an update afterwards.
func (t *Trainer) Gradients(ctx context.Context, objective Objective) (map[string][]float32, error) {
	if _, err := t.accumulate(ctx, objective); err != nil {
		return nil, err
	}
	gradients := map[string][]float32{}
	for _, name := range t.Trained() {
		data, err := t.Read(name + gradSuffix)
		if err != nil {
			return nil, err
		}
		gradients[name] = safetensors.Tensor{DType: "F32", Data: data}.Floats()
	}
	return gradients, nil
}

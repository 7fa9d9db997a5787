package train

import "context"

// Gradients accumulates the objective's gradient, and returns it for each trained weight.
func (t *Trainer) Gradients(ctx context.Context, objective Objective) (map[string][]float32, error) {
	if _, err := t.accumulate(ctx, objective); err != nil {
		return nil, err
	}
	gradients := map[string][]float32{}
	for _, name := range t.Trained() {
		var err error
		if gradients[name], err = t.state[name+gradSuffix].Floats(); err != nil {
			return nil, err
		}
	}
	return gradients, nil
}

// CountMicroBatches packs examples for a single device.
func CountMicroBatches(examples []*Example, batchTokens int) int {
	return len(pack(examples, tokenLimits{usual: batchTokens, most: batchTokens}))
}

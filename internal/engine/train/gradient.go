package train

import (
	"context"
	"slices"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// accumulate adds the objective's gradient to the accumulated gradients, and reports whether any of it was nonzero.
func (t *Trainer) accumulate(ctx context.Context, objective Objective) (hasGradient bool, err error) {
	if err := t.downloadHostWeights(); err != nil {
		return false, err
	}
	work, err := objective.Begin()
	if err != nil {
		return false, err
	}
	devices := len(t.Model.Device.Peers())
	limits := limitsFor(t.Model, t.BatchTokens)
	microBatches := packForDevices(work.Examples, limits, devices)
	if err := objective.Prepare(ctx, microBatches); err != nil {
		return false, err
	}
	optionsFor := func(examples []*Example) programOptions {
		return programOptions{
			// If one example exceeds the limit, keep only each layer's input, and recompute the rest going backward.
			saveActivations: examples[0].sharedLength()+examples[0].ownLength() <= limits.most,
			entropyGrad:     work.EntropyGrad,
			lastHidden:      work.LastHidden,
			topK:            widestTop(examples),
			returnGrads:     devices > 1,
		}
	}
	var layers []int
	if work.LastHidden {
		layers = []int{len(t.Model.Layers)}
	}
	err = eachParallelBatch(t.Model, microBatches, optionsFor, func(batch parallelBatch) error {
		scores, err := batch.forward(ctx, layers)
		if err != nil {
			return err
		}
		for i, b := range batch {
			gradients, err := objective.Gradients(b.examples, scores[i])
			if err != nil {
				return err
			}
			hasGradient = hasGradient || slices.ContainsFunc(gradients, func(g Gradient) bool { return !g.isZero() })
			b.setGradients(gradients)
		}
		return t.backward(ctx, batch)
	})
	return hasGradient, err
}

// forward returns the scores of each micro-batch, and keeps what the backward pass needs.
func (p parallelBatch) forward(ctx context.Context, layers []int) ([][]Scores, error) {
	scores := make([][]Scores, len(p))
	err := p.onEachDevice(func(i int, b *microBatch) (err error) {
		scores[i], err = b.forward(ctx, keepLayerInputs, layers)
		return err
	})
	return scores, err
}

// backward adds the batch's gradient to the accumulated gradients, one segment at a time.
func (t *Trainer) backward(ctx context.Context, batch parallelBatch) error {
	for i, s := range slices.Backward(segmentsOf(t.Model)) {
		if s.typ == embeddingSegment && t.trainsOnlyLayers() {
			break
		}
		grads := make([]xla.Values, len(batch))
		err := batch.onEachDevice(func(device int, b *microBatch) (err error) {
			grads[device], err = b.backward(ctx, i, s, t.state)
			return err
		})
		if err == nil && len(grads[0]) > 0 {
			err = t.allReduce(s.prefix, grads)
		}
		for _, ofDevice := range grads {
			ofDevice.Free()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Trainer) trainsOnlyLayers() bool {
	outside := func(name string) bool { return !strings.HasPrefix(name, t.Model.LayerList) }
	return !slices.ContainsFunc(t.modelWeights, outside)
}

// allReduce sums a segment's gradients over the devices.
// It adds each sum to the accumulated gradient, on the device that holds the weight.
func (t *Trainer) allReduce(prefix string, grads []xla.Values) error {
	sums, err := t.Model.Device.AllReduce(grads)
	for _, ofDevice := range sums {
		defer ofDevice.Free()
	}
	if err != nil {
		return err
	}
	for name := range grads[0] {
		weight := prefix + strings.TrimSuffix(name, gradSuffix)
		device := slices.Index(t.Model.Device.Peers(), t.Weight(weight).Device())
		inputs := xla.Values{"sum": sums[device][name]}
		_, err := t.runOn(weight, WeightProgram{
			Key:    "add to the gradient",
			Inputs: inputs,
			Build: func(_ *g.Node, state State) g.Named {
				return g.Named{gradSuffix: g.Add(state(gradSuffix), inputs.Param("sum"))}
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

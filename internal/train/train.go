// Package train takes gradient steps on rollouts: it packs them into micro-batches, runs the model
// forward and back a layer at a time, and applies the optimizer.
package train

import (
	"context"
	"maps"
	"slices"

	"github.com/rlpipe/rlpipe/internal/graph"
	"github.com/rlpipe/rlpipe/internal/loss"
	"github.com/rlpipe/rlpipe/internal/model"
	"github.com/rlpipe/rlpipe/internal/xla"
)

// Settings hold for a whole run.
type Settings struct {
	Loss        loss.Loss
	Aggregation loss.Aggregation
	Optimizer   Optimizer
	WeightDecay float64
	MaxGradNorm float64 // 0 is off
	Minibatches int     // optimizer steps in each step
	BatchTokens int     // in a micro-batch; changes only memory and rounding
}

// Trainer trains the model's adapter if it has one, and else every weight.
type Trainer struct {
	Settings
	Model *model.Model

	names   []string   // of the trained weights
	state   xla.Values // their gradients and the optimizer's moments, by name and suffix
	updates int        // optimizer steps so far
}

// New returns a trainer with a fresh optimizer.
func New(m *model.Model, settings Settings) (t *Trainer, err error) {
	t = &Trainer{Settings: settings, Model: m, names: m.AdapterWeights()}
	if t.full() {
		t.names = slices.Sorted(maps.Keys(m.Weights))
	}
	shapes := map[string]graph.Shape{}
	for _, name := range t.names {
		for _, suffix := range append([]string{gradSuffix}, t.Optimizer.moments...) {
			shapes[name+suffix] = m.Weights[name].Shape
		}
	}
	t.state, err = m.Device.Zeros(shapes)
	return t, err
}

// Free gives back the memory of the gradients and the moments.
func (t *Trainer) Free() { t.state.Free() }

func (t *Trainer) full() bool { return t.Model.LoRA.Rank == 0 }

// Result tells what a step did. The examples' tokens hold the rest.
type Result struct {
	Trained  []*Example // those that went through the model
	GradNorm float64    // before clipping; the mean over mini-batches
	Loss     float64    // likewise
	Updates  int        // optimizer steps, a failed one too; a mini-batch with no gradient takes none
}

// Step trains on examples at learning rate lr. If it fails, it must not be called again.
func (t *Trainer) Step(ctx context.Context, examples []*Example, lr float64) (Result, error) {
	var result Result
	parts := minibatches(examples, t.Minibatches)
	for i, part := range parts {
		t.Aggregation.Weigh(rowsOf(part))
		parts[i] = slices.DeleteFunc(slices.Clone(part), func(e *Example) bool { return t.Loss.Idle(&e.Row) })
		if t.Loss.Wide && len(parts[i]) > 0 {
			parts[i] = part
		}
	}
	// For the first mini-batch, the training pass itself gives the old log-probabilities.
	if len(parts) > 1 {
		err := Score(ctx, t.Model, slices.Concat(parts[1:]...), t.BatchTokens, func(token *loss.Token, logProb, _ float64) { token.Old = logProb })
		if err != nil {
			return result, err
		}
	}
	for i, part := range parts {
		if err := t.accumulate(ctx, part, i == 0); err != nil {
			return result, err
		}
		pushed := false
		for _, e := range part {
			for _, token := range e.Tokens {
				result.Loss += e.Weight * token.Loss / float64(len(parts))
				pushed = pushed || token.G != 0 || token.GEntropy != 0
			}
		}
		result.Trained = append(result.Trained, part...)
		if !pushed { // momentum and weight decay alone must not move the weights
			continue
		}
		result.Updates++
		norm, err := t.update(lr)
		if err != nil {
			return result, err
		}
		result.GradNorm += norm / float64(len(parts))
	}
	return result, nil
}

// accumulate adds the gradient of one mini-batch to the trainer's.
func (t *Trainer) accumulate(ctx context.Context, examples []*Example, first bool) error {
	record := func(token *loss.Token, logProb, entropy float64) {
		if token.LogProb, token.Entropy = logProb, entropy; first {
			token.Old = logProb
		}
	}
	if t.Loss.Wide {
		if err := Score(ctx, t.Model, examples, t.BatchTokens, record); err != nil {
			return err
		}
		t.Loss.Apply(rowsOf(examples))
	}
	limit := limitsFor(t.Model, t.BatchTokens)
	for _, batch := range pack(examples, limit) {
		// An example that is too long by itself is computed twice, so that only each layer's input is kept.
		fits := len(batch[0].Prompt)-1+batch[0].length() <= limit.most
		p := newPass(t.Model, batch, mode{keep: fits, full: t.full(), entropy: t.Loss.PushesEntropy})
		err := p.forward(ctx, true, record)
		if err == nil {
			if !t.Loss.Wide {
				t.Loss.Apply(p.batch.rows)
			}
			err = p.backward(ctx, t.state)
		}
		if p.free(); err != nil {
			return err
		}
	}
	return nil
}

func rowsOf(examples []*Example) []*loss.Row {
	rows := make([]*loss.Row, len(examples))
	for i, e := range examples {
		rows[i] = &e.Row
	}
	return rows
}

// minibatches cuts examples into up to n parts, of whole groups if there are enough of them.
func minibatches(examples []*Example, n int) [][]*Example {
	units := model.GroupBy(examples, func(e *Example) int { return e.Group })
	if len(units) < n {
		units = slices.Collect(slices.Chunk(examples, 1))
	}
	parts := make([][]*Example, min(n, len(units)))
	for i := range parts {
		parts[i] = slices.Concat(units[i*len(units)/len(parts) : (i+1)*len(units)/len(parts)]...)
	}
	return parts
}

// Package train takes gradient steps on rollouts: it packs them into micro-batches, runs the model
// forward and back a layer at a time, and applies the optimizer.
package train

import (
	"context"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// Settings hold for a whole run.
type Settings struct {
	Loss        loss.Loss
	Aggregation loss.Aggregation
	Optimizer   Optimizer
	Procedure   Procedure // the zero value is one plain update for each mini-batch
	Batching    Batching  // nil keeps groups whole and in order
	WeightDecay float64
	MaxGradNorm float64 // 0 is off
	Minibatches int     // optimizer steps in each pass
	Passes      int     // over a step's mini-batches; 0 means 1
	BatchTokens int     // in a micro-batch; changes only memory and rounding
	Momentum    float64 // of a moving average of the weights, for [Trainer.Average]; 0 keeps none
	Seed        int64
}

// Trainer trains the model's adapter if it has one, and else every weight.
type Trainer struct {
	Settings
	Model *model.Model

	names   []string       // of the trained weights
	own     []*loss.Weight // those among them that belong to the loss
	state   xla.Values     // the loss's weights; and gradients, moments and copies, by name and suffix
	kept    []string       // the part of state that a checkpoint holds
	updates int            // optimizer steps so far
}

// Result tells what a step did. The examples' tokens hold the rest.
type Result struct {
	Trained  []*Example // those that went through the model
	GradNorm float64    // before clipping; the mean over mini-batches
	Loss     float64    // likewise
	Updates  int        // optimizer steps, a failed one too; a mini-batch with no gradient takes none
}

// Step trains on examples at learning rate lr. If it fails, it must not be called again.
func (t *Trainer) Step(ctx context.Context, step *loss.Step, examples []*Example, lr float64) (result Result, err error) {
	for _, e := range examples {
		e.Step = step
	}
	parts := slices.Repeat(t.minibatches(examples, step.Number), max(1, t.Passes))
	if err := t.scoreOld(ctx, parts); err != nil {
		return result, err
	}
	trained, onPolicy := map[*Example]bool{}, true
	for _, part := range parts {
		var cost, norm float64
		err := t.Procedure.update(t, lr, func() (moved bool, err error) {
			active := t.prepare(part, onPolicy)
			if err := t.accumulate(ctx, active, onPolicy); err != nil {
				return false, err
			}
			onPolicy, cost, norm = false, 0, 0
			for _, e := range active {
				trained[e], moved = true, moved || e.GHidden != nil
				for _, token := range e.Tokens {
					cost, moved = cost+e.Weight*token.Loss, moved || token.Pushed()
				}
			}
			if moved { // momentum and weight decay alone must not move the weights
				result.Updates++
				norm, err = t.update(lr)
			}
			return moved, err
		})
		if err != nil {
			return result, err
		}
		result.Loss, result.GradNorm = result.Loss+cost/float64(len(parts)), result.GradNorm+norm/float64(len(parts))
	}
	result.Trained = slices.DeleteFunc(slices.Clone(examples), func(e *Example) bool { return !trained[e] })
	return result, t.finishStep(step)
}

// prepare weighs a mini-batch, and returns the examples that must go through the model.
func (t *Trainer) prepare(part []*Example, onPolicy bool) []*Example {
	rows := rowsOf(part)
	t.Aggregation.Weigh(rows)
	t.Loss.Prepare(rows, onPolicy)
	return slices.DeleteFunc(slices.Clone(part), func(e *Example) bool { return e.Idle })
}

// scoreOld gives their old log-probabilities to the examples that are first trained on after an
// update. The others get them from the training pass itself.
func (t *Trainer) scoreOld(ctx context.Context, parts [][]*Example) error {
	if len(parts) == 0 {
		return nil
	}
	known := map[*Example]bool{}
	for _, e := range t.prepare(parts[0], true) {
		known[e] = true
	}
	if !t.Procedure.Repeats() {
		parts = parts[1:]
	}
	var later []*Example
	for _, part := range parts {
		for _, e := range t.prepare(part, false) {
			if !known[e] {
				known[e], later = true, append(later, e)
			}
		}
	}
	if t.Loss.Has(loss.Old) {
		return Score(ctx, t.Model, later, t.BatchTokens, func(token *loss.Token, logProb, _ float64) { token.Old = logProb })
	}
	for _, e := range later {
		for i := range e.Tokens {
			e.Tokens[i].Old = math.NaN()
		}
	}
	return nil
}

// accumulate adds the gradient of one mini-batch to the trainer's.
func (t *Trainer) accumulate(ctx context.Context, examples []*Example, onPolicy bool) error {
	record := func(token *loss.Token, logProb, entropy float64) {
		if token.LogProb, token.Entropy = logProb, entropy; onPolicy {
			token.Old = logProb
		}
	}
	limit := limitsFor(t.Model, t.BatchTokens)
	batches := packFor(t.Model, examples, limit)
	compared, err := t.compareSpread(ctx, batches, onPolicy, record)
	if err != nil {
		return err
	}
	if err := t.scoreAveraged(ctx, examples); err != nil {
		return err
	}
	how := func(batch []*Example) mode {
		// An example that is too long by itself is computed twice, so that only each layer's input is kept.
		fits := len(batch[0].Prompt)-1+batch[0].length() <= limit.most
		return mode{keep: fits, full: t.full(), entropy: t.Loss.Has(loss.EntropyPushed), hidden: t.Loss.Has(loss.Hidden), top: topWidth(batch), apart: len(t.Model.Device.Peers()) > 1}
	}
	return inWaves(t.Model, batches, how, func(w wave) error {
		if err := w.each(func(_ int, p *pass) error { return p.forward(ctx, true, record) }); err != nil {
			return err
		}
		for _, p := range w {
			for _, group := range byGroup(p.examples) {
				if t.Loss.Compare != nil && !compared[group[0].Group] {
					t.Loss.Compare(rowsOf(group))
				}
			}
			for _, e := range p.examples {
				t.Loss.Apply(&e.Row)
			}
		}
		return t.backward(ctx, w)
	})
}

// compareSpread compares the groups that no micro-batch holds whole, and says which those are.
func (t *Trainer) compareSpread(ctx context.Context, batches [][]*Example, onPolicy bool, record recorder) (map[int]bool, error) {
	if t.Loss.Compare == nil {
		return nil, nil
	}
	seen, spread := map[int]bool{}, map[int]bool{}
	for _, batch := range batches {
		for _, group := range byGroup(batch) {
			id := group[0].Group
			spread[id], seen[id] = seen[id], true
		}
	}
	examples := slices.DeleteFunc(slices.Concat(batches...), func(e *Example) bool { return !spread[e.Group] })
	if onPolicy && t.Loss.ByRatio {
		for _, e := range examples {
			for i := range e.Tokens {
				record(&e.Tokens[i], 0, 0) // any value gives a ratio of 1
			}
		}
	} else if err := Score(ctx, t.Model, examples, t.BatchTokens, record); err != nil {
		return nil, err
	}
	for _, group := range byGroup(examples) {
		t.Loss.Compare(rowsOf(group))
	}
	return spread, nil
}

// scoreAveraged gives the examples with a positive advantage their hidden states under the weights' moving average.
func (t *Trainer) scoreAveraged(ctx context.Context, examples []*Example) error {
	if !t.Loss.Has(loss.Hidden) {
		return nil
	}
	examples = slices.DeleteFunc(slices.Clone(examples), func(e *Example) bool { return e.Tokens[0].Advantage <= 0 })
	return Inspect(ctx, t.modelAt(averageSuffix), examples, t.BatchTokens, Wanted{Layers: []int{t.Model.Layers}}, func(e *Example, found Features) {
		e.Averaged = Mean(found.Hidden[0].Tokens)
	})
}

func rowsOf(examples []*Example) []*loss.Row {
	rows := make([]*loss.Row, len(examples))
	for i, e := range examples {
		rows[i] = &e.Row
	}
	return rows
}

func byGroup(examples []*Example) [][]*Example {
	return gather.By(examples, func(e *Example) int { return e.Group })
}

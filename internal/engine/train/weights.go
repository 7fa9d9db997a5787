package train

// This file has the small programs on each trained weight and its state, of which optimizers and procedures are made.

import (
	"fmt"
	"maps"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// gradSuffix follows the name of a value to name its gradient.
const gradSuffix = " grad"

// The results of a [WeightProgram] that are not state.
const (
	// NewWeight replaces the weight.
	NewWeight = "weight"
	// Report is a tensor whose sum [Trainer.RunOnEach] returns.
	Report = "report"
)

// A WeightProgram is a computation on one weight and its state.
// Unless NeedsWhole is set, it may be given a shard of the weight, which may end in rows of zeros.
type WeightProgram struct {
	// Key identifies the program in the cache of compiled programs, so it must contain all that Build depends on.
	Key    string
	Inputs xla.Values // the same for every weight
	// NeedsWhole is for a program that combines the elements of a weight in other ways than by summing a Report.
	NeedsWhole bool
	// Build returns any of these outputs: NewWeight, Report, and new values of the weight's state, named by suffix.
	Build func(weight *g.Node, state State) g.Named
}

// State returns what the trainer holds for the weight under a suffix. It has the weight's shape.
type State func(suffix string) *g.Node

// Weight returns a trained weight as it is on the device. It may be sharded; see [Trainer.Read].
func (t *Trainer) Weight(name string) *xla.Buffer { return t.holderOf(name)[name] }

func (t *Trainer) holderOf(weight string) xla.Values {
	if t.Model.Weights[weight] != nil {
		return t.Model.Weights
	}
	return t.state
}

// Duplicate returns a copy of x that does not share x's buffer.
func Duplicate(x *g.Node) *g.Node { return g.Scale(x, 1) }

// Copy stores a copy of each weight's current value in the weight's state, under suffix.
func (t *Trainer) Copy(weights []string, suffix string) error {
	_, err := t.RunOnEach(weights, WeightProgram{
		Key:   "copy to " + suffix,
		Build: func(weight *g.Node, _ State) g.Named { return g.Named{suffix: Duplicate(weight)} },
	})
	return err
}

// KeepCopies is like Copy, and also includes the copies in every checkpoint. Call it only once for each suffix.
func (t *Trainer) KeepCopies(weights []string, suffix string) error {
	for _, name := range weights {
		t.checkpointed = append(t.checkpointed, name+suffix)
	}
	return t.Copy(weights, suffix)
}

func averageSuffix(name string) string { return "." + name }

// updateAverages moves each moving average towards the weights.
func (t *Trainer) updateAverages() error {
	for _, name := range slices.Sorted(maps.Keys(t.Averages)) {
		momentum := t.Averages[name]
		suffix := averageSuffix(name)
		_, err := t.RunOnEach(t.modelWeights, WeightProgram{
			Key: fmt.Sprint("average ", suffix, momentum),
			Build: func(weight *g.Node, state State) g.Named {
				average := state(suffix)
				return g.Named{suffix: g.Add(average, g.Scale(g.Sub(weight, average), 1-momentum))}
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Averaged returns the model with the named moving average as its weights. It is valid until the next FinishStep.
func (t *Trainer) Averaged(name string) *model.Model {
	m := *t.Model
	m.Weights = maps.Clone(m.Weights)
	for _, weight := range t.modelWeights {
		m.Weights[weight] = t.state[weight+averageSuffix(name)]
	}
	t.averaged[name] = &m
	return &m
}

// uploadHostGradients puts the gradients of the host weights on the device, and clears them on the host.
func (t *Trainer) uploadHostGradients() {
	for _, w := range t.HostWeights {
		t.state[w.Name+gradSuffix].Free()
		t.state[w.Name+gradSuffix] = t.Model.Device.Floats(w.Grad, w.Dims...)
		clear(w.Grad)
	}
}

// downloadHostWeights refreshes each host weight's Values from the device.
func (t *Trainer) downloadHostWeights() error {
	for _, w := range t.HostWeights {
		var err error
		if w.Values, err = t.state[w.Name].Floats(); err != nil {
			return err
		}
	}
	return nil
}

// Package train runs a model over rollouts, forward to score them and backward to train on them.
//
// It contains no loss.
// An [Objective] gets the log-probabilities of a micro-batch on the host, and returns their gradient.
// The trainer packs examples into micro-batches, takes them through the model one layer at a time, accumulates the
// weights' gradients, and applies the optimizer.
//
// On several devices, each takes some of the micro-batches (round.go). They may belong to several processes (ranks.go).
package train

import (
	"context"
	"maps"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// Settings apply to a whole run.
type Settings struct {
	Optimizer   Optimizer
	Procedure   Procedure // nil means [Plain]
	WeightDecay float64
	MaxGradNorm float64 // 0 means no clipping
	BatchTokens int     // the token limit of a micro-batch; it changes only memory, speed and rounding
	// ReplayRoutes has the trained model use the experts of Example.Routes, in place of its own choices.
	ReplayRoutes bool

	// HostWeights are trained together with the model's weights.
	HostWeights []*HostWeight
	// Averages maps the one-word name of each moving average of the weights to its momentum.
	Averages map[string]float64
}

// A HostWeight is a trainable parameter of an objective. The objective reads Values and adds to Grad.
// The trainer applies the optimizer, refreshes Values, and clears Grad.
type HostWeight struct {
	Name         string
	Dims         []int
	Values, Grad []float32
}

// A Trainer trains the model's adapter, or every weight if the model has no adapter.
type Trainer struct {
	Settings
	Model *model.Model
	// Reference, if set, is a model besides the trained one that [Trainer.Score] may be given.
	Reference *model.Model
	// Updates counts the optimizer's steps, for its bias correction. A [Procedure] may reset it.
	Updates int

	mesh         xla.Mesh
	modelWeights []string // the names of the model's trained weights
	// state holds the host weights' copies on the device, and each weight's gradient, moments and averages.
	// Each of the last three is named by the weight's name plus a suffix, and is sharded if the weight is.
	state        xla.Values
	suffixes     []string // all that are in use in state
	checkpointed []string // the part of state that a checkpoint holds
	// accumulated has the gradients that each local device adds to. The first is state, and so are all if the weights
	// are sharded.
	accumulated []xla.Values
	// groupsWeights has one call of a program work on many weights. See [Trainer.groups].
	groupsWeights bool

	averaged      map[string]*model.Model      // the latest results of Averaged
	loadReference func() (*model.Model, error) // see Follow
	team          []*Trainer                   // the trainers that share the ranks, this one included
}

// New returns a trainer with a fresh optimizer. On several ranks, only rank 0 may have HostWeights.
func New(m *model.Model, settings Settings) (*Trainer, error) {
	t := &Trainer{
		Settings:      settings,
		Model:         m,
		mesh:          m.Device.Mesh(),
		modelWeights:  m.AdapterWeights(),
		state:         xla.Values{},
		groupsWeights: !m.Device.IsCPU(),
		averaged:      map[string]*model.Model{},
	}
	t.team = []*Trainer{t}
	if t.Procedure == nil {
		t.Procedure = Plain{}
	}
	if m.Adapter == nil {
		t.modelWeights = slices.Sorted(maps.Keys(m.Weights))
	}
	// The first device runs an adapter's optimizer.
	adapter := pick(m.Weights, m.AdapterWeights())
	adapter.MoveTo(m.Device)
	maps.Copy(m.Weights, adapter)

	for _, w := range t.HostWeights {
		t.state[w.Name] = m.Device.Floats(w.Values, w.Dims...)
		t.checkpointed = append(t.checkpointed, w.Name)
	}
	if err := t.allocateState(); err != nil {
		return nil, err
	}
	if err := t.allocateAccumulators(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(t.Averages)) {
		if err := t.KeepCopies(t.modelWeights, averageSuffix(name)); err != nil {
			return nil, err
		}
	}
	return t, t.Procedure.Start(t)
}

func pick(values xla.Values, names []string) xla.Values {
	picked := xla.Values{}
	for _, name := range names {
		picked[name] = values[name]
	}
	return picked
}

// trainsShards reports whether the trained weights of the model are sharded. Otherwise each replica has all of them.
func (t *Trainer) trainsShards() bool { return t.Model.Adapter == nil && t.Model.IsSharded() }

// allocateState gives each weight a gradient and moments of zero.
func (t *Trainer) allocateState() error {
	t.suffixes = append([]string{gradSuffix}, t.Optimizer.Moments()...)
	whole := map[string]g.Shape{}
	sharded := map[string]g.Shape{}
	for _, name := range t.Trained() {
		weight := t.Weight(name)
		shapes := whole
		if weight.IsSharded() {
			shapes = sharded
		}
		shapes[name+gradSuffix] = weight.Shape
		for _, suffix := range t.Optimizer.Moments() {
			shapes[name+suffix] = weight.Shape
			t.checkpointed = append(t.checkpointed, name+suffix)
		}
	}
	zeros, err := t.Model.Device.Zeros(whole)
	maps.Copy(t.state, zeros)
	if err != nil {
		return err
	}
	zeros, err = t.mesh.ZeroShards(sharded)
	maps.Copy(t.state, zeros)
	return err
}

// allocateAccumulators gives each device after the first its own gradients, unless those are sharded.
func (t *Trainer) allocateAccumulators() error {
	t.accumulated = slices.Repeat([]xla.Values{t.state}, len(t.mesh.Local()))
	if t.trainsShards() {
		return nil
	}
	shapes := map[string]g.Shape{}
	for _, name := range t.modelWeights {
		shapes[name+gradSuffix] = t.Weight(name).Shape
	}
	for i, device := range t.mesh.Local()[1:] {
		var err error
		if t.accumulated[i+1], err = device.Zeros(shapes); err != nil {
			return err
		}
	}
	return nil
}

// Free releases the memory of the gradients and the moments.
func (t *Trainer) Free() {
	t.state.Free()
	for _, gradients := range t.accumulated {
		gradients.Free()
	}
}

// Trained lists the names of the trained weights: first those of the model, and then the HostWeights.
func (t *Trainer) Trained() []string {
	names := slices.Clone(t.modelWeights)
	for _, w := range t.HostWeights {
		names = append(names, w.Name)
	}
	return names
}

// An Outcome is the result of training on one mini-batch.
type Outcome struct {
	// Updates counts the optimizer's steps, including a failed step. It is 0 if the gradient was zero.
	Updates  int
	GradNorm float64 // the norm of the last gradient, before clipping
}

// Update trains on one mini-batch at learning rate lr. If it fails, the trainer must not be used again.
func (t *Trainer) Update(ctx context.Context, objective Objective, lr float64) (Outcome, error) {
	var outcome Outcome
	descend := func() (moved bool, err error) {
		outcome.GradNorm = 0
		hasGradient, err := t.accumulate(ctx, objective)
		if err != nil || !hasGradient { // momentum and weight decay alone must not move the weights
			return false, err
		}
		outcome.Updates++
		outcome.GradNorm, err = t.applyOptimizer(lr)
		return true, err
	}
	err := t.together(order{Kind: updateOrder, Rate: lr}, func() error { return t.Procedure.Update(t, lr, descend) })
	return outcome, err
}

// FinishStep must be called after the last Update of a training step. It passes the procedure's metrics to report.
func (t *Trainer) FinishStep(step int64, report func(name string, value float64)) error {
	return t.together(order{Kind: finishOrder, Step: step}, func() error {
		if err := t.Procedure.FinishStep(t, step, report); err != nil {
			return err
		}
		return t.updateAverages()
	})
}

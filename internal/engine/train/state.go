package train

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

const (
	// self is the name of the weight in a program that works on one.
	self          = "weight"
	averageSuffix = ".average" // for the loss
	emaSuffix     = ".ema"     // for Settings.Momentum
)

// New returns a trainer with a fresh optimizer.
func New(m *model.Model, settings Settings) (t *Trainer, err error) {
	t = &Trainer{Settings: settings, Model: m, names: m.AdapterWeights(), state: xla.Values{}}
	if t.full() {
		t.names = slices.Sorted(maps.Keys(m.Weights))
	}
	if t.Loss.Start != nil {
		t.own = t.Loss.Start(m.Hidden, t.Seed)
	}
	for _, w := range t.own {
		t.names, t.kept, t.state[w.Name] = append(t.names, w.Name), append(t.kept, w.Name), m.Device.Floats(w.Values, w.Dims...)
	}
	for _, home := range m.Device.Peers() {
		shapes := map[string]g.Shape{}
		for _, name := range t.names {
			if weight := t.holder(name)[name]; weight.Device() == home {
				shapes[name+gradSuffix] = weight.Shape
				for _, suffix := range t.Optimizer.moments {
					shapes[name+suffix], t.kept = weight.Shape, append(t.kept, name+suffix)
				}
			}
		}
		zeros, err := home.Zeros(shapes)
		if maps.Copy(t.state, zeros); err != nil {
			return t, err
		}
	}
	if t.Loss.Has(loss.Hidden) {
		err = t.keepCopies(t.modelNames(), averageSuffix)
	}
	if err == nil && t.Momentum > 0 {
		err = t.keepCopies(t.modelNames(), emaSuffix)
	}
	if err == nil && t.Procedure.start != nil {
		err = t.Procedure.start(t)
	}
	return t, err
}

// Free gives back the memory of the gradients and the moments.
func (t *Trainer) Free() { t.state.Free() }

func (t *Trainer) full() bool { return !t.Model.HasAdapter() }

func (t *Trainer) modelNames() []string { return t.names[:len(t.names)-len(t.own)] }

func (t *Trainer) holder(weight string) xla.Values {
	if t.Model.Weights[weight] != nil {
		return t.Model.Weights
	}
	return t.state
}

// A weightProgram is built for one shape of weight. Its parameters and results are self, the
// suffixes of that weight's state, and "report", which is for the caller.
type weightProgram struct {
	name   string // with all that it depends on
	inputs xla.Values
	build  func(weight *g.Node, state func(suffix string) *g.Node) g.Named
}

// runOn runs a program on each of the weights, where that lies, and returns their reports, each added up.
func (t *Trainer) runOn(weights []string, p weightProgram) ([]float64, error) {
	type key struct{ name, shape string }
	reports := make([]float64, len(weights))
	for i, weight := range weights {
		holder := t.holder(weight)
		own := xla.Values{self: holder[weight]}
		shape := own[self].Shape
		out, err := t.Model.On(own[self].Device()).Run(key{p.name, shape.String()}, func() g.Program {
			return g.Build(p.build(g.Param(self, shape), func(suffix string) *g.Node { return g.Param(suffix, shape) }), nil)
		}, p.inputs, own, t.state.Under(weight))
		if err != nil {
			return nil, err
		}
		holder[weight] = own[self]
		for name, result := range out {
			if name != "report" {
				t.state[weight+name].Free()
				t.state[weight+name] = result
				continue
			}
			terms, err := result.Floats()
			if result.Free(); err != nil {
				return nil, err
			}
			for _, term := range terms {
				reports[i] += float64(term)
			}
		}
	}
	return reports, nil
}

func duplicate(x *g.Node) *g.Node { return g.Scale(x, 1) }

// copyTo keeps the weights as they are now under a suffix.
func (t *Trainer) copyTo(weights []string, suffix string) error {
	_, err := t.runOn(weights, weightProgram{name: "copy to " + suffix, build: func(weight *g.Node, _ func(string) *g.Node) g.Named {
		return g.Named{suffix: duplicate(weight)}
	}})
	return err
}

// keepCopies is copyTo for copies that belong in checkpoints.
func (t *Trainer) keepCopies(weights []string, suffix string) error {
	for _, name := range weights {
		t.kept = append(t.kept, name+suffix)
	}
	return t.copyTo(weights, suffix)
}

// sendOwn puts the gradients of the loss's weights on the device, and clears them.
func (t *Trainer) sendOwn() {
	for _, w := range t.own {
		t.state[w.Name+gradSuffix].Free()
		t.state[w.Name+gradSuffix] = t.Model.Device.Floats(w.Grad, w.Dims...)
		clear(w.Grad)
	}
}

// fetchOwn gives the loss its weights as they now are.
func (t *Trainer) fetchOwn() (err error) {
	for _, w := range t.own {
		if w.Values, err = t.state[w.Name].Floats(); err != nil {
			return err
		}
	}
	return nil
}

func (t *Trainer) finishStep(step *loss.Step) error {
	if t.Procedure.finish != nil {
		if err := t.Procedure.finish(t, step); err != nil {
			return err
		}
	}
	var err error
	if t.Loss.Has(loss.Hidden) {
		err = t.follow(averageSuffix, t.Loss.Momentum)
	}
	if err == nil && t.Momentum > 0 {
		err = t.follow(emaSuffix, t.Momentum)
	}
	return err
}

// follow moves the copies under a suffix towards the weights.
func (t *Trainer) follow(suffix string, momentum float64) error {
	_, err := t.runOn(t.modelNames(), weightProgram{name: fmt.Sprint("follow ", suffix, momentum), build: func(weight *g.Node, state func(string) *g.Node) g.Named {
		average := state(suffix)
		return g.Named{suffix: g.Add(average, g.Scale(g.Sub(weight, average), 1-momentum))}
	}})
	return err
}

// modelAt is the model with the copies under a suffix for its trained weights. It lasts until the next update.
func (t *Trainer) modelAt(suffix string) *model.Model {
	m := *t.Model
	m.Weights = maps.Clone(m.Weights)
	for _, name := range t.modelNames() {
		m.Weights[name] = t.state[name+suffix]
	}
	return &m
}

// Average is the model at the moving average of its weights.
func (t *Trainer) Average() *model.Model { return t.modelAt(emaSuffix) }

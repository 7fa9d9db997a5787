package train

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/method"
)

// Optimizer turns gradients into steps.
type Optimizer struct {
	name    string   // with its settings
	moments []string // suffixes of what it keeps for each weight
	// rates gives those after [nn.DecayFactor]. The first update is 1.
	rates func(update int) []float64
	step  func(ops nn.Ops, t nn.Trained, rates *g.Node) (next nn.Trained, faults *g.Node)
}

// AdamW is as PyTorch's.
func AdamW(beta1, beta2, eps float64) Optimizer {
	return Optimizer{
		name:    fmt.Sprint("adamw ", beta1, beta2, eps),
		moments: []string{".exp_avg", ".exp_avg_sq"},
		rates: func(update int) []float64 {
			return []float64{1 / (1 - math.Pow(beta1, float64(update))), 1 / math.Sqrt(1-math.Pow(beta2, float64(update)))}
		},
		step: func(ops nn.Ops, t nn.Trained, rates *g.Node) (nn.Trained, *g.Node) {
			return ops.AdamW(t, rates, nn.Adam{Beta1: beta1, Beta2: beta2, Eps: eps})
		},
	}
}

// SGD is as PyTorch's, but that weight decay stays out of the momentum.
func SGD(momentum float64) Optimizer {
	o := Optimizer{
		name:  fmt.Sprint("sgd ", momentum),
		rates: func(int) []float64 { return nil },
		step: func(_ nn.Ops, t nn.Trained, rates *g.Node) (nn.Trained, *g.Node) {
			direction := g.Mul(t.Grad, nn.Rate(rates, nn.ClipFactor))
			if momentum == 0 {
				return t.Step(direction, rates)
			}
			direction = g.Add(g.Scale(t.Moments[0], momentum), direction)
			return t.Step(direction, rates, direction)
		},
	}
	if momentum != 0 {
		o.moments = []string{".momentum"}
	}
	return o
}

// ErrNotFinite says that a step was refused because of NaN or infinity.
var ErrNotFinite = errors.New("is not finite, so the step was not saved")

// update takes one optimizer step, clears the gradients, and returns their norm.
func (t *Trainer) update(lr float64) (float64, error) {
	t.sendOwn()
	squares, err := t.runOn(t.names, weightProgram{name: "squares", build: func(_ *g.Node, state func(string) *g.Node) g.Named {
		return g.Named{"report": t.Model.Ops.Squares(state(gradSuffix))}
	}})
	norm := math.Sqrt(floats.Sum(squares))
	if err != nil {
		return 0, err
	} else if math.IsNaN(norm) || math.IsInf(norm, 0) {
		return 0, fmt.Errorf("the gradient %w; look at the advantages, or lower --lr", ErrNotFinite)
	}
	clip := 1.0
	if t.MaxGradNorm > 0 {
		clip = min(1, t.MaxGradNorm/(norm+1e-6))
	}
	t.updates++
	numbers := []float32{float32(lr), float32(clip), float32(1 - lr*t.WeightDecay)}
	for _, rate := range t.Optimizer.rates(t.updates) {
		numbers = append(numbers, float32(rate))
	}
	inputs := xla.Values{"numbers": t.Model.Device.Floats(numbers)}
	defer inputs.Free()
	overflows, err := t.runOn(t.names, weightProgram{t.Optimizer.name, inputs, func(weight *g.Node, state func(string) *g.Node) g.Named {
		return t.Optimizer.program(t.Model.Ops, weight, inputs.Param("numbers"), state)
	}})
	if err == nil && floats.Sum(overflows) != 0 {
		err = fmt.Errorf("a weight after the update %w; lower --lr", ErrNotFinite)
	}
	return norm, errors.Join(err, t.fetchOwn())
}

// program updates one weight. Its report is zero wherever the new values are finite.
func (o Optimizer) program(ops nn.Ops, weight, rates *g.Node, state func(string) *g.Node) g.Named {
	t := nn.Trained{Weight: weight, Grad: state(gradSuffix)}
	for _, suffix := range o.moments {
		t.Moments = append(t.Moments, state(suffix))
	}
	t, faults := o.step(ops, t, rates)
	outputs := g.Named{self: t.Weight, gradSuffix: t.Grad, "report": faults}
	for i, suffix := range o.moments {
		outputs[suffix] = t.Moments[i]
	}
	return outputs
}

// Optimizers are the choices of --optimizer.
var Optimizers = method.NewRegistry("optimizer", method.Entry[Optimizer]{
	Name:    "adamw",
	Summary: "Adam with decoupled weight decay",
	Settings: []method.Setting{
		method.Float("beta1", 0.9, "decay of the mean gradient"),
		method.Float("beta2", 0.999, "decay of the mean squared gradient"),
		method.Float("eps", 1e-8, "added to the root of the latter"),
	},
	New: func(v method.Values) (Optimizer, error) {
		beta1, beta2, eps := v.Float("beta1"), v.Float("beta2"), v.Float("eps")
		if min(beta1, beta2) < 0 || max(beta1, beta2) >= 1 || eps <= 0 {
			return Optimizer{}, errors.New("the betas must be from 0 to under 1, and eps above 0")
		}
		return AdamW(beta1, beta2, eps), nil
	},
}, method.Entry[Optimizer]{
	Name:     "sgd",
	Summary:  "gradient descent",
	Settings: []method.Setting{method.Float("momentum", 0, "share of the last step that is kept")},
	New: func(v method.Values) (Optimizer, error) {
		if momentum := v.Float("momentum"); momentum >= 0 && momentum < 1 {
			return SGD(momentum), nil
		}
		return Optimizer{}, errors.New("momentum must be from 0 to under 1")
	},
})

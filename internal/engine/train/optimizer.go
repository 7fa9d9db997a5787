package train

import (
	"errors"
	"fmt"
	"math"

	"github.com/rlpipe/rlpipe/internal/base/method"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// An Optimizer turns gradients into steps.
type Optimizer interface {
	// Moments lists the suffixes that name the optimizer's state for each weight, also in checkpoints.
	Moments() []string
	// rates returns the entries that follow [nn.DecayFactor] in the vector of rates. Updates are numbered from 1.
	rates(update int) []float64
	// step updates one weight. NonFinite is all zeros if the new weight is finite.
	step(ops nn.Ops, p nn.Parameter, rates *g.Node) (next nn.Parameter, nonFinite *g.Node)
}

// Optimizers are the choices of --optimizer.
var Optimizers = method.NewRegistry("optimizer",
	method.Entry[Optimizer]{
		Name:    "adamw",
		Summary: "Adam with decoupled weight decay",
		New:     func() Optimizer { return &AdamW{} },
	},
	method.Entry[Optimizer]{
		Name:    "sgd",
		Summary: "gradient descent",
		New:     func() Optimizer { return &SGD{} },
	},
)

// AdamW matches torch.optim.AdamW.
type AdamW nn.Adam

// Settings implements [method.Configurable].
func (a *AdamW) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&a.Beta1, "beta1", 0.9, "decay of the mean gradient"),
		method.Float(&a.Beta2, "beta2", 0.999, "decay of the mean squared gradient"),
		method.Float(&a.Eps, "eps", 1e-8, "added to the root of the mean squared gradient"),
	}
}

// Init implements [method.Initializer].
func (a *AdamW) Init() error {
	if min(a.Beta1, a.Beta2) < 0 || max(a.Beta1, a.Beta2) >= 1 || a.Eps <= 0 {
		return errors.New("the betas must be from 0 to under 1, and eps above 0")
	}
	return nil
}

// Moments implements [Optimizer].
func (*AdamW) Moments() []string { return []string{".exp_avg", ".exp_avg_sq"} }

// rates are the bias corrections.
func (a *AdamW) rates(update int) []float64 {
	return []float64{
		1 / (1 - math.Pow(a.Beta1, float64(update))),
		1 / math.Sqrt(1-math.Pow(a.Beta2, float64(update))),
	}
}

func (a *AdamW) step(ops nn.Ops, p nn.Parameter, rates *g.Node) (nn.Parameter, *g.Node) {
	return ops.AdamW(p, rates, nn.Adam(*a))
}

// SGD matches torch.optim.SGD, except that weight decay stays out of the momentum.
type SGD struct{ Momentum float64 }

// Settings implements [method.Configurable].
func (s *SGD) Settings() []method.Setting {
	return []method.Setting{method.Float(&s.Momentum, "momentum", 0, "the share of the last step that is kept")}
}

// Init implements [method.Initializer].
func (s *SGD) Init() error {
	if s.Momentum < 0 || s.Momentum >= 1 {
		return errors.New("momentum must be from 0 to under 1")
	}
	return nil
}

// Moments implements [Optimizer].
func (s *SGD) Moments() []string {
	if s.Momentum == 0 {
		return nil
	}
	return []string{".momentum"}
}

func (*SGD) rates(int) []float64 { return nil }

func (s *SGD) step(_ nn.Ops, p nn.Parameter, rates *g.Node) (nn.Parameter, *g.Node) {
	direction := g.Mul(p.Grad, nn.Rate(rates, nn.ClipFactor))
	if s.Momentum == 0 {
		return p.Step(direction, rates)
	}
	direction = g.Add(g.Scale(p.Moments[0], s.Momentum), direction)
	return p.Step(direction, rates, direction)
}

// ErrNotFinite says that a step was refused because of NaN or infinity.
var ErrNotFinite = errors.New("is not finite, so the step was not saved")

// applyOptimizer takes one step, clears the gradients, and returns the norm that they had.
func (t *Trainer) applyOptimizer(lr float64) (gradNorm float64, err error) {
	t.uploadHostGradients()
	gradNorm, err = t.gradNorm()
	if err != nil {
		return 0, err
	}
	clip := 1.0
	if t.MaxGradNorm > 0 {
		clip = min(1, t.MaxGradNorm/(gradNorm+1e-6)) // as torch.nn.utils.clip_grad_norm_
	}
	t.Updates++
	rates := []float64{nn.LearningRate: lr, nn.ClipFactor: clip, nn.DecayFactor: 1 - lr*t.WeightDecay}
	rates = append(rates, t.Optimizer.rates(t.Updates)...)
	inputs := xla.Values{"rates": t.Model.Device.Floats(ToFloat32(rates))}
	defer inputs.Free()

	nonFinite, err := t.RunOnEach(t.Trained(), WeightProgram{
		Key:    fmt.Sprintf("%#v", t.Optimizer),
		Inputs: inputs,
		Build: func(weight *g.Node, state State) g.Named {
			return t.optimizerOutputs(weight, state, inputs.Param("rates"))
		},
	})
	if err == nil && nonFinite != 0 {
		err = fmt.Errorf("a weight after the update %w; lower --lr", ErrNotFinite)
	}
	return gradNorm, err
}

func (t *Trainer) gradNorm() (float64, error) {
	squares, err := t.RunOnEach(t.Trained(), WeightProgram{
		Key: "sum of squares",
		Build: func(_ *g.Node, state State) g.Named {
			return g.Named{Report: t.Model.Ops.SumSquares(state(gradSuffix))}
		},
	})
	if err != nil {
		return 0, err
	}
	norm := math.Sqrt(squares)
	if math.IsNaN(norm) || math.IsInf(norm, 0) {
		return 0, fmt.Errorf("the gradient %w; look at the advantages, or lower --lr", ErrNotFinite)
	}
	return norm, nil
}

func (t *Trainer) optimizerOutputs(weight *g.Node, state State, rates *g.Node) g.Named {
	before := nn.Parameter{Weight: weight, Grad: state(gradSuffix)}
	for _, suffix := range t.Optimizer.Moments() {
		before.Moments = append(before.Moments, state(suffix))
	}
	after, nonFinite := t.Optimizer.step(t.Model.Ops, before, rates)
	outputs := g.Named{NewWeight: after.Weight, gradSuffix: after.Grad, Report: nonFinite}
	for i, suffix := range t.Optimizer.Moments() {
		outputs[suffix] = after.Moments[i]
	}
	return outputs
}

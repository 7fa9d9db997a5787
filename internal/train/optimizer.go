package train

import (
	"errors"
	"fmt"
	"math"

	g "github.com/rlpipe/rlpipe/internal/graph"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/xla"
)

// Optimizer turns gradients into steps.
type Optimizer struct {
	name    string   // with its settings
	moments []string // suffixes of what it keeps for each weight
	// rates gives the numbers that change from update to update. The first update is 1.
	rates func(update int) []float64
	// direction gives the step before the learning rate, and updates moments.
	direction func(grad *g.Node, moments, rates []*g.Node) *g.Node
}

// AdamW is as PyTorch's.
func AdamW(beta1, beta2, eps float64) Optimizer {
	blend := func(old, current *g.Node, beta float64) *g.Node {
		return g.Add(g.Scale(old, beta), g.Scale(current, 1-beta))
	}
	return Optimizer{
		name:    fmt.Sprint("adamw ", beta1, beta2, eps),
		moments: []string{".exp_avg", ".exp_avg_sq"},
		rates: func(update int) []float64 {
			return []float64{1 / (1 - math.Pow(beta1, float64(update))), 1 / math.Sqrt(1-math.Pow(beta2, float64(update)))}
		},
		direction: func(grad *g.Node, moments, unbias []*g.Node) *g.Node {
			moments[0], moments[1] = blend(moments[0], grad, beta1), blend(moments[1], g.Mul(grad, grad), beta2)
			return g.Div(g.Mul(moments[0], unbias[0]), g.Add(g.Mul(g.Sqrt(moments[1]), unbias[1]), g.Float(eps)))
		},
	}
}

// SGD is as PyTorch's, but that weight decay stays out of the momentum.
func SGD(momentum float64) Optimizer {
	o := Optimizer{
		name:  fmt.Sprint("sgd ", momentum),
		rates: func(int) []float64 { return nil },
		direction: func(grad *g.Node, moments, _ []*g.Node) *g.Node {
			if len(moments) == 0 {
				return grad
			}
			moments[0] = g.Add(g.Scale(moments[0], momentum), grad)
			return moments[0]
		},
	}
	if momentum != 0 {
		o.moments = []string{".momentum"}
	}
	return o
}

// self is the name of the weight in an optimizer's program.
const self = "weight"

// ErrNotFinite says that a step was refused because of NaN or infinity.
var ErrNotFinite = errors.New("is not finite, so the step was not saved")

// update takes one optimizer step, clears the gradients, and returns their norm.
func (t *Trainer) update(lr float64) (float64, error) {
	squares, err := t.sumOverWeights("squares", nil, func(weight *g.Node) (g.Named, *g.Node) {
		grad := g.Param(gradSuffix, weight.Shape)
		return g.Named{}, g.Mul(grad, grad)
	})
	norm := math.Sqrt(squares)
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
	overflows, err := t.sumOverWeights(t.Optimizer.name, inputs, func(weight *g.Node) (g.Named, *g.Node) {
		return t.Optimizer.program(weight, inputs.Param("numbers"))
	})
	if err == nil && overflows != 0 {
		err = fmt.Errorf("a weight after the update %w; lower --lr", ErrNotFinite)
	}
	return norm, err
}

// program updates one weight. Its second result is zero wherever the new values are finite.
func (o Optimizer) program(weight, numbers *g.Node) (g.Named, *g.Node) {
	var scalars, moments []*g.Node
	for i := range numbers.Len() {
		scalars = append(scalars, g.Slice(numbers, i, i+1))
	}
	for _, suffix := range o.moments {
		moments = append(moments, g.Param(suffix, weight.Shape))
	}
	lr, clip, decay, grad := scalars[0], scalars[1], scalars[2], g.Param(gradSuffix, weight.Shape)
	direction := o.direction(g.Mul(grad, clip), moments, scalars[3:])
	if len(weight.Dims) > 1 { // as in transformers, norms and biases do not decay
		weight = g.Mul(weight, decay)
	}
	weight = g.Sub(weight, g.Mul(direction, lr))
	outputs := g.Named{self: weight, gradSuffix: g.Zeros(grad.Shape)}
	for i, suffix := range o.moments {
		outputs[suffix] = moments[i]
	}
	finite := g.And(g.Less(g.Float(math.Inf(-1)), weight), g.Less(weight, g.Float(math.Inf(1))))
	return outputs, g.Where(finite, g.Float(0), g.Float(1))
}

// sumOverWeights runs a program on each trained weight, whose state it knows by suffixes alone,
// and adds up the second results.
func (t *Trainer) sumOverWeights(name string, inputs xla.Values, build func(weight *g.Node) (g.Named, *g.Node)) (float64, error) {
	type key struct{ name, shape string }
	total := 0.0
	for _, weight := range t.names {
		own := xla.Values{self: t.Model.Weights[weight]}
		shape := own[self].Shape
		out, err := t.Model.Device.Run(key{name, shape.String()}, func() g.Program {
			outputs, terms := build(g.Param(self, shape))
			outputs["sums"] = g.Sum(terms)
			return g.Build(outputs, nil)
		}, inputs, own, t.state.Under(weight))
		if err != nil {
			return 0, err
		}
		t.Model.Weights[weight] = own[self]
		sums, err := out["sums"].Floats()
		if out.Free(); err != nil {
			return 0, err
		}
		for _, sum := range sums {
			total += float64(sum)
		}
	}
	return total, nil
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

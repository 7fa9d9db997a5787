package nn

import (
	"math"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Parameter is a trainable parameter, with its accumulated gradient and its optimizer state.
type Parameter struct {
	Weight  *g.Node
	Grad    *g.Node
	Moments []*g.Node // the optimizer's state; AdamW has a first and a second moment
}

// Adam holds the settings of AdamW that never change during a run.
type Adam struct{ Beta1, Beta2, Eps float64 }

// The scalars that change from step to step reach a program as one vector of rates. These are their indices.
const (
	LearningRate    = iota
	ClipFactor      // multiplies the gradient, to clip its norm
	DecayFactor     // multiplies the weight, for weight decay
	BiasCorrection1 // AdamW's bias correction of the first moment: 1 / (1 - beta1^step)
	BiasCorrection2 // AdamW's bias correction of the root of the second moment: 1 / sqrt(1 - beta2^step)
)

// Rate returns one element of the vector of rates.
func Rate(rates *g.Node, index int) *g.Node { return g.Slice(rates, index, index+1) }

// Decays reports whether weight decay applies. As in transformers, it does not apply to norms and biases.
func (p Parameter) Decays() bool { return len(p.Weight.Dims) > 1 }

// Step applies weight decay, subtracts the learning rate times direction, and zeroes the gradient.
// Moments are the new optimizer state. NonFinite is all zeros if, and only if, the new weight is finite.
func (p Parameter) Step(direction, rates *g.Node, moments ...*g.Node) (next Parameter, nonFinite *g.Node) {
	weight := p.Weight
	if p.Decays() {
		weight = g.Mul(weight, Rate(rates, DecayFactor))
	}
	weight = g.Sub(weight, g.Mul(direction, Rate(rates, LearningRate)))
	next = Parameter{Weight: weight, Grad: g.Zeros(weight.Shape), Moments: moments}

	isFinite := g.And(g.Less(g.Float(math.Inf(-1)), weight), g.Less(weight, g.Float(math.Inf(1))))
	return next, g.Sum(g.Where(isFinite, g.Float(0), g.Float(1)))
}

// SumSquares implements [Ops].
func (Plain) SumSquares(x *g.Node) *g.Node { return g.Sum(g.Mul(x, x)) }

// AdamW implements [Ops].
func (Plain) AdamW(p Parameter, rates *g.Node, adam Adam) (next Parameter, nonFinite *g.Node) {
	grad := g.Mul(p.Grad, Rate(rates, ClipFactor))
	firstMoment := movingAverage(p.Moments[0], grad, adam.Beta1)
	secondMoment := movingAverage(p.Moments[1], g.Mul(grad, grad), adam.Beta2)

	denominator := g.Add(g.Mul(g.Sqrt(secondMoment), Rate(rates, BiasCorrection2)), g.Float(adam.Eps))
	direction := g.Div(g.Mul(firstMoment, Rate(rates, BiasCorrection1)), denominator)
	return p.Step(direction, rates, firstMoment, secondMoment)
}

func movingAverage(old, current *g.Node, beta float64) *g.Node {
	return g.Add(g.Scale(old, beta), g.Scale(current, 1-beta))
}

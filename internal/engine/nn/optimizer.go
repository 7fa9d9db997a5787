package nn

import (
	"math"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Trained is a weight with what an optimizer keeps for it.
type Trained struct {
	Weight, Grad *g.Node
	Moments      []*g.Node
}

// Adam is the settings of AdamW.
type Adam struct{ Beta1, Beta2, Eps float64 }

// The places in a vector of rates, which change from update to update.
const (
	LearningRate = iota
	ClipFactor   // for the gradient
	DecayFactor  // for the weight
	UnbiasMean   // AdamW's: 1 / (1 - beta1^n)
	UnbiasRoot   // and 1 / sqrt(1 - beta2^n)
)

// Rate is one of the rates.
func Rate(rates *g.Node, which int) *g.Node { return g.Slice(rates, which, which+1) }

// Decays is false for norms and biases, as in transformers.
func (t Trained) Decays() bool { return len(t.Weight.Dims) > 1 }

// Step moves the weight against direction and clears its gradient. Faults are all 0 if the new weight is finite.
func (t Trained) Step(direction, rates *g.Node, moments ...*g.Node) (next Trained, faults *g.Node) {
	weight := t.Weight
	if t.Decays() {
		weight = g.Mul(weight, Rate(rates, DecayFactor))
	}
	weight = g.Sub(weight, g.Mul(direction, Rate(rates, LearningRate)))
	finite := g.And(g.Less(g.Float(math.Inf(-1)), weight), g.Less(weight, g.Float(math.Inf(1))))
	return Trained{weight, g.Zeros(weight.Shape), moments}, g.Sum(g.Where(finite, g.Float(0), g.Float(1)))
}

// Squares implements Ops.
func (Plain) Squares(x *g.Node) *g.Node { return g.Sum(g.Mul(x, x)) }

// AdamW implements Ops.
func (Plain) AdamW(t Trained, rates *g.Node, how Adam) (Trained, *g.Node) {
	blend := func(old, current *g.Node, beta float64) *g.Node {
		return g.Add(g.Scale(old, beta), g.Scale(current, 1-beta))
	}
	grad := g.Mul(t.Grad, Rate(rates, ClipFactor))
	mean, square := blend(t.Moments[0], grad, how.Beta1), blend(t.Moments[1], g.Mul(grad, grad), how.Beta2)
	root := g.Add(g.Mul(g.Sqrt(square), Rate(rates, UnbiasRoot)), g.Float(how.Eps))
	return t.Step(g.Div(g.Mul(mean, Rate(rates, UnbiasMean)), root), rates, mean, square)
}

package kernel

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// partialSumsShape returns the shape of a kernel's sums over x. It has an element for each task that x is cut into.
func partialSumsShape(x *g.Node) g.Shape {
	const elementsPerTask = 1 << 16
	return g.F32.Of(1 + x.Len()/elementsPerTask)
}

// SumSquares implements [nn.Ops].
func (o Ops) SumSquares(x *g.Node) *g.Node {
	return o.call("squares", shapes(partialSumsShape(x)), nodes(x))[0]
}

// AdamW implements [nn.Ops].
func (o Ops) AdamW(t nn.Parameter, rates *g.Node, adam nn.Adam) (next nn.Parameter, nonFinite *g.Node) {
	decays := 0.0
	if t.Decays() {
		decays = 1
	}
	shape := t.Weight.Shape
	inputs := nodes(t.Weight, t.Grad, t.Moments[0], t.Moments[1], rates)
	outputs := shapes(partialSumsShape(t.Weight), shape, shape, shape, shape)
	call := o.newCall("adamw", outputs, inputs, adam.Beta1, adam.Beta2, adam.Eps, decays)
	call.InPlace = []int{0, 1, 2, 3} // all but the rates
	results := call.Results()
	return nn.Parameter{Weight: results[1], Grad: results[2], Moments: results[3:]}, results[0]
}

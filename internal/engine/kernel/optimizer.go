package kernel

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// partialSumsShape returns the shape of a kernel's partial sums over x: one sum for each parallel task.
func partialSumsShape(x *g.Node) g.Shape {
	const elementsPerTask = 1 << 16
	return g.F32.Of(1 + x.Len()/elementsPerTask)
}

// SumSquares implements [nn.Ops].
func (o Ops) SumSquares(x *g.Node) *g.Node {
	return o.call("squares", shapes(partialSumsShape(x)), nodes(x))[0]
}

// AdamW implements [nn.Ops].
func (o Ops) AdamW(p nn.Parameter, rates *g.Node, adam nn.Adam) (next nn.Parameter, nonFinite *g.Node) {
	decays := 0.0
	if p.Decays() {
		decays = 1
	}
	shape := p.Weight.Shape
	inputs := nodes(p.Weight, p.Grad, p.Moments[0], p.Moments[1], rates)
	outputs := shapes(partialSumsShape(p.Weight), shape, shape, shape, shape)
	call := o.newCall("adamw", outputs, inputs, adam.Beta1, adam.Beta2, adam.Eps, decays)
	call.InPlace = []int{0, 1, 2, 3} // all but the rates
	results := call.Results()
	return nn.Parameter{Weight: results[1], Grad: results[2], Moments: results[3:]}, results[0]
}

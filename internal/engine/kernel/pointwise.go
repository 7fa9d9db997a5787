package kernel

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// Embed implements [nn.Ops]. Its backward pass is XLA's own scatter.
func (o Ops) Embed(table, tokens *g.Node) *g.Node {
	y := o.call("embed", shapes(g.F32.Of(tokens.Len(), table.Dims[1])), nodes(table, tokens))[0]
	return withBackward(y, nodes(table), func(grad *g.Node) []*g.Node {
		return g.Grad(nodes(g.Take(table, tokens)), nodes(grad), nodes(table))
	})
}

// Norm implements [nn.Ops].
func (o Ops) Norm(x *g.Node, norm nn.Norm) *g.Node {
	scale := norm.Scale
	eps := norm.Eps
	output := x.Shape
	if norm.Rounded {
		output.DType = o.MatmulType
	}
	y := o.call("norm", shapes(output), nodes(x, scale), eps, norm.Offset)[0]
	y = withBackward(y, nodes(x, scale), func(grad *g.Node) []*g.Node {
		gradX := o.callAccumulating("norm_back", x.Shape, nodes(x, scale, grad), eps, norm.Offset)
		gradScale := o.callAccumulating("norm_scale_back", scale.Shape, nodes(x, grad), eps)
		return nodes(gradX, gradScale)
	})
	y.Note = fusion{kind: fusedNorm, inputs: [2]*g.Node{x, scale}, eps: eps, offset: norm.Offset}
	return y
}

// Gate implements [nn.Ops].
func (o Ops) Gate(gate, up *g.Node) *g.Node {
	gate = g.Convert(gate, o.MatmulType)
	up = g.Convert(up, o.MatmulType)
	y := o.call("gate", shapes(gate.Shape), nodes(gate, up))[0]
	y = withBackward(y, nodes(gate, up), func(grad *g.Node) []*g.Node {
		return o.call("gate_back", shapes(gate.Shape, up.Shape), nodes(gate, up, grad))
	})
	y.Note = fusion{kind: fusedGate, inputs: [2]*g.Node{gate, up}}
	return y
}

// GELUGate implements [nn.Ops].
func (o Ops) GELUGate(gate, up *g.Node) *g.Node {
	gate = g.Convert(gate, o.MatmulType)
	up = g.Convert(up, o.MatmulType)
	y := o.call("gelu_gate", shapes(gate.Shape), nodes(gate, up))[0]
	return withBackward(y, nodes(gate, up), func(grad *g.Node) []*g.Node {
		return o.call("gelu_gate_back", shapes(gate.Shape, up.Shape), nodes(gate, up, grad))
	})
}

// Rotate implements [nn.Ops]. Its backward pass is the opposite rotation.
func (o Ops) Rotate(x, angles *g.Node) *g.Node {
	const (
		forwards  = 1
		backwards = -1
	)
	rotate := func(x *g.Node, direction float64) *g.Node {
		flat := g.Reshape(x, x.Dims[0], -1)
		rotated := o.call("rotate", shapes(flat.Shape), nodes(flat, angles), direction, float64(x.Dims[2]))[0]
		return g.Reshape(rotated, x.Dims...)
	}
	return withBackward(rotate(x, forwards), nodes(x), func(grad *g.Node) []*g.Node {
		return nodes(rotate(grad, backwards))
	})
}

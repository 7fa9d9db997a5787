package fused

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// expertsTrials reach each tiling of the experts' kernels, with and without LoRA.
var expertsTrials = []trial{
	expertsTrial{Tokens: 16, Active: 2, Experts: 16, Hidden: 272, Width: 144, Rank: 2},
	expertsTrial{Tokens: 64, Active: 3, Experts: 8, Hidden: 272, Width: 144},
	expertsTrial{Tokens: 200, Active: 2, Experts: 5, Hidden: 272, Width: 272, Rank: 16, Gradients: true},
}

// expertsTrial is two linear layers of experts: one from tokens to choices, and one that sums the choices again.
// Early experts are chosen far more often than late ones, and the last is never chosen.
type expertsTrial struct {
	Tokens, Active, Experts int
	Hidden, Width, Rank     int
	Gradients               bool
}

func (c expertsTrial) results(ops nn.Ops, in *inputs) g.Named {
	choices := c.Tokens * c.Active
	chosen := make([]int32, choices)
	for i := range chosen {
		chosen[i] = int32(in.random.IntN(1 + in.random.IntN(c.Experts-1)))
	}
	groups := ops.GroupByExpert(in.add(in.device.Ints(chosen, c.Tokens, c.Active)), c.Experts)

	results := g.Named{}
	try := func(name string, x *g.Node, result g.Shape) {
		inputs := x.Dims[1]
		outputs := result.Dims[1]
		layer := nn.ExpertLinear{Experts: c.Experts, Result: result}
		layer.Weight = in.normal(unit/8, c.Experts*outputs, inputs)
		operands := g.Named{"weight": layer.Weight}
		if c.Rank > 0 {
			layer.A = in.normal(unit/8, c.Experts*c.Rank, inputs)
			layer.B = in.normal(unit/8, c.Experts*outputs, c.Rank)
			layer.Scale = 1.5
			operands["A"] = layer.A
			operands["B"] = layer.B
		}
		y := nn.ProjectExperts(groups, choices, x, layer)
		results["the result of the "+name] = y
		if !c.Gradients {
			return
		}
		gradY := in.normal(unit, result.Dims...)
		gradOf := func(operand *g.Node) *g.Node { return g.Grad([]*g.Node{y}, []*g.Node{gradY}, []*g.Node{operand})[0] }
		results["the gradient of the "+name+"'s input"] = gradOf(x)
		for operand, node := range operands {
			results["the gradient of the "+name+"'s "+operand] = g.Reshape(gradOf(node), c.Experts, -1)
		}
	}
	try("first layer", in.normal(unit, c.Tokens, c.Hidden), g.F32.Of(choices, c.Width))
	try("second layer", in.normal(unit, choices, c.Width), g.F32.Of(c.Tokens, c.Hidden))
	return results
}

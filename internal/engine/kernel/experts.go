package kernel

// This file calls the kernels of experts.h and router.h.

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

func asNumber(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// Route implements [nn.ExpertOps].
func (o Ops) Route(logits *g.Node, router nn.Router) nn.Routing {
	normalize := asNumber(router.Normalize)
	ids := g.I32.Of(logits.Dims[0], router.Active)
	results := o.call("route", shapes(ids, ids, g.F32.Of(ids.Dims...)), nodes(logits, router.Forced), normalize)
	chosen := g.Save(results[1])
	weights := g.Save(results[2])
	backward := func(grad *g.Node) []*g.Node {
		return o.call("route_back", shapes(logits.Shape), nodes(logits, chosen, weights, grad), normalize)
	}
	return nn.Routing{Preferred: results[0], Chosen: chosen, Weights: withBackward(weights, nodes(logits), backward)}
}

// GateExperts implements [nn.ExpertOps]. Only SwiGLU has a kernel.
func (o Ops) GateExperts(gateUp, weights *g.Node, gate nn.ExpertGate) *g.Node {
	if gate != nn.SwiGLU {
		return nn.Plain{MatmulType: o.MatmulType}.GateExperts(gateUp, weights, gate)
	}
	gateUp = g.Convert(gateUp, o.MatmulType)
	y := o.call("weighted_gate", shapes(o.MatmulType.Of(gateUp.Dims[0], gateUp.Dims[1]/2)), nodes(gateUp, weights))[0]
	return withBackward(y, nodes(gateUp, weights), func(grad *g.Node) []*g.Node {
		return o.call("weighted_gate_back", shapes(gateUp.Shape, weights.Shape), nodes(gateUp, weights, grad))
	})
}

// GroupByExpert implements [nn.ExpertOps]. Each kernel sorts the choices for itself, which takes microseconds.
func (o Ops) GroupByExpert(chosen *g.Node, experts int) nn.Groups {
	return expertGroups{ops: o, chosen: chosen, experts: experts}
}

type expertGroups struct {
	ops     Ops
	chosen  *g.Node
	experts int
}

// Multiply implements [nn.Groups].
func (e expertGroups) Multiply(p nn.GroupedProduct) *g.Node {
	inputs := nodes(e.chosen, p.X, p.Weight, p.LowRank, p.LoRA)
	return e.ops.callAccumulating("experts_product", p.Result, inputs, float64(e.experts), p.Scale, asNumber(p.Back))
}

// WeightGrad implements [nn.Groups].
func (e expertGroups) WeightGrad(gradY, x *g.Node) *g.Node {
	shape := g.F32.Of(e.experts*gradY.Dims[1], x.Dims[1])
	return e.ops.callAccumulating("experts_weight_grad", shape, nodes(e.chosen, gradY, x), float64(e.experts))
}

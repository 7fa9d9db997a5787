package nn

// This file has the operations of a mixture of experts, and the gradients of its linear layers.
//
// Each of T tokens chooses K of E experts. A matrix "by choice" has T·K rows, and its row t·K + k belongs to the
// k-th choice of token t. The experts' matrices are stacked: expert e has the rows from e·out on, of [E·out, in].

import (
	"cmp"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// ExpertOps is the part of [Ops] for mixtures of experts.
type ExpertOps interface {
	// Route chooses each token's experts from the router's logits [T, E].
	Route(logits *g.Node, router Router) Routing
	// GroupByExpert prepares the products for the choices [T, K] among a number of experts.
	GroupByExpert(chosen *g.Node, experts int) Groups
	// GateExperts is the experts' activation of gateUp [T·K, 2·width], times the weight [T, K] of each choice.
	// GateUp and the result [T·K, width] are in the type of the matrix products.
	GateExperts(gateUp, weights *g.Node, gate ExpertGate) *g.Node
}

// A Router says how [ExpertOps.Route] chooses.
type Router struct {
	Active int // K
	// Normalize takes the softmax over the chosen experts, so that their weights sum to 1. Otherwise it is over all.
	Normalize bool
	// Forced [T, K], if not nil, replaces the router's choices wherever it is not negative.
	Forced *g.Node
}

// Routing is the result of [ExpertOps.Route]. Each node is [T, K].
type Routing struct {
	Preferred *g.Node // the experts with the largest logits
	Chosen    *g.Node // the experts to use, which are the preferred ones unless others are forced
	Weights   *g.Node // of the chosen experts
}

// An ExpertGate is the activation gate·sigmoid(Sharpness·gate)·(up + UpOffset). [SwiGLU] is the usual one.
type ExpertGate struct {
	Sharpness float64
	UpOffset  float64
	Limit     float64 // if above 0, gate is first clamped to at most this, and up to within ± this
	// Interleaved says that the columns of gate and up alternate. Otherwise those of gate are the first half.
	Interleaved bool
}

// SwiGLU is silu(gate)·up.
var SwiGLU = ExpertGate{Sharpness: 1}

// Groups multiplies rows by the matrices of the experts that they have chosen, and reads no other expert's.
// An operand with a row for each token stands for that row in each of the token's choices. Nothing here has a gradient.
type Groups interface {
	Multiply(p GroupedProduct) *g.Node
	// WeightGrad returns gradYᵀ·x over the choices of each expert, stacked as [E·out, in].
	WeightGrad(gradY, x *g.Node) *g.Node
}

// A GroupedProduct is Scale·(X·Weightᵀ + LowRank·LoRAᵀ), where each choice uses its expert's part of Weight and LoRA.
type GroupedProduct struct {
	X, Weight     *g.Node
	LowRank, LoRA *g.Node // both may be nil
	Scale         float64
	// Back leaves the experts' matrices untransposed, as the backward pass needs.
	Back bool
	// Result has a row for each choice, or a row for each token, which is then the sum over its choices.
	Result g.Shape
}

// An ExpertLinear is a [Linear] for each of E experts. Its Weight, A and B are stacked, and it has no Bias.
type ExpertLinear struct {
	Linear
	Experts int
	// Result is as in [GroupedProduct]. Onto may be set only if it is float32.
	Result g.Shape
}

// ProjectExperts applies the chosen experts' layers to x, which has a row for each token or for each choice.
func ProjectExperts(groups Groups, choices int, x *g.Node, layer ExpertLinear) *g.Node {
	product := GroupedProduct{X: x, Weight: layer.Weight, Scale: 1, Result: layer.Result}
	if layer.A != nil {
		shape := x.DType.Of(choices, layer.A.Dims[0]/layer.Experts)
		product.LowRank = g.Save(groups.Multiply(GroupedProduct{X: x, Weight: layer.A, Scale: layer.Scale, Result: shape}))
		product.LoRA = layer.B
	}
	y := groups.Multiply(product)
	if layer.Onto != nil {
		y = g.Add(layer.Onto, y)
	}

	// Building the gradient of a frozen weight costs nothing, since a program computes only the nodes that it uses.
	backward := func(grads []*g.Node, _ []bool) []*g.Node {
		gradY := grads[0]
		back := GroupedProduct{X: gradY, Weight: layer.Weight, Scale: 1, Back: true, Result: x.Shape}
		var gradA, gradB *g.Node
		if layer.A != nil {
			back.LowRank = groups.Multiply(
				GroupedProduct{X: gradY, Weight: layer.B, Scale: layer.Scale, Back: true, Result: product.LowRank.Shape})
			back.LoRA = layer.A
			gradA = groups.WeightGrad(back.LowRank, x)
			gradB = groups.WeightGrad(gradY, product.LowRank)
		}
		if x.Dims[0] < choices { // a sum over choices is kept in full precision
			back.Result.DType = g.F32
		}
		return []*g.Node{groups.Multiply(back), groups.WeightGrad(gradY, x), gradA, gradB, gradY}
	}
	absent := g.Float(0)
	inputs := []*g.Node{x, layer.Weight, cmp.Or(layer.A, absent), cmp.Or(layer.B, absent), cmp.Or(layer.Onto, absent)}
	return g.CustomGrad([]*g.Node{g.Save(y)}, inputs, backward)[0]
}

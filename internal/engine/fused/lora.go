package fused

// This file has the linear layers of training and prefill. With many tokens, XLA's own products are the fastest.
//
// But XLA writes a layer's product and its LoRA's product to memory in float32, and then adds them.
// The sum of two products is also one product of joined operands, x·Wᵀ + l·Bᵀ = [x l]·[W B]ᵀ. Joining copies x,
// which pays on the narrow side of a layer: going forward in one that widens, and going back in one that narrows.

import (
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

const (
	// fewestToJoin is the number of tokens from which joining saves more than it takes to copy the weights.
	fewestToJoin = 2048
	// alignment is what the length of a product's rows must be a multiple of, for the GPU's fastest loads.
	alignment = 16
)

func (o Ops) projectMany(x *g.Node, layers []nn.Linear) []*g.Node {
	lacksLoRA := func(layer nn.Linear) bool { return layer.A == nil }
	if x.Dims[0] < max(fewestToJoin, x.Dims[1]/2) || slices.ContainsFunc(layers, lacksLoRA) {
		return o.Plain.Project(x, layers...)
	}
	inputs := []*g.Node{x}
	for _, layer := range layers {
		inputs = append(inputs, layer.Weight, layer.A, layer.B)
	}
	group := newAdaptedGroup(rounded(x), layers)
	products := g.CustomGrad(group.forward(), inputs, group.backward)
	for i, layer := range layers {
		products[i] = o.Finish(products[i], layer)
	}
	return products
}

// An adaptedGroup is linear layers with LoRA that read the same x. Its nodes are all bfloat16.
type adaptedGroup struct {
	x        *g.Node
	layers   []nn.Linear
	allA     *g.Node   // every layer's Aᵀ, side by side: [in, ranks]
	lowRanks []*g.Node // for each layer, scale·x·Aᵀ
	offsets  []int     // where each layer's ranks start among all, and then their number
}

func newAdaptedGroup(x *g.Node, layers []nn.Linear) adaptedGroup {
	group := adaptedGroup{x: x, offsets: []int{0}}
	var transposed []*g.Node
	for i, layer := range layers {
		layer.Weight, layer.A, layer.B = rounded(layer.Weight), rounded(layer.A), rounded(layer.B)
		group.layers = append(group.layers, layer)
		group.offsets = append(group.offsets, group.offsets[i]+rankOf(layer))
		transposed = append(transposed, g.Transpose(layer.A, 1, 0))
	}
	group.allA = sideBySide(transposed...)
	all := g.Einsum("ti,ir->tr", x, group.allA)
	for i, layer := range layers {
		group.lowRanks = append(group.lowRanks, g.Save(rounded(g.Scale(group.ranksOf(i, all), layer.Scale))))
	}
	return group
}

// ranksOf returns one layer's columns of a matrix with the ranks of all.
func (a adaptedGroup) ranksOf(layer int, all *g.Node) *g.Node {
	return g.Slice(all, a.offsets[layer], a.offsets[layer+1])
}

func (a adaptedGroup) widens() bool {
	outputs := 0
	for _, layer := range a.layers {
		outputs += layer.Weight.Dims[0]
	}
	return outputs >= a.x.Dims[1]
}

func (a adaptedGroup) forward() []*g.Node {
	joinedX := aligned(sideBySide(a.x, sideBySide(a.lowRanks...)))
	products := make([]*g.Node, len(a.layers))
	for i, layer := range a.layers {
		if !a.widens() {
			products[i] = g.Add(g.Einsum("ti,oi->to", a.x, layer.Weight), g.Einsum("tr,or->to", a.lowRanks[i], layer.B))
			continue
		}
		// Zeros stand against the ranks of the other layers.
		before := a.offsets[i]
		after := joinedX.Dims[1] - a.x.Dims[1] - a.offsets[i+1]
		products[i] = g.Einsum("ti,oi->to", joinedX, sideBySide(layer.Weight, g.Pad(layer.B, before, after)))
	}
	return products
}

// backward returns the gradient of x, and then for each layer those of Weight, A and B.
func (a adaptedGroup) backward(grads []*g.Node, _ []bool) []*g.Node {
	var gradsY, gradsLowRank []*g.Node
	for i, layer := range a.layers {
		gradY := g.Zeros(g.BF16.Of(a.x.Dims[0], layer.Weight.Dims[0]))
		if grads[i] != nil {
			gradY = rounded(grads[i])
		}
		gradsY = append(gradsY, gradY)
		gradsLowRank = append(gradsLowRank, rounded(g.Scale(g.Einsum("to,or->tr", gradY, layer.B), layer.Scale)))
	}
	gradLowRanks := sideBySide(gradsLowRank...)
	gradAllA := g.Einsum("ti,tr->ir", a.x, gradLowRanks)

	inputGrads := []*g.Node{a.gradX(gradsY, gradLowRanks)}
	for i, gradY := range gradsY {
		gradWeight := g.Einsum("to,ti->oi", gradY, a.x) // no program computes this for a frozen weight
		gradA := g.Transpose(a.ranksOf(i, gradAllA), 1, 0)
		inputGrads = append(inputGrads, gradWeight, gradA, g.Einsum("to,tr->or", gradY, a.lowRanks[i]))
	}
	return inputGrads
}

func (a adaptedGroup) gradX(gradsY []*g.Node, gradLowRanks *g.Node) *g.Node {
	if len(a.layers) == 1 && a.layers[0].Weight.Dims[0] <= a.x.Dims[1] {
		joinedWeight := aligned(sideBySide(g.Transpose(a.layers[0].Weight, 1, 0), a.allA))
		return g.Einsum("to,io->ti", aligned(sideBySide(gradsY[0], gradLowRanks)), joinedWeight)
	}
	sum := g.Einsum("tr,ir->ti", gradLowRanks, a.allA)
	for i, layer := range a.layers {
		sum = g.Add(sum, g.Einsum("to,oi->ti", gradsY[i], layer.Weight))
	}
	return sum
}

func sideBySide(matrices ...*g.Node) *g.Node {
	joined := matrices[0]
	for _, matrix := range matrices[1:] {
		joined = g.Concat(joined, matrix)
	}
	return joined
}

// aligned adds columns of zeros to a matrix, up to a multiple of alignment.
func aligned(matrix *g.Node) *g.Node {
	columns := matrix.Dims[1]
	return g.Pad(matrix, 0, ceilDiv(columns, alignment)*alignment-columns)
}

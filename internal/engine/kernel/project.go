package kernel

import (
	"cmp"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// maxLayers is MAX_LAYERS in product.h.
const maxLayers = 3

// A fusion is the Note that Norm and Gate leave on their result, to say how that result is computed.
// Project can then compute the norm or gate inside its own kernel.
// If nothing else reads the result, the program makes no separate call for it.
type fusion struct {
	kind        float64
	inputs      [2]*g.Node
	eps, offset float64 // used only by fusedNorm
}

// These are the kinds of fusion, as project.h numbers them.
const (
	notFused = iota
	fusedNorm
	fusedGate
)

// Project implements [nn.Ops], for up to three layers.
func (o Ops) Project(x *g.Node, layers ...nn.Linear) []*g.Node {
	if len(layers) > maxLayers {
		panic("more layers than MAX_LAYERS")
	}
	fused, isFused := x.Note.(fusion)
	if !isFused {
		fused = fusion{kind: notFused, inputs: [2]*g.Node{x, nil}}
	}

	var layerInputs []*g.Node
	var outputs []g.Shape
	for _, layer := range layers {
		for _, input := range nodes(layer.Weight, layer.A, layer.B, layer.Bias, layer.Onto) {
			layerInputs = append(layerInputs, cmp.Or(input, absentInput))
		}
		output := layer.Result(o.MatmulType).Of(x.Dims[0], layer.Weight.Dims[0])
		outputs = append(outputs, output, lowRankShape(x, layer))
	}
	numbers := append([]float64{fused.kind, fused.eps, fused.offset}, loraScales(layers)...)
	results := o.call("project", outputs, slices.Concat(fused.inputs[:], layerInputs), numbers...)

	var ys, lowRanks []*g.Node
	for pair := range slices.Chunk(results, 2) {
		ys = append(ys, g.Save(pair[0]))
		lowRanks = append(lowRanks, g.Save(pair[1]))
	}
	backward := func(grads []*g.Node, _ []bool) []*g.Node { return o.projectBackward(x, layers, lowRanks, grads) }
	return g.CustomGrad(ys, append(nodes(x), layerInputs...), backward)
}

// lowRankShape returns the shape of LoRA's intermediate activation x·Aᵀ.
func lowRankShape(x *g.Node, layer nn.Linear) g.Shape {
	if layer.A == nil {
		return absentOutput
	}
	return g.F32.Of(x.Dims[0], layer.A.Dims[0])
}

func loraScales(layers []nn.Linear) []float64 {
	var scales []float64
	for _, layer := range layers {
		scales = append(scales, layer.Scale)
	}
	return scales
}

// projectBackward returns the gradient of x, and then for each layer the gradients of Weight, A, B, Bias and Onto.
// Building the gradients of frozen weights costs nothing, since a program computes only the nodes that it uses.
func (o Ops) projectBackward(x *g.Node, layers []nn.Linear, lowRanks, grads []*g.Node) []*g.Node {
	var inputs []*g.Node
	outputs := shapes(x.Shape)
	for i, layer := range layers {
		if grads[i] == nil {
			grads[i] = g.Zeros(g.F32.Of(x.Dims[0], layer.Weight.Dims[0]))
		}
		inputs = append(inputs, grads[i], layer.Weight, layer.A, layer.B)
		outputs = append(outputs, lowRankShape(x, layer))
	}
	results := o.call("project_back", outputs, inputs, loraScales(layers)...)
	gradX := results[0]
	lowRankGrads := results[1:]

	inputGrads := nodes(gradX)
	for i, layer := range layers {
		gradY := grads[i]
		var gradA, gradB *g.Node
		if layer.A != nil {
			gradA = o.weightGrad(lowRankGrads[i], x)
			gradB = o.weightGrad(gradY, lowRanks[i])
		}
		gradWeight := o.weightGrad(gradY, x)
		gradBias := g.Reshape(g.Sum(g.Transpose(g.Convert(gradY, g.F32), 1, 0)), -1)
		inputGrads = append(inputGrads, gradWeight, gradA, gradB, gradBias, gradY)
	}
	return inputGrads
}

// weightGrad returns gradOutputᵀ·input, which is the gradient of a linear layer's weight.
func (o Ops) weightGrad(gradOutput, input *g.Node) *g.Node {
	shape := g.F32.Of(gradOutput.Dims[1], input.Dims[1])
	return o.callAccumulating("weight_grad", shape, nodes(gradOutput, input))
}

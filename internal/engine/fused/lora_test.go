package fused

import (
	"fmt"
	"testing"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// loraTrial is linear layers on enough tokens for their operands to be joined, and all their gradients.
type loraTrial struct {
	inputs, rank int
	outputs      []int
}

func (c loraTrial) results(ops nn.Ops, in *inputs) g.Named {
	x := in.normal(unit, fewestToJoin, c.inputs)
	variables := []*g.Node{x}
	var layers []nn.Linear
	var outputGrads []*g.Node
	for i, outputs := range c.outputs {
		layer := nn.Linear{
			Weight: in.normal(unit, outputs, c.inputs),
			A:      in.normal(unit/4, c.rank+i, c.inputs),
			B:      in.normal(unit/4, outputs, c.rank+i),
			Bias:   in.normal(unit, outputs),
			Onto:   in.normal(unit, fewestToJoin, outputs),
			Scale:  1.5 + float64(i),
		}
		layers = append(layers, layer)
		variables = append(variables, layer.Weight, layer.A, layer.B, layer.Onto)
		outputGrads = append(outputGrads, in.normal(unit, fewestToJoin, outputs))
	}
	ys := ops.Project(x, layers...)
	results := g.Named{}
	for i, result := range append(g.Grad(ys, outputGrads, variables), ys...) {
		results[fmt.Sprint("result ", i)] = result
	}
	return results
}

func TestJoinedProductsMatchPlain(t *testing.T) {
	device, err := xla.Open("cpu", 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []loraTrial{
		{inputs: 32, rank: 5, outputs: []int{40, 16, 24}},
		{inputs: 70, rank: 16, outputs: []int{24}},
		{inputs: 32, rank: 8, outputs: []int{32}},
	} {
		if err := Compare(device, New(XLA{}, Off), c); err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

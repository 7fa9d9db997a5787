package kernel

// This file puts calls of kernels into a graph. The comment on each kernel's C function lists its arguments.

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// A kernel takes a scalar to mean that an optional input or output is absent.
var (
	absentInput  = g.Float(0)
	absentOutput = g.F32.Of()
)

func nodes(list ...*g.Node) []*g.Node  { return list }
func shapes(list ...g.Shape) []g.Shape { return list }

// newCall describes a call of the named kernel. A nil input is absent.
func (o Ops) newCall(name string, outputs []g.Shape, inputs []*g.Node, numbers ...float64) g.Call {
	call := g.Call{Target: callTarget, Outputs: outputs}
	var skips []float64
	for _, input := range inputs {
		holder, skip := cmp.Or(input, absentInput).Holder()
		call.Inputs = append(call.Inputs, holder)
		skips = append(skips, float64(skip))
	}
	// handle_call in ffi.c reads the numbers in this order.
	var literals []string
	for _, number := range slices.Concat([]float64{float64(o.kernelID(name))}, skips, numbers) {
		literals = append(literals, fmt.Sprintf("0x%016X", math.Float64bits(number)))
	}
	call.Config = "numbers = array<f64: " + strings.Join(literals, ", ") + ">"
	return call
}

// call adds a call of the named kernel to the graph, and returns its outputs.
func (o Ops) call(name string, outputs []g.Shape, inputs []*g.Node, numbers ...float64) []*g.Node {
	return o.newCall(name, outputs, inputs, numbers...).Results()
}

// callAccumulating calls a kernel that computes one gradient, and can add that gradient to an optional last input.
// If the last input is a [g.Accumulator], the kernel updates it in place.
func (o Ops) callAccumulating(name string, output g.Shape, inputs []*g.Node, numbers ...float64) *g.Node {
	return g.FusedAdd(func(onto *g.Node) *g.Node {
		call := o.newCall(name, shapes(output), append(slices.Clone(inputs), onto), numbers...)
		if onto != nil && onto.IsAccumulator() {
			call.InPlace = []int{len(inputs)}
		}
		return call.Results()[0]
	})
}

// withBackward is [g.CustomGrad] for one value. Backward returns the gradient of each input.
func withBackward(value *g.Node, inputs []*g.Node, backward func(grad *g.Node) []*g.Node) *g.Node {
	rule := func(grads []*g.Node, _ []bool) []*g.Node { return backward(grads[0]) }
	return g.CustomGrad(nodes(value), inputs, rule)[0]
}

package kernel

import (
	"cmp"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// NewStates implements [nn.RecurrentOps]. A slot takes no memory until it is written.
func (o Ops) NewStates(dims ...int) *g.Node {
	return o.call("new_cache", shapes(g.F32.Of(dims...)), nil)[0]
}

// NeedsChunks implements [nn.RecurrentOps]. The kernels find their own chunks, so programs do not depend on the runs.
func (Ops) NeedsChunks() bool { return false }

// callWithStates calls a kernel whose last input and last output are the states, which it updates in place.
func (o Ops) callWithStates(
	name string, output g.Shape, inputs []*g.Node, states *g.Node, numbers ...float64,
) (y, next *g.Node) {
	call := o.newCall(name, shapes(output, states.Shape), append(inputs, states), numbers...)
	call.InPlace = []int{len(inputs)}
	results := call.Results()
	return results[0], results[1]
}

// Convolve implements [nn.RecurrentOps].
func (o Ops) Convolve(x *g.Node, conv nn.Convolution, r nn.Recurrence) (y, states *g.Node) {
	silu := 0.0
	if conv.SiLU {
		silu = 1
	}
	output := g.F32.Of(x.Dims...)
	inputs := nodes(x, conv.Weight, cmp.Or(conv.Bias, absentInput), r.Links)
	if r.States != nil {
		return o.callWithStates("convolve", output, inputs, r.States, silu)
	}
	y = o.call("convolve", shapes(output, absentOutput), inputs, silu)[0]
	return withBackward(y, inputs[:3], func(grad *g.Node) []*g.Node {
		grads := shapes(output, conv.Weight.Shape, g.F32.Of(x.Dims[1]))
		return o.call("convolve_back", grads, append(inputs, grad), silu)
	}), nil
}

// deltaCall returns what the delta rule's kernels have in common, as delta.h lists it.
func deltaCall(d nn.DeltaRule, r nn.Recurrence) (output g.Shape, inputs []*g.Node, numbers []float64) {
	h := d.Heads
	output = g.F32.Of(d.QKV.Dims[0], h.Values, h.ValueSize)
	inputs = nodes(d.QKV, d.Decay, d.Strength, d.LogRate, d.DecayBias, r.Links)
	return output, inputs, []float64{float64(h.Keys), float64(h.KeySize), float64(h.ValueSize), nn.UnitEps}
}

// DeltaStep implements [nn.RecurrentOps].
func (o Ops) DeltaStep(d nn.DeltaRule, r nn.Recurrence) (y, states *g.Node) {
	output, inputs, numbers := deltaCall(d, r)
	return o.callWithStates("delta_steps", output, inputs, r.States, numbers...)
}

// DeltaRule implements [nn.RecurrentOps]. It trains and scores in chunks.
//
// Prefill takes the steps of decoding, so that a row that is prefilled again has the same state bit for bit.
// A head's state stays in the processor's cache from token to token, and chunks would need more arithmetic.
func (o Ops) DeltaRule(d nn.DeltaRule, r nn.Recurrence) (y, states *g.Node) {
	if r.States != nil {
		return o.DeltaStep(d, r)
	}
	output, inputs, numbers := deltaCall(d, r)
	y = g.Save(o.call("delta_chunks", shapes(output), inputs, numbers...)[0])
	trained := inputs[:len(inputs)-1]
	return withBackward(y, trained, func(grad *g.Node) []*g.Node {
		var grads []g.Shape
		for _, input := range trained {
			grads = append(grads, input.Shape)
		}
		return o.call("delta_chunks_back", grads, append(inputs, grad), numbers...)
	}), nil
}

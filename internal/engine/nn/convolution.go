package nn

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Convolve implements [RecurrentOps].
func (Plain) Convolve(x *g.Node, conv Convolution, r Recurrence) (y, states *g.Node) {
	tokens := x.Dims[0]
	channels := x.Dims[1]
	width := conv.Weight.Dims[1]
	previous := column(r.Links, linkPrevious)

	// inputs[lag] has, for each token, the input of the token that comes lag places before it in its text.
	inputs := []*g.Node{x}
	for lag := 1; lag < width; lag++ {
		beforeThePass := g.Zeros(x.DType.Of())
		if r.States != nil {
			stored := g.Reshape(takeOrZeros(r.States, column(r.Links, linkLoad)), tokens, -1)
			beforeThePass = g.Convert(g.Slice(stored, (lag-1)*channels, lag*channels), x.DType)
		}
		inputs = append(inputs, takeOr(inputs[lag-1], previous, beforeThePass))
	}

	y = conv.Bias
	for lag, input := range inputs {
		term := g.Mul(g.Convert(input, g.F32), column(conv.Weight, width-1-lag))
		if y != nil {
			term = g.Add(y, term)
		}
		y = term
	}
	if conv.SiLU {
		y = g.Mul(y, g.Sigmoid(y))
	}
	if r.States == nil {
		return y, nil
	}

	latest := inputs[0]
	for _, input := range inputs[1 : width-1] {
		latest = g.Concat(latest, input)
	}
	latest = g.Reshape(g.Convert(latest, g.F32), tokens, width-1, channels)
	return y, g.Put(r.States, column(r.Links, linkStore), latest)
}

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
	inputs := g.CustomGrad([]*g.Node{x}, nil, nil) // x gets its gradient from inputGradient alone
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
	backward := func(grads []*g.Node, _ []bool) []*g.Node {
		return []*g.Node{grads[0], inputGradient(grads[0], conv.Weight, previous)}
	}
	y = g.CustomGrad([]*g.Node{y}, []*g.Node{y, x}, backward)[0]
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

// inputGradient takes the gradient of a convolution's sum back to its input.
//
// Nearly every token reads the rows just above its own, and gathers serve for those. Scattering all rows would take
// an atomic addition for each element. That is left to the first tokens of a completion, which read their prompt's.
func inputGradient(grad, weight, previous *g.Node) *g.Node {
	width := weight.Dims[1]
	rows := g.Iota(grad.Dims[0])
	sum := g.Mul(grad, column(weight, width-1))
	var scattered []*g.Node
	source := rows // for each token, the one that it reads at this lag
	for lag := 1; lag < width; lag++ {
		source = takeOr(previous, source, g.Int(None))
		isJustAbove := g.Equal(source, g.Sub(rows, g.Int(lag)))
		readers := g.Add(rows, g.Int(lag))
		readers = g.Where(g.Equal(g.Take(source, readers), rows), readers, g.Int(None))
		readers = g.Where(g.Less(readers, g.Int(rows.Len())), readers, g.Int(None))
		factors := column(weight, width-1-lag)
		sum = g.Add(sum, g.Mul(takeOrZeros(grad, readers), factors))

		distant := g.Where(isJustAbove, g.Int(None), source)
		scattered = append(scattered, scatterRows(g.Mul(grad, factors), distant))
	}
	for _, term := range scattered {
		sum = g.Add(sum, term)
	}
	return sum
}

// scatterRows adds each row of values to the row of a matrix of zeros that rows names, unless that is None.
// It is the backward pass of a gather, and so is done in place when it is added to another matrix.
func scatterRows(values, rows *g.Node) *g.Node {
	matrix := g.Zeros(values.Shape)
	return g.Grad([]*g.Node{g.Take(matrix, rows)}, []*g.Node{values}, []*g.Node{matrix})[0]
}

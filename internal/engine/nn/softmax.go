package nn

// This file has the settings of a model's two kinds of softmax: that of attention, and that of the output layer.

import (
	"cmp"
	"math"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// A Softmax says how attention turns the products q·k into weights. The zero value is softmax(q·k / √D).
type Softmax struct {
	Scale float64 // multiplies the products; 0 means 1 / √D
	Cap   float64 // if not 0, each scaled product s becomes Cap·tanh(s / Cap)
	// Sinks, if not nil, is float32 [H]: for each query head one more score, which is neither scaled nor capped.
	// It takes part in the softmax, and has no value. It has a gradient.
	Sinks *g.Node
}

// ScaleFor returns the factor of the products in heads of the given size.
func (s Softmax) ScaleFor(headSize int) float64 {
	return cmp.Or(s.Scale, 1/math.Sqrt(float64(headSize)))
}

// Logits says how the products x·headᵀ become logits, before any temperature. The zero value leaves them unchanged.
type Logits struct {
	Scale float64 // multiplies the products, and is not negative; 0 means 1
	Cap   float64 // if not 0, each scaled product s becomes Cap·tanh(s / Cap)
}

// Of returns the logits for some products.
func (l Logits) Of(products *g.Node) *g.Node {
	if l.Scale != 0 {
		products = g.Scale(products, l.Scale)
	}
	return softCap(products, l.Cap)
}

// softCap returns limit·tanh(x / limit), or x if limit is 0.
func softCap(x *g.Node, limit float64) *g.Node {
	if limit == 0 {
		return x
	}
	tanh := g.Sub(g.Scale(g.Sigmoid(g.Scale(x, 2/limit)), 2), g.Float(1))
	return g.Scale(tanh, limit)
}

package nn

import (
	"math/bits"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Plain writes every operation in standard StableHLO, so it runs on any device.
type Plain struct {
	// Products is the type that matrix products round their operands to. They sum in float32.
	Products g.DType
}

// Storage implements Ops.
func (p Plain) Storage(g.DType) g.DType { return p.Products }

// Pad implements Ops. Compiling is slow, so there are few sizes: 8, 16, 32, ..., 256, 384, 512, 768, ...
func (Plain) Pad(n int) int {
	size := max(8, ceilPowerOfTwo(n))
	if size > 256 && n <= size/4*3 {
		return size / 4 * 3
	}
	return size
}

func ceilPowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }

func (p Plain) product(spec string, a, b *g.Node) *g.Node {
	return g.Einsum(spec, g.Convert(a, p.Products), g.Convert(b, p.Products))
}

// Embed implements Ops.
func (p Plain) Embed(table, tokens *g.Node) *g.Node {
	// A table that is being trained is float32; it is rounded as the sampler's copy is.
	return g.Convert(g.Convert(g.Take(table, tokens), p.Products), g.F32)
}

// Norm implements Ops.
func (Plain) Norm(x, scale *g.Node, eps float64) *g.Node {
	meanSquare := g.Scale(g.Sum(g.Mul(x, x)), 1/float64(x.Dims[len(x.Dims)-1]))
	return g.Mul(g.Mul(x, g.Div(g.Float(1), g.Sqrt(g.Add(meanSquare, g.Float(eps))))), scale)
}

// Project implements Ops. An adapter is never merged into the weight, which would round most of
// a young one away.
func (p Plain) Project(x *g.Node, layers ...Linear) []*g.Node {
	x = g.Convert(x, p.Products)
	var outputs []*g.Node
	for _, l := range layers {
		y := p.product("ti,oi->to", x, l.Weight)
		if l.A != nil {
			narrow := g.Save(g.Scale(p.product("ti,ri->tr", x, l.A), l.Scale))
			y = g.Add(y, p.product("tr,or->to", narrow, l.B))
		}
		for _, term := range []*g.Node{l.Bias, l.Onto} {
			if term != nil {
				y = g.Add(y, term)
			}
		}
		outputs = append(outputs, g.Save(g.Convert(y, l.Result(p.Products))))
	}
	return outputs
}

// Gate implements Ops.
func (Plain) Gate(gate, up *g.Node) *g.Node {
	gate = g.Convert(gate, g.F32)
	return g.Mul(g.Mul(gate, g.Sigmoid(gate)), g.Convert(up, g.F32))
}

// Rotate implements Ops.
func (Plain) Rotate(x, angles *g.Node) *g.Node {
	size := x.Dims[2]
	halves := func(n *g.Node) (*g.Node, *g.Node) { return g.Slice(n, 0, size/2), g.Slice(n, size/2, size) }
	a, b := halves(x)
	cos, sin := halves(g.Reshape(angles, -1, 1, size))
	return g.Concat(g.Sub(g.Mul(a, cos), g.Mul(b, sin)), g.Add(g.Mul(b, cos), g.Mul(a, sin)))
}

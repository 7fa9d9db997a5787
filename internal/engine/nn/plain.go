package nn

import (
	"math"
	"math/bits"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Plain implements [Ops] in standard StableHLO, so it runs on any device.
type Plain struct {
	// MatmulType is the type to which matrix products round their operands. They always sum in float32.
	MatmulType g.DType
}

// minPadded is the smallest size that Plain compiles for.
const minPadded = 8

// Storage implements [Ops].
func (p Plain) Storage(g.DType) g.DType { return p.MatmulType }

// Decoding implements [Ops].
func (p Plain) Decoding() Ops { return p }

// Pad implements [Ops]. Compiling is slow, so there are few sizes: 8, 16, 32, ..., 256, 384, 512, 768, ...
func (Plain) Pad(n int) int {
	const halfStepsAbove = 256
	size := max(minPadded, ceilPowerOfTwo(n))
	threeQuarters := size / 4 * 3
	if size > halfStepsAbove && n <= threeQuarters {
		return threeQuarters
	}
	return size
}

func ceilPowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }

// matmul is Einsum with the operands rounded to the type of the products.
func (p Plain) matmul(spec string, a, b *g.Node) *g.Node {
	return g.Einsum(spec, g.Convert(a, p.MatmulType), g.Convert(b, p.MatmulType))
}

// rounded returns x in float32, with only the precision of the products.
func (p Plain) rounded(x *g.Node) *g.Node { return g.Convert(g.Convert(x, p.MatmulType), g.F32) }

// Embed implements [Ops].
func (p Plain) Embed(table, tokens *g.Node) *g.Node {
	// A table that is being trained is float32. Rounding makes it agree with the sampler's copy.
	return p.rounded(g.Take(table, tokens))
}

// Norm implements [Ops]. It ignores Rounded, since each of Plain's matrix products rounds its own operands.
func (Plain) Norm(x *g.Node, norm Norm) *g.Node {
	size := x.Dims[len(x.Dims)-1]
	meanSquare := g.Scale(g.Sum(g.Mul(x, x)), 1/float64(size))
	inverseRMS := g.Div(g.Float(1), g.Sqrt(g.Add(meanSquare, g.Float(norm.Eps))))
	scale := norm.Scale
	if norm.Offset != 0 {
		scale = g.Add(scale, g.Float(norm.Offset))
	}
	return g.Mul(g.Mul(x, inverseRMS), scale)
}

// Project implements [Ops]. It never merges LoRA into the weight, because rounding the sum would lose
// most of an adapter that is still small.
func (p Plain) Project(x *g.Node, layers ...Linear) []*g.Node {
	x = g.Convert(x, p.MatmulType)
	var outputs []*g.Node
	for _, layer := range layers {
		y := p.matmul("ti,oi->to", x, layer.Weight)
		if layer.A != nil {
			lowRank := g.Save(g.Scale(p.matmul("ti,ri->tr", x, layer.A), layer.Scale))
			y = g.Add(y, p.matmul("tr,or->to", lowRank, layer.B))
		}
		outputs = append(outputs, p.Finish(y, layer))
	}
	return outputs
}

// Finish takes the products of a linear layer to its result. It adds the bias and the residual, and rounds.
func (p Plain) Finish(y *g.Node, layer Linear) *g.Node {
	if layer.Bias != nil {
		y = g.Add(y, layer.Bias)
	}
	if layer.Onto != nil {
		y = g.Add(y, layer.Onto)
	}
	return g.Save(g.Convert(y, layer.Result(p.MatmulType)))
}

// Gate implements [Ops].
func (Plain) Gate(gate, up *g.Node) *g.Node {
	gate = g.Convert(gate, g.F32)
	silu := g.Mul(gate, g.Sigmoid(gate))
	return g.Mul(silu, g.Convert(up, g.F32))
}

// GELUGate implements [Ops].
func (Plain) GELUGate(gate, up *g.Node) *g.Node {
	return g.Mul(GELU(g.Convert(gate, g.F32)), g.Convert(up, g.F32))
}

// GELU is the tanh approximation of that activation: x·(1 + tanh(u)) / 2, which is x·sigmoid(2u),
// for u = √(2/π)·(x + 0.044715·x³).
func GELU(x *g.Node) *g.Node {
	cube := g.Mul(x, g.Mul(x, x))
	twiceU := g.Scale(g.Add(x, g.Scale(cube, 0.044715)), 2*math.Sqrt(2/math.Pi))
	return g.Mul(x, g.Sigmoid(twiceU))
}

// Rotate implements [Ops].
func (Plain) Rotate(x, angles *g.Node) *g.Node {
	headSize := x.Dims[2]
	rotary := angles.Dims[1]
	halves := func(n *g.Node) (*g.Node, *g.Node) {
		return g.Slice(n, 0, rotary/2), g.Slice(n, rotary/2, rotary)
	}
	first, second := halves(x)
	cos, sin := halves(g.Reshape(angles, -1, 1, rotary))
	rotated := g.Concat(
		g.Sub(g.Mul(first, cos), g.Mul(second, sin)),
		g.Add(g.Mul(second, cos), g.Mul(first, sin)),
	)
	if rotary == headSize {
		return rotated
	}
	return g.Concat(rotated, g.Slice(x, rotary, headSize))
}

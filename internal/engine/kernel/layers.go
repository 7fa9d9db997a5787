package kernel

import (
	"cmp"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// Embed implements [nn.Ops].
func (o Ops) Embed(table, tokens *g.Node) *g.Node {
	y := o.call("embed", shapes(g.F32.Of(tokens.Len(), table.Dims[1])), nodes(table, tokens))[0]
	return withRule(y, nodes(table), func(grad *g.Node) []*g.Node { return g.Grad(nodes(g.Take(table, tokens)), nodes(grad), nodes(table)) })
}

// prelude says how a node was made. Project then makes it on the way, with no call of its own.
type prelude struct {
	kind, eps float64
	a, b      *g.Node
}

// The kinds of prelude, as project.h numbers them.
const (
	asItIs = iota
	normed
	gated
)

// Norm implements [nn.Ops].
func (o Ops) Norm(x, scale *g.Node, eps float64) *g.Node {
	result := x.Shape
	if len(x.Dims) == 2 {
		result.DType = o.Products
	}
	y := withRule(o.call("norm", shapes(result), nodes(x, scale), eps)[0], nodes(x, scale), func(grad *g.Node) []*g.Node {
		return nodes(o.accumulating("norm_back", x.Shape, nodes(x, scale, grad), eps), o.accumulating("norm_scale_back", scale.Shape, nodes(x, grad), eps))
	})
	y.Note = prelude{normed, eps, x, scale}
	return y
}

// Gate implements [nn.Ops].
func (o Ops) Gate(gate, up *g.Node) *g.Node {
	gate, up = g.Convert(gate, o.Products), g.Convert(up, o.Products)
	y := withRule(o.call("gate", shapes(o.Products.Of(gate.Dims...)), nodes(gate, up))[0], nodes(gate, up), func(grad *g.Node) []*g.Node {
		return o.call("gate_back", shapes(gate.Shape, up.Shape), nodes(gate, up, grad))
	})
	y.Note = prelude{gated, 0, gate, up}
	return y
}

// Rotate implements [nn.Ops].
func (o Ops) Rotate(x, angles *g.Node) *g.Node {
	turn := func(x *g.Node, direction float64) *g.Node {
		flat := g.Reshape(x, x.Dims[0], -1)
		return g.Reshape(o.call("rotate", shapes(flat.Shape), nodes(flat, angles), direction)[0], x.Dims...)
	}
	return withRule(turn(x, 1), nodes(x), func(grad *g.Node) []*g.Node { return nodes(turn(grad, -1)) })
}

// Project implements [nn.Ops], for up to three layers.
func (o Ops) Project(x *g.Node, layers ...nn.Linear) []*g.Node {
	if len(layers) > 3 {
		panic("more layers than MAX_PRODUCTS")
	}
	inputs, outputs := nodes(), shapes()
	var scales []float64
	for _, l := range layers {
		for _, in := range nodes(l.Weight, l.A, l.B, l.Bias, l.Onto) {
			inputs = append(inputs, cmp.Or(in, nothing))
		}
		outputs, scales = append(outputs, l.Result(o.Products).Of(x.Dims[0], l.Weight.Dims[0]), narrowShape(x, l)), append(scales, l.Scale)
	}
	before, found := x.Note.(prelude)
	if !found {
		before = prelude{kind: asItIs, a: x}
	}
	results := o.call("project", outputs, append(nodes(before.a, before.b), inputs...), append([]float64{before.kind, before.eps}, scales...)...)
	var wide, narrow []*g.Node
	for pair := range slices.Chunk(results, 2) {
		wide, narrow = append(wide, g.Save(pair[0])), append(narrow, g.Save(pair[1]))
	}
	return g.WithRule(wide, append(nodes(x), inputs...), func(grads []*g.Node, _ []bool) []*g.Node { return o.projectBack(x, layers, narrow, grads, scales) })
}

func narrowShape(x *g.Node, l nn.Linear) g.Shape {
	if l.A == nil {
		return absent
	}
	return g.F32.Of(x.Dims[0], l.A.Dims[0])
}

// projectBack gives the gradients in the order of project's inputs. Those that nobody uses are never computed.
func (o Ops) projectBack(x *g.Node, layers []nn.Linear, narrow, grads []*g.Node, scales []float64) []*g.Node {
	inputs, outputs := nodes(), shapes(x.Shape)
	for i, l := range layers {
		if grads[i] == nil {
			grads[i] = g.Zeros(g.F32.Of(x.Dims[0], l.Weight.Dims[0]))
		}
		inputs, outputs = append(inputs, grads[i], l.Weight, l.A, l.B), append(outputs, narrowShape(x, l))
	}
	back := o.call("project_back", outputs, inputs, scales...)
	outer := func(a, b *g.Node) *g.Node {
		return o.accumulating("outer", g.F32.Of(a.Dims[1], b.Dims[1]), nodes(a, b))
	}
	all := nodes(back[0])
	for i, l := range layers {
		var a, b *g.Node
		if l.A != nil {
			a, b = outer(back[1+i], x), outer(grads[i], narrow[i])
		}
		all = append(all, outer(grads[i], x), a, b, g.Reshape(g.Sum(g.Transpose(g.Convert(grads[i], g.F32), 1, 0)), -1), grads[i])
	}
	return all
}

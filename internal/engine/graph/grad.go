package graph

import (
	"cmp"
	"slices"
)

// Grad takes the gradients of outputs back to the nodes in wrt. A nil in grads stands for zero,
// and so does a nil in the result.
func Grad(outputs, grads, wrt []*Node) []*Node {
	ops := ancestors(outputs, func(n *Node) []*Node {
		if slices.Contains(wrt, n) {
			return nil
		}
		return n.op.inputs
	})
	varies := map[*Node]bool{}
	for _, n := range wrt {
		varies[n] = true
	}
	needs := map[*op][]bool{}
	for _, o := range ops {
		for _, in := range o.inputs {
			needs[o] = append(needs[o], varies[in])
		}
		if slices.Contains(needs[o], true) {
			for _, out := range o.outputs {
				varies[out] = out.DType != I32 && out.DType != Bool
			}
		}
	}

	total := map[*Node]*Node{}
	add := func(n, g *Node) {
		if g == nil || !varies[n] {
			return
		}
		check(g.Equal(F32.Of(n.Dims...)) || g.Equal(n.Shape), "gradient %s for %s", g.Shape, n.Shape)
		if before := total[n]; before != nil {
			g = Add(Convert(before, F32), Convert(g, F32))
		}
		total[n] = g
	}
	for i, out := range outputs {
		add(out, grads[i])
	}
	lookUp := func(nodes []*Node) []*Node {
		found := make([]*Node, len(nodes))
		for i, n := range nodes {
			found[i] = total[n]
		}
		return found
	}
	for _, o := range slices.Backward(ops) {
		incoming := lookUp(o.outputs)
		if !slices.Contains(needs[o], true) || !slices.ContainsFunc(incoming, func(g *Node) bool { return g != nil }) {
			continue
		}
		check(o.rule != nil, "%s has no gradient", o.kind)
		for i, g := range o.rule(incoming, needs[o]) {
			add(o.inputs[i], g)
		}
	}
	return lookUp(wrt)
}

// ancestors lists the operations behind nodes, each after its inputs.
func ancestors(nodes []*Node, inputs func(*Node) []*Node) []*op {
	var ops []*op
	listed := map[*op]bool{}
	walk(nodes, func(n *Node) []*Node {
		if !listed[n.op] {
			listed[n.op] = true
			ops = append(ops, n.op)
		}
		return inputs(n)
	})
	slices.SortFunc(ops, func(a, b *op) int { return cmp.Compare(a.id, b.id) })
	return ops
}

// walk calls next once for each of nodes and for each node that it returns, in a fixed order.
func walk(nodes []*Node, next func(*Node) []*Node) {
	seen := map[*Node]bool{}
	for queue := slices.Clone(nodes); len(queue) > 0; queue = queue[1:] {
		if n := queue[0]; !seen[n] {
			seen[n] = true
			queue = append(queue, next(n)...)
		}
	}
}

// needs lists the nodes that must be computed before n.
func (n *Node) needs() []*Node {
	if n.same != nil {
		return []*Node{n.same}
	}
	return n.op.inputs
}

// WithRule returns values as they are, but differentiated with respect to inputs by rule, whatever
// they were computed from.
func WithRule(values, inputs []*Node, rule Rule) []*Node {
	o := newOp("", "", inputs, shapes(values)...)
	o.rule = rule
	for i, out := range o.outputs {
		out.same = values[i]
	}
	return o.outputs
}

// Save marks x as dear to compute, so that a backward program takes it from the forward one.
func Save(x *Node) *Node {
	x.value().saved = true
	return x
}

// Saved lists the marked values that a program for backward would take from a program for forward.
// It recomputes everything else that it needs.
func Saved(forward, backward []*Node) []*Node {
	computed := map[*op]bool{}
	for _, o := range ancestors(forward, (*Node).needs) {
		computed[o] = true
	}
	var saved []*Node
	walk(backward, func(n *Node) []*Node {
		if n.saved && computed[n.op] && n.name == "" {
			saved = append(saved, n)
			return nil
		}
		return n.needs()
	})
	return saved
}

func shapes(nodes []*Node) []Shape {
	all := make([]Shape, len(nodes))
	for i, n := range nodes {
		all[i] = n.Shape
	}
	return all
}

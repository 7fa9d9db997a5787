package graph

// This file is reverse-mode automatic differentiation.

import (
	"cmp"
	"slices"
)

// Grad backpropagates grads, which are the gradients of outputs, and returns the gradient of each node in wrt.
// A nil stands for zero, both in grads and in the result.
func Grad(outputs, grads, wrt []*Node) []*Node {
	ops := opsBehind(outputs, func(n *Node) []*Node {
		if slices.Contains(wrt, n) {
			return nil
		}
		return n.op.inputs
	})
	pass := newBackwardPass(ops, wrt)
	for i, output := range outputs {
		pass.accumulate(output, grads[i])
	}
	for _, o := range slices.Backward(ops) {
		pass.propagate(o)
	}
	return pass.gradsOf(wrt)
}

// A backwardPass is the state of one call of Grad.
type backwardPass struct {
	requiresGrad map[*Node]bool  // true for the floating-point nodes that depend on a node in wrt
	need         map[*op][]bool  // requiresGrad for each input of an op
	grads        map[*Node]*Node // the sum of the gradients that have reached a node so far
}

// newBackwardPass takes the ops in the order of the forward pass.
func newBackwardPass(ops []*op, wrt []*Node) backwardPass {
	pass := backwardPass{requiresGrad: map[*Node]bool{}, need: map[*op][]bool{}, grads: map[*Node]*Node{}}
	for _, n := range wrt {
		pass.requiresGrad[n] = true
	}
	for _, o := range ops {
		for _, input := range o.inputs {
			pass.need[o] = append(pass.need[o], pass.requiresGrad[input])
		}
		if !slices.Contains(pass.need[o], true) {
			continue
		}
		for _, output := range o.outputs {
			pass.requiresGrad[output] = output.DType != I32 && output.DType != Bool
		}
	}
	return pass
}

// accumulate adds grad to the gradient of n.
func (p backwardPass) accumulate(n, grad *Node) {
	if grad == nil || !p.requiresGrad[n] {
		return
	}
	check(grad.Equal(F32.Of(n.Dims...)) || grad.Equal(n.Shape), "gradient %s for %s", grad.Shape, n.Shape)
	earlier := p.grads[n]
	if earlier != nil {
		grad = Add(Convert(earlier, F32), Convert(grad, F32))
	}
	p.grads[n] = grad
}

// propagate takes the gradients of an op's outputs back to its inputs.
func (p backwardPass) propagate(o *op) {
	outputGrads := p.gradsOf(o.outputs)
	hasGrad := slices.ContainsFunc(outputGrads, func(grad *Node) bool { return grad != nil })
	if !hasGrad || !slices.Contains(p.need[o], true) {
		return
	}
	check(o.rule != nil, "%s has no gradient", o.kind)
	for i, grad := range o.rule(outputGrads, p.need[o]) {
		p.accumulate(o.inputs[i], grad)
	}
}

func (p backwardPass) gradsOf(nodes []*Node) []*Node {
	grads := make([]*Node, len(nodes))
	for i, n := range nodes {
		grads[i] = p.grads[n]
	}
	return grads
}

// opsBehind returns the ops of nodes and of every node reachable through inputsOf, in the order of their creation.
func opsBehind(nodes []*Node, inputsOf func(*Node) []*Node) []*op {
	var ops []*op
	listed := map[*op]bool{}
	walk(nodes, func(n *Node) []*Node {
		if !listed[n.op] {
			listed[n.op] = true
			ops = append(ops, n.op)
		}
		return inputsOf(n)
	})
	slices.SortFunc(ops, func(a, b *op) int { return cmp.Compare(a.id, b.id) })
	return ops
}

// CustomGrad gives values a custom gradient, like torch.autograd.Function. The results equal values,
// but [Grad] treats them as computed from inputs alone, and differentiates them with rule.
func CustomGrad(values, inputs []*Node, rule Rule) []*Node {
	o := newOp(noComputation, "", inputs, shapesOf(values)...)
	o.rule = rule
	for i, output := range o.outputs {
		output.aliasOf = values[i]
	}
	return o.outputs
}

// detach returns values as new leaves, through which no gradient flows.
func detach(values []*Node) []*Node { return CustomGrad(values, nil, nil) }

// FusedAdd returns compute(nil), for an operation that can add its result to another tensor at no cost.
// [Add] then calls compute(onto) in place of a separate addition, which is how gradients accumulate in place.
// Use it only for gradients, since the fused sum cannot be differentiated again.
func FusedAdd(compute func(onto *Node) *Node) *Node {
	n := compute(nil)
	n.addTo = compute
	return n
}

// Save marks x as an activation that is saved for the backward pass, and returns x.
// The backward pass recomputes every activation that is not marked.
func Save(x *Node) *Node {
	x.unaliased().saved = true
	return x
}

// Saved returns the saved activations that the program for forward computes and the program for backward uses.
// The caller adds them to the first program's outputs, and passes them to [Build] as the second's savedActivations.
func Saved(forward, backward []*Node) []*Node {
	inForward := map[*op]bool{}
	for _, o := range opsBehind(forward, (*Node).dependencies) {
		inForward[o] = true
	}
	var saved []*Node
	walk(backward, func(n *Node) []*Node {
		if n.saved && inForward[n.op] && !n.isParam() {
			saved = append(saved, n)
			return nil
		}
		return n.dependencies()
	})
	return saved
}

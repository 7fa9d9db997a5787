// Package graph builds tensor programs, differentiates them, and writes them as StableHLO, which XLA compiles.
//
// A [Node] is a value that has not been computed yet. Nodes belong to no program: [Build] makes a program from the
// nodes that its outputs depend on. So a forward and a backward program can share one definition of a model:
//
//	x := Param("x", F32.Of(3))
//	y := Exp(x)
//	forward := Build(Named{"y": y}, nil)
//	gradX := Grad([]*Node{y}, []*Node{Param("grad y", y.Shape)}, []*Node{x})[0]
//	backward := Build(Named{"grad x": gradX}, nil)
//
// A shape that does not fit is a bug in the caller, and causes a panic.
package graph

import (
	"cmp"
	"fmt"
	"sync/atomic"
)

// A Node is one result of an operation.
type Node struct {
	Shape
	// Note holds any data that the node's creator wants to attach. This package does not read it.
	Note any

	op    *op
	index int // the node's position in op.outputs

	paramName     string // empty unless the node is a parameter
	isAccumulator bool
	aliasOf       *Node // if set, op computes nothing and only gives this value another gradient; see CustomGrad
	saved         bool  // see Save

	addTo func(onto *Node) *Node // see FusedAdd

	// These are the arguments of Inset, in a node that Inset made.
	holder *Node
	skip   int
}

// A Rule is the backward pass of an operation. It turns the gradients of the outputs into the gradients of the inputs,
// and may skip each input i for which need[i] is false. A nil gradient stands for zero.
//
// Gradients are float32. A rule may return a gradient in the input's own type, such as bfloat16,
// if the rule of the operation that made the input accepts that type.
type Rule func(grads []*Node, need []bool) []*Node

// An op is one StableHLO operation.
type op struct {
	id         int64  // rises in the order of creation, so every input has a lower id than its user
	kind       string // StableHLO's name for it, or noComputation
	attributes string // its regions and attributes, as StableHLO text
	inputs     []*Node
	outputs    []*Node
	rule       Rule  // nil if it has no gradient
	loop       *loop // set only for a while loop
}

// noComputation is the kind of the ops behind parameters, aliases and the variables of loops.
const noComputation = ""

var lastOpID atomic.Int64

func newOp(kind, attributes string, inputs []*Node, outputShapes ...Shape) *op {
	o := &op{id: lastOpID.Add(1), kind: kind, attributes: attributes, inputs: inputs}
	for i, shape := range outputShapes {
		o.outputs = append(o.outputs, &Node{Shape: shape, op: o, index: i})
	}
	return o
}

// newNode makes an operation with one output, and returns that output.
func newNode(kind, attributes string, shape Shape, inputs ...*Node) *Node {
	return newOp(kind, attributes, inputs, shape).outputs[0]
}

// withGrads gives the operation behind n its rule, and returns n. There is one function for each input,
// which turns n's gradient into that input's gradient. An input whose function is nil or missing gets no gradient.
func (n *Node) withGrads(inputGrads ...func(grad *Node) *Node) *Node {
	n.op.rule = func(grads []*Node, need []bool) []*Node {
		results := make([]*Node, len(need))
		for i, inputGrad := range inputGrads {
			if need[i] && inputGrad != nil {
				results[i] = inputGrad(grads[0])
			}
		}
		return results
	}
	return n
}

// unaliased returns the node that really computes n's value.
func (n *Node) unaliased() *Node {
	for n.aliasOf != nil {
		n = n.aliasOf
	}
	return n
}

// dependencies returns the nodes that must be computed before n.
func (n *Node) dependencies() []*Node {
	if n.aliasOf != nil {
		return []*Node{n.aliasOf}
	}
	return n.op.inputs
}

func (n *Node) isParam() bool { return n.paramName != "" }

// Param returns an input that is supplied by name when the program runs.
func Param(name string, shape Shape) *Node {
	n := newNode(noComputation, "", shape)
	n.paramName = name
	return n
}

// Accumulator returns a parameter whose memory the program may overwrite, because a result will replace it.
func Accumulator(name string, shape Shape) *Node {
	n := Param(name, shape)
	n.isAccumulator = true
	return n
}

// IsAccumulator reports whether n is an [Accumulator].
func (n *Node) IsAccumulator() bool { return n.isAccumulator }

// Inset returns the matrix that starts skip elements into holder, and has one row fewer.
//
// It lets a program read weights in a mapped file that are not aligned as XLA requires: holder starts at
// the aligned address before the weights. A custom call can take the holder itself, so that nothing is copied.
func Inset(holder *Node, skip int) *Node {
	rows := holder.Dims[0] - 1
	cols := holder.Dims[1]
	elements := Slice(Reshape(holder, -1), skip, skip+rows*cols)
	n := Reshape(elements, rows, cols)
	n.holder = holder
	n.skip = skip
	return n
}

// Holder returns the arguments of [Inset] if Inset made n. For any other node it returns n and 0.
func (n *Node) Holder() (holder *Node, skip int) { return cmp.Or(n.holder, n), n.skip }

// walk visits nodes once each, breadth first. Visit returns the further nodes to visit.
func walk(nodes []*Node, visit func(*Node) []*Node) {
	visited := map[*Node]bool{}
	queue := append([]*Node(nil), nodes...)
	for len(queue) > 0 {
		n := queue[0]
		queue = queue[1:]
		if !visited[n] {
			visited[n] = true
			queue = append(queue, visit(n)...)
		}
	}
}

// check panics unless ok.
func check(ok bool, format string, args ...any) {
	if !ok {
		panic("graph: " + fmt.Sprintf(format, args...))
	}
}

// Package graph builds tensor programs, differentiates them, and writes them as StableHLO text.
//
// A Node is a value that has not been computed yet. Nodes belong to no program: Build cuts one out
// of whatever its outputs depend on, so a forward and a backward program can share one definition.
// A shape that does not fit is a bug in the caller, and panics.
package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// DType is an element type, spelt as StableHLO spells it.
type DType string

// The element types.
const (
	F32  DType = "f32"
	BF16 DType = "bf16"
	F16  DType = "f16"
	I32  DType = "i32"
	Bool DType = "i1"
)

// Size is the number of bytes in one element.
func (t DType) Size() int {
	switch t {
	case Bool:
		return 1
	case BF16, F16:
		return 2
	default:
		return 4
	}
}

// Shape is the type of a row-major tensor.
type Shape struct {
	DType DType
	Dims  []int
}

// Of returns the shape with these elements and dimensions.
func (t DType) Of(dims ...int) Shape { return Shape{t, dims} }

// Len is the number of elements.
func (s Shape) Len() int {
	n := 1
	for _, d := range s.Dims {
		n *= d
	}
	return n
}

// Bytes is the size of the elements together.
func (s Shape) Bytes() int { return s.Len() * s.DType.Size() }

// Equal reports whether both shapes are the same type.
func (s Shape) Equal(o Shape) bool { return s.DType == o.DType && slices.Equal(s.Dims, o.Dims) }

func (s Shape) String() string {
	var b strings.Builder
	b.WriteString("tensor<")
	for _, d := range s.Dims {
		b.WriteString(strconv.Itoa(d) + "x")
	}
	return b.String() + string(s.DType) + ">"
}

// Node is one result of an operation.
type Node struct {
	Shape
	// Note is for whoever made the node. This package does not read it.
	Note any

	op      *op
	index   int    // among op's outputs
	name    string // of a parameter
	same    *Node  // the node that holds the value, when op only gives it a gradient rule
	saved   bool
	plus    func(onto *Node) *Node // see Absorbing
	updated bool
	holder  *Node // see Inset
	skip    int
}

// Rule turns the gradients of an operation's outputs into those of its inputs. Gradients are
// float32, unless both rules agree on the value's own type, and nil stands for zero.
// Only inputs whose need is true have to be answered.
type Rule func(grads []*Node, need []bool) []*Node

type op struct {
	id      int64 // rises in the order of creation, so inputs have lower ids than their users
	kind    string
	extra   string // regions and attributes
	inputs  []*Node
	outputs []*Node
	rule    Rule
	loop    *loop
}

var lastID atomic.Int64

func newOp(kind, extra string, inputs []*Node, shapes ...Shape) *op {
	o := &op{id: lastID.Add(1), kind: kind, extra: extra, inputs: inputs}
	for i, shape := range shapes {
		o.outputs = append(o.outputs, &Node{Shape: shape, op: o, index: i})
	}
	return o
}

func newNode(kind, extra string, shape Shape, inputs ...*Node) *Node {
	return newOp(kind, extra, inputs, shape).outputs[0]
}

// derive gives n one gradient function for each input.
func (n *Node) derive(partials ...func(g *Node) *Node) *Node {
	n.op.rule = func(grads []*Node, need []bool) []*Node {
		out := make([]*Node, len(need))
		for i, partial := range partials {
			if need[i] && partial != nil {
				out[i] = partial(grads[0])
			}
		}
		return out
	}
	return n
}

// value follows gradient rules down to the node that is really computed.
func (n *Node) value() *Node {
	for n.same != nil {
		n = n.same
	}
	return n
}

// Param is an input that is supplied by name when the program runs.
func Param(name string, shape Shape) *Node {
	n := newNode("", "", shape)
	n.name = name
	return n
}

// Accumulator is a parameter whose memory the program may write to, as a result will replace it.
func Accumulator(name string, shape Shape) *Node {
	n := Param(name, shape)
	n.updated = true
	return n
}

// Inset is the matrix that starts skip elements into holder, which has one more row. It lets a
// program read memory that is not aligned as XLA wants. A custom call can take the holder instead, and copy nothing.
func Inset(holder *Node, skip int) *Node {
	rows, cols := holder.Dims[0]-1, holder.Dims[1]
	n := Reshape(Slice(Reshape(holder, -1), skip, skip+rows*cols), rows, cols)
	n.holder, n.skip = holder, skip
	return n
}

// Holder gives the arguments of Inset for a node that it made, and else the node and 0.
func (n *Node) Holder() (holder *Node, skip int) { return cmp.Or(n.holder, n), n.skip }

// IsUpdated reports whether n is an Accumulator.
func (n *Node) IsUpdated() bool { return n.updated }

func check(ok bool, format string, args ...any) {
	if !ok {
		panic("graph: " + fmt.Sprintf(format, args...))
	}
}

func list(values []int) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = strconv.Itoa(v)
	}
	return strings.Join(parts, ", ")
}

func array(values []int) string {
	if len(values) == 0 {
		return "array<i64>"
	}
	return "array<i64: " + list(values) + ">"
}

// span is from, from+1, ..., to-1.
func span(from, to int) []int {
	values := make([]int, 0, to-from)
	for i := from; i < to; i++ {
		values = append(values, i)
	}
	return values
}

// with is dims with one of them replaced.
func with(dims []int, axis, size int) []int {
	dims = slices.Clone(dims)
	dims[axis] = size
	return dims
}

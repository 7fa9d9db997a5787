package graph

import (
	"slices"
	"strconv"
	"strings"
)

// A DType is the type of a tensor's elements, spelled as in StableHLO.
type DType string

// The types of elements.
const (
	F32  DType = "f32"
	BF16 DType = "bf16"
	F16  DType = "f16"
	I32  DType = "i32"
	Bool DType = "i1"
)

// Size returns the number of bytes in one element.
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

// Of returns the shape with this type of elements and these dimensions, as in F32.Of(rows, cols).
func (t DType) Of(dims ...int) Shape { return Shape{DType: t, Dims: dims} }

// A Shape is the element type and the dimensions of a row-major tensor. A scalar has no dimensions.
type Shape struct {
	DType DType
	Dims  []int
}

// Len returns the number of elements.
func (s Shape) Len() int {
	n := 1
	for _, size := range s.Dims {
		n *= size
	}
	return n
}

// Bytes returns the size of all the elements.
func (s Shape) Bytes() int { return s.Len() * s.DType.Size() }

// Equal reports whether two shapes have the same element type and dimensions.
func (s Shape) Equal(other Shape) bool {
	return s.DType == other.DType && slices.Equal(s.Dims, other.Dims)
}

// String returns the shape as a StableHLO type, such as "tensor<2x3xf32>".
func (s Shape) String() string {
	var text strings.Builder
	text.WriteString("tensor<")
	for _, size := range s.Dims {
		text.WriteString(strconv.Itoa(size) + "x")
	}
	text.WriteString(string(s.DType) + ">")
	return text.String()
}

func (s Shape) rank() int     { return len(s.Dims) }
func (s Shape) lastAxis() int { return len(s.Dims) - 1 }

// resized returns the shape with another size along one axis.
func (s Shape) resized(axis, size int) Shape { return s.DType.Of(replaced(s.Dims, axis, size)...) }

// replaced returns a copy of values with another value at index.
func replaced(values []int, index, value int) []int {
	values = slices.Clone(values)
	values[index] = value
	return values
}

// intRange returns from, from+1, ..., to-1.
func intRange(from, to int) []int {
	values := make([]int, 0, to-from)
	for i := from; i < to; i++ {
		values = append(values, i)
	}
	return values
}

func shapesOf(nodes []*Node) []Shape {
	shapes := make([]Shape, len(nodes))
	for i, n := range nodes {
		shapes[i] = n.Shape
	}
	return shapes
}

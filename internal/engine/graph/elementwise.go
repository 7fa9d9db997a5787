package graph

// This file has constants, and the operations that treat each element alone. They broadcast as NumPy does.

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Float returns a float32 scalar.
func Float(value float64) *Node {
	return constant(fmt.Sprintf("0x%08X", math.Float32bits(float32(value))), F32.Of())
}

// Int returns an int32 scalar.
func Int(value int) *Node { return constant(strconv.Itoa(value), I32.Of()) }

func constant(literal string, shape Shape) *Node {
	return newNode("constant", fmt.Sprintf("{value = dense<%s> : %s}", literal, shape), shape)
}

// Zeros returns a tensor of zeros.
func Zeros(shape Shape) *Node { return Broadcast(Convert(Int(0), shape.DType), shape.Dims...) }

// Iota returns the int32 vector 0, 1, ..., n-1.
func Iota(n int) *Node { return newNode("iota", "{iota_dimension = 0 : i64}", I32.Of(n)) }

// Convert changes the type of the elements. The gradient passes through it without being rounded.
func Convert(x *Node, to DType) *Node {
	if x.DType == to {
		return x
	}
	y := newNode("convert", "", to.Of(x.Dims...), x)
	return y.withGrads(func(grad *Node) *Node { return Convert(grad, F32) })
}

// Bits reinterprets float32 as int32, which keeps the order of numbers that are not negative.
func Bits(x *Node) *Node { return newNode("bitcast_convert", "", I32.Of(x.Dims...), x) }

func unary(kind string, x *Node) *Node { return newNode(kind, "", x.Shape, x) }

// Neg returns -x.
func Neg(x *Node) *Node {
	return unary("negate", x).withGrads(Neg)
}

// Exp returns e to the power of x.
func Exp(x *Node) *Node {
	y := unary("exponential", x)
	return y.withGrads(func(grad *Node) *Node { return Mul(grad, y) })
}

// Log returns the natural logarithm of x.
func Log(x *Node) *Node {
	y := unary("log", x)
	return y.withGrads(func(grad *Node) *Node { return Div(grad, x) })
}

// Sqrt returns the square root of x.
func Sqrt(x *Node) *Node {
	y := unary("sqrt", x)
	return y.withGrads(func(grad *Node) *Node { return Div(Scale(grad, 0.5), y) })
}

// Sigmoid returns 1 / (1 + exp(-x)).
func Sigmoid(x *Node) *Node {
	y := unary("logistic", x)
	return y.withGrads(func(grad *Node) *Node { return Mul(grad, Mul(y, Sub(Float(1), y))) })
}

// broadcastTogether broadcasts nodes to common dimensions.
func broadcastTogether(nodes ...*Node) []*Node {
	var dims []int
	for _, n := range nodes {
		for len(dims) < n.rank() {
			dims = slices.Insert(dims, 0, 1)
		}
		trailing := dims[len(dims)-n.rank():]
		for axis, size := range n.Dims {
			trailing[axis] = max(trailing[axis], size)
		}
	}
	results := make([]*Node, len(nodes))
	for i, n := range nodes {
		results[i] = Broadcast(n, dims...)
	}
	return results
}

func binary(kind string, a, b *Node) *Node {
	check(a.DType == b.DType, "%s of %s and %s", kind, a.Shape, b.Shape)
	operands := broadcastTogether(a, b)
	return newNode(kind, "", operands[0].Shape, operands...)
}

// operand returns an input of the operation behind n, as it is after broadcasting.
func (n *Node) operand(i int) *Node { return n.op.inputs[i] }

func identity(grad *Node) *Node { return grad }

// Add returns a + b.
func Add(a, b *Node) *Node {
	if b.addTo != nil && a.Equal(b.Shape) {
		return b.addTo(a)
	}
	return binary("add", a, b).withGrads(identity, identity)
}

// Sub returns a - b.
func Sub(a, b *Node) *Node {
	return binary("subtract", a, b).withGrads(identity, Neg)
}

// Mul returns a * b.
func Mul(a, b *Node) *Node {
	y := binary("multiply", a, b)
	return y.withGrads(
		func(grad *Node) *Node { return Mul(grad, y.operand(1)) },
		func(grad *Node) *Node { return Mul(grad, y.operand(0)) },
	)
}

// Div returns a / b. For integers it rounds towards zero.
func Div(a, b *Node) *Node {
	y := binary("divide", a, b)
	divisor := y.operand(1)
	return y.withGrads(
		func(grad *Node) *Node { return Div(grad, divisor) },
		func(grad *Node) *Node { return Neg(Div(Mul(grad, y), divisor)) },
	)
}

// Scale returns x times a constant.
func Scale(x *Node, factor float64) *Node { return Mul(x, Float(factor)) }

// And returns a && b.
func And(a, b *Node) *Node { return binary("and", a, b) }

// Or returns a || b.
func Or(a, b *Node) *Node { return binary("or", a, b) }

// Equal returns a == b.
func Equal(a, b *Node) *Node { return compare("EQ", a, b) }

// Less returns a < b.
func Less(a, b *Node) *Node { return compare("LT", a, b) }

// LessEqual returns a <= b.
func LessEqual(a, b *Node) *Node { return compare("LE", a, b) }

func compare(direction string, a, b *Node) *Node {
	check(a.DType == b.DType, "comparison of %s and %s", a.Shape, b.Shape)
	operands := broadcastTogether(a, b)
	attributes := "{comparison_direction = #stablehlo<comparison_direction " + direction + ">}"
	return newNode("compare", attributes, Bool.Of(operands[0].Dims...), operands...)
}

// Where returns a where condition is true, and b elsewhere.
func Where(condition, a, b *Node) *Node {
	operands := broadcastTogether(condition, a, b)
	y := newNode("select", "", operands[1].Shape, operands...)
	return y.withGrads(
		nil,
		func(grad *Node) *Node { return Where(condition, grad, Float(0)) },
		func(grad *Node) *Node { return Where(condition, Float(0), grad) },
	)
}

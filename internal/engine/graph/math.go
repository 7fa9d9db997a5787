package graph

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Float is a float32 scalar.
func Float(v float64) *Node {
	return constant(fmt.Sprintf("0x%08X", math.Float32bits(float32(v))), F32.Of())
}

// Int is an int32 scalar.
func Int(v int) *Node { return constant(fmt.Sprint(v), I32.Of()) }

// Zeros is a tensor of zeros.
func Zeros(shape Shape) *Node { return Broadcast(Convert(Int(0), shape.DType), shape.Dims...) }

func constant(literal string, shape Shape) *Node {
	return newNode("constant", fmt.Sprintf("{value = dense<%s> : %s}", literal, shape), shape)
}

// Iota is the int32 vector 0, 1, ..., n-1.
func Iota(n int) *Node { return newNode("iota", "{iota_dimension = 0 : i64}", I32.Of(n)) }

// Convert changes the element type. Gradients pass through it unrounded.
func Convert(x *Node, to DType) *Node {
	if x.DType == to {
		return x
	}
	return newNode("convert", "", to.Of(x.Dims...), x).derive(func(g *Node) *Node { return Convert(g, F32) })
}

// Bits reads a float32 as an int32, which keeps the order of numbers that are not negative.
func Bits(x *Node) *Node { return newNode("bitcast_convert", "", I32.Of(x.Dims...), x) }

func identity(g *Node) *Node { return g }

func unary(kind string, x *Node, partial func(g, y *Node) *Node) *Node {
	y := newNode(kind, "", x.Shape, x)
	return y.derive(func(g *Node) *Node { return partial(g, y) })
}

// Neg is -x.
func Neg(x *Node) *Node { return unary("negate", x, func(g, _ *Node) *Node { return Neg(g) }) }

// Exp is e to the x.
func Exp(x *Node) *Node { return unary("exponential", x, Mul) }

// Log is the natural logarithm.
func Log(x *Node) *Node { return unary("log", x, func(g, _ *Node) *Node { return Div(g, x) }) }

// Sqrt is the square root.
func Sqrt(x *Node) *Node {
	return unary("sqrt", x, func(g, y *Node) *Node { return Div(Scale(g, 0.5), y) })
}

// Sigmoid is 1/(1+exp(-x)).
func Sigmoid(x *Node) *Node {
	return unary("logistic", x, func(g, y *Node) *Node { return Mul(g, Mul(y, Sub(Float(1), y))) })
}

// align broadcasts nodes to common dimensions, as NumPy does.
func align(nodes ...*Node) []*Node {
	var dims []int
	for _, n := range nodes {
		for len(dims) < len(n.Dims) {
			dims = slices.Insert(dims, 0, 1)
		}
		for i, d := range n.Dims {
			at := len(dims) - len(n.Dims) + i
			dims[at] = max(dims[at], d)
		}
	}
	aligned := make([]*Node, len(nodes))
	for i, n := range nodes {
		aligned[i] = Broadcast(n, dims...)
	}
	return aligned
}

func elementwise(kind string, a, b *Node) (result, left, right *Node) {
	check(a.DType == b.DType, "%s of %s and %s", kind, a.Shape, b.Shape)
	in := align(a, b)
	return newNode(kind, "", in[0].Shape, in...), in[0], in[1]
}

// Add is a+b.
func Add(a, b *Node) *Node {
	if b.plus != nil && a.Equal(b.Shape) {
		return b.plus(a)
	}
	y, _, _ := elementwise("add", a, b)
	return y.derive(identity, identity)
}

// Sub is a-b.
func Sub(a, b *Node) *Node {
	y, _, _ := elementwise("subtract", a, b)
	return y.derive(identity, Neg)
}

// Mul is a*b.
func Mul(a, b *Node) *Node {
	y, a, b := elementwise("multiply", a, b)
	return y.derive(func(g *Node) *Node { return Mul(g, b) }, func(g *Node) *Node { return Mul(g, a) })
}

// Div is a/b, rounded towards zero for integers.
func Div(a, b *Node) *Node {
	y, _, b := elementwise("divide", a, b)
	return y.derive(func(g *Node) *Node { return Div(g, b) }, func(g *Node) *Node { return Neg(Div(Mul(g, y), b)) })
}

// Scale is x times a constant.
func Scale(x *Node, by float64) *Node { return Mul(x, Float(by)) }

// And is the conjunction of two Bool tensors.
func And(a, b *Node) *Node {
	y, _, _ := elementwise("and", a, b)
	return y
}

// Or is the disjunction of two Bool tensors.
func Or(a, b *Node) *Node {
	y, _, _ := elementwise("or", a, b)
	return y
}

func compare(direction string, a, b *Node) *Node {
	check(a.DType == b.DType, "comparison of %s and %s", a.Shape, b.Shape)
	in := align(a, b)
	attribute := "{comparison_direction = #stablehlo<comparison_direction " + direction + ">}"
	return newNode("compare", attribute, Bool.Of(in[0].Dims...), in...)
}

// Equal is a == b.
func Equal(a, b *Node) *Node { return compare("EQ", a, b) }

// Less is a < b.
func Less(a, b *Node) *Node { return compare("LT", a, b) }

// AtMost is a <= b.
func AtMost(a, b *Node) *Node { return compare("LE", a, b) }

// Where is a where test holds and b elsewhere.
func Where(test, a, b *Node) *Node {
	in := align(test, a, b)
	return newNode("select", "", in[1].Shape, in...).derive(nil,
		func(g *Node) *Node { return Where(test, g, Float(0)) },
		func(g *Node) *Node { return Where(test, Float(0), g) })
}

// combiner is the region that folds two scalars with one operation.
func combiner(kind string, t DType) string {
	return strings.NewReplacer("KIND", kind, "T", t.Of().String()).Replace(
		`({^bb0(%a: T, %b: T): %c = stablehlo.KIND %a, %b : T stablehlo.return %c : T})`)
}

func reduce(kind string, x, start *Node, axes []int) *Node {
	var dims []int
	for axis, d := range x.Dims {
		if !slices.Contains(axes, axis) {
			dims = append(dims, d)
		}
	}
	return newNode("reduce", combiner(kind, x.DType)+" {dimensions = "+array(axes)+"}", x.DType.Of(dims...), x, start)
}

func keepDims(dims, axes []int) []int {
	for _, axis := range axes {
		dims = with(dims, axis, 1)
	}
	return dims
}

func sum(x *Node, axes []int) *Node {
	kept := keepDims(x.Dims, axes)
	y := reduce("add", x, Zeros(x.DType.Of()), axes).derive(func(g *Node) *Node { return Broadcast(Reshape(g, kept...), x.Dims...) })
	return Reshape(y, kept...)
}

// Sum adds along the last axis, which stays with size 1.
func Sum(x *Node) *Node { return sum(x, []int{len(x.Dims) - 1}) }

// Max is the largest value along the last axis, which stays with size 1. It counts as a constant
// in gradients, which is right for the shift in a softmax.
func Max(x *Node) *Node {
	last, least := []int{len(x.Dims) - 1}, Float(math.Inf(-1))
	if x.DType == I32 {
		least = Int(math.MinInt32)
	}
	y := reduce("maximum", x, least, last).derive()
	return Reshape(y, keepDims(x.Dims, last)...)
}

// TopK is the places of the k largest values along the last axis, the largest first.
func TopK(x *Node, k int) *Node {
	dims := with(x.Dims, len(x.Dims)-1, k)
	return newOp("chlo.top_k", fmt.Sprintf("{k = %d : i64}", k), []*Node{x}, x.DType.Of(dims...), I32.Of(dims...)).outputs[1]
}

// Einsum is a product such as "ik,jk->ij", summed in float32. Every letter is in at least two
// of the three terms. Both operands have one type, to which gradients are rounded before their products.
func Einsum(spec string, a, b *Node) *Node {
	operands, want, _ := strings.Cut(spec, "->")
	left, right, _ := strings.Cut(operands, ",")
	check(len(left) == len(a.Dims) && len(right) == len(b.Dims) && a.DType == b.DType, "%s of %s and %s", spec, a.Shape, b.Shape)
	var batch, summed [2][]int
	var shared, free string
	size := map[rune]int{}
	for i, letter := range left {
		size[letter] = a.Dims[i]
		j := strings.IndexRune(right, letter)
		check(j < 0 || a.Dims[i] == b.Dims[j], "%s of %s and %s", spec, a.Shape, b.Shape)
		switch {
		case j < 0:
			free += string(letter)
		case strings.ContainsRune(want, letter):
			batch[0], batch[1], shared = append(batch[0], i), append(batch[1], j), shared+string(letter)
		default:
			summed[0], summed[1] = append(summed[0], i), append(summed[1], j)
		}
	}
	for j, letter := range right {
		if !strings.ContainsRune(left, letter) {
			size[letter], free = b.Dims[j], free+string(letter)
		}
	}
	got := shared + free
	var dims, order []int
	for i, letter := range got {
		dims, order = append(dims, size[letter]), append(order, strings.IndexByte(got, want[i]))
	}
	precision := "DEFAULT"
	if a.DType == F32 {
		precision = "HIGHEST" // else a GPU rounds float32 operands to ten bits
	}
	attributes := fmt.Sprintf("{dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [%s], rhs_batching_dimensions = [%s], "+
		"lhs_contracting_dimensions = [%s], rhs_contracting_dimensions = [%s]>, "+
		"precision_config = [#stablehlo<precision %[5]s>, #stablehlo<precision %[5]s>]}",
		list(batch[0]), list(batch[1]), list(summed[0]), list(summed[1]), precision)
	y := newNode("dot_general", attributes, F32.Of(dims...), a, b).derive(
		func(g *Node) *Node { return Einsum(got+","+right+"->"+left, Convert(g, b.DType), b) },
		func(g *Node) *Node { return Einsum(got+","+left+"->"+right, Convert(g, a.DType), a) })
	return Transpose(y, order...)
}

// SumOverDevices adds up x over the devices that run a [Program.Replicated].
func SumOverDevices(x *Node, devices int) *Node {
	ids := make([]string, devices)
	for i := range ids {
		ids[i] = fmt.Sprint(i)
	}
	groups := fmt.Sprintf(" {replica_groups = dense<[[%s]]> : tensor<1x%dxi64>}", strings.Join(ids, ", "), devices)
	return newNode("all_reduce", combiner("add", x.DType)+groups, x.Shape, x)
}

package graph

// This file has the operations that move elements and do no arithmetic.

import (
	"cmp"
	"fmt"
	"slices"
)

// Reshape gives x other dimensions with the same number of elements. One dimension may be -1, and is then inferred.
func Reshape(x *Node, dims ...int) *Node {
	inferred := slices.Index(dims, -1)
	if inferred >= 0 {
		others := x.DType.Of(dims...).resized(inferred, 1)
		dims = replaced(dims, inferred, x.Len()/others.Len())
	}
	if slices.Equal(dims, x.Dims) {
		return x
	}
	shape := x.DType.Of(dims...)
	check(shape.Len() == x.Len(), "reshape of %s to %s", x.Shape, shape)
	y := newNode("reshape", "", shape, x)
	return y.withGrads(func(grad *Node) *Node { return Reshape(grad, x.Dims...) })
}

// Broadcast repeats x along new leading axes, and along its axes of size 1.
func Broadcast(x *Node, dims ...int) *Node {
	if slices.Equal(dims, x.Dims) {
		return x
	}
	newAxes := len(dims) - x.rank()
	repeatedAxes := intRange(0, newAxes)
	for axis, size := range x.Dims {
		if size != dims[newAxes+axis] {
			check(size == 1, "broadcast of %s to %v", x.Shape, dims)
			repeatedAxes = append(repeatedAxes, newAxes+axis)
		}
	}
	attributes := "{broadcast_dimensions = " + i64Array(intRange(newAxes, len(dims))) + "}"
	y := newNode("broadcast_in_dim", attributes, x.DType.Of(dims...), x)
	return y.withGrads(func(grad *Node) *Node { return Reshape(sumOver(grad, repeatedAxes), x.Dims...) })
}

// Transpose permutes the axes of x. Axis i of the result is axis order[i] of x.
func Transpose(x *Node, order ...int) *Node {
	if slices.IsSorted(order) {
		return x
	}
	dims := make([]int, len(order))
	inverse := make([]int, len(order))
	for i, axis := range order {
		dims[i] = x.Dims[axis]
		inverse[axis] = i
	}
	y := newNode("transpose", "{permutation = "+i64Array(order)+"}", x.DType.Of(dims...), x)
	return y.withGrads(func(grad *Node) *Node { return Transpose(grad, inverse...) })
}

// Slice returns x[..., from:to].
func Slice(x *Node, from, to int) *Node {
	last := x.lastAxis()
	check(0 <= from && from < to && to <= x.Dims[last], "slice %d:%d of %s", from, to, x.Shape)
	starts := replaced(make([]int, x.rank()), last, from)
	limits := replaced(x.Dims, last, to)
	strides := slices.Repeat([]int{1}, x.rank())
	attributes := fmt.Sprintf("{start_indices = %s, limit_indices = %s, strides = %s}",
		i64Array(starts), i64Array(limits), i64Array(strides))
	y := newNode("slice", attributes, x.resized(last, to-from), x)
	return y.withGrads(func(grad *Node) *Node { return Pad(grad, from, x.Dims[last]-to) })
}

// Pad puts zeros before and after x along its last axis.
func Pad(x *Node, before, after int) *Node {
	if before > 0 {
		x = Concat(Zeros(x.resized(x.lastAxis(), before)), x)
	}
	if after > 0 {
		x = Concat(x, Zeros(x.resized(x.lastAxis(), after)))
	}
	return x
}

// Concat joins a and b along their last axis.
func Concat(a, b *Node) *Node {
	last := a.lastAxis()
	split := a.Dims[last]
	end := split + b.Dims[last]
	y := newNode("concatenate", fmt.Sprintf("{dimension = %d : i64}", last), a.resized(last, end), a, b)
	return y.withGrads(
		func(grad *Node) *Node { return Slice(grad, 0, split) },
		func(grad *Node) *Node { return Slice(grad, split, end) },
	)
}

// Take returns table[rows], where rows is an int32 tensor of any dimensions.
func Take(table, rows *Node) *Node {
	dims := slices.Concat(rows.Dims, table.Dims[1:])
	attributes := fmt.Sprintf("{dimension_numbers = #stablehlo.gather<offset_dims = [%s], "+
		"collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = %d>, slice_sizes = %s}",
		commaList(intRange(rows.rank(), len(dims))), rows.rank(), i64Array(replaced(table.Dims, 0, 1)))
	y := newNode("gather", attributes, table.DType.Of(dims...), table, rows)
	return y.withGrads(func(grad *Node) *Node {
		return FusedAdd(func(onto *Node) *Node {
			start := cmp.Or(onto, Zeros(F32.Of(table.Dims...)))
			return scatter(binaryRegion("add", F32), start, rows, grad)
		})
	})
}

// Put returns table with table[rows] replaced by values. It ignores rows past the end, and has no gradient.
func Put(table, rows, values *Node) *Node {
	keepNewValue := fmt.Sprintf("({^bb0(%%a: %s, %%b: %[1]s): stablehlo.return %%b : %[1]s})", table.DType.Of())
	return scatter(keepNewValue, table, rows, values)
}

// scatter merges values into table[rows]. The region combines an old element with a new one.
func scatter(region string, table, rows, values *Node) *Node {
	attributes := fmt.Sprintf(" {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [%s], "+
		"inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = %d>}",
		commaList(intRange(rows.rank(), values.rank())), rows.rank())
	return newNode("scatter", region+attributes, table.Shape, table, rows, values)
}

// Rows returns x[start:start+n], for a start that is known only at run time. It has no gradient.
func Rows(x, start *Node, n int) *Node {
	if n == x.Dims[0] {
		return x
	}
	shape := x.resized(0, n)
	inputs := append([]*Node{x}, startIndices(x, start)...)
	return newNode("dynamic_slice", "{slice_sizes = "+i64Array(shape.Dims)+"}", shape, inputs...)
}

// SetRows returns x with its rows from start on replaced by rows. It has no gradient.
func SetRows(x, start, rows *Node) *Node {
	if x.Equal(rows.Shape) {
		return rows
	}
	inputs := append([]*Node{x, rows}, startIndices(x, start)...)
	return newNode("dynamic_update_slice", "", x.Shape, inputs...)
}

// startIndices returns the index along each axis of the first element of a row of x.
func startIndices(x, row *Node) []*Node {
	return append([]*Node{row}, slices.Repeat([]*Node{Int(0)}, x.rank()-1)...)
}

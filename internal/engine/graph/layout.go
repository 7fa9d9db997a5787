package graph

import (
	"cmp"
	"fmt"
	"slices"
)

// Reshape gives x other dimensions with as many elements. One of them may be -1, for what is left.
func Reshape(x *Node, dims ...int) *Node {
	if rest := slices.Index(dims, -1); rest >= 0 {
		dims = with(dims, rest, x.Len()/-F32.Of(dims...).Len())
	}
	if slices.Equal(dims, x.Dims) {
		return x
	}
	shape := x.DType.Of(dims...)
	check(shape.Len() == x.Len(), "reshape of %s to %s", x.Shape, shape)
	return newNode("reshape", "", shape, x).derive(func(g *Node) *Node { return Reshape(g, x.Dims...) })
}

// Broadcast repeats x along new leading axes and along its axes of size 1.
func Broadcast(x *Node, dims ...int) *Node {
	if slices.Equal(dims, x.Dims) {
		return x
	}
	added := len(dims) - len(x.Dims)
	repeated := span(0, added)
	for i, d := range x.Dims {
		if d != dims[added+i] {
			check(d == 1, "broadcast of %s to %v", x.Shape, dims)
			repeated = append(repeated, added+i)
		}
	}
	attribute := "{broadcast_dimensions = " + array(span(added, len(dims))) + "}"
	return newNode("broadcast_in_dim", attribute, x.DType.Of(dims...), x).
		derive(func(g *Node) *Node { return Reshape(sum(g, repeated), x.Dims...) })
}

// Transpose makes axis order[i] of x the result's axis i.
func Transpose(x *Node, order ...int) *Node {
	if slices.IsSorted(order) {
		return x
	}
	dims, inverse := make([]int, len(order)), make([]int, len(order))
	for i, axis := range order {
		dims[i], inverse[axis] = x.Dims[axis], i
	}
	return newNode("transpose", "{permutation = "+array(order)+"}", x.DType.Of(dims...), x).
		derive(func(g *Node) *Node { return Transpose(g, inverse...) })
}

// Slice is x[..., from:to].
func Slice(x *Node, from, to int) *Node {
	last := len(x.Dims) - 1
	check(0 <= from && from < to && to <= x.Dims[last], "slice %d:%d of %s", from, to, x.Shape)
	attributes := fmt.Sprintf("{start_indices = %s, limit_indices = %s, strides = %s}",
		array(with(make([]int, last+1), last, from)), array(with(x.Dims, last, to)), array(slices.Repeat([]int{1}, last+1)))
	return newNode("slice", attributes, x.DType.Of(with(x.Dims, last, to-from)...), x).
		derive(func(g *Node) *Node { return Pad(g, from, x.Dims[last]-to) })
}

// Pad puts zeros before and after x along its last axis.
func Pad(x *Node, before, after int) *Node {
	last := len(x.Dims) - 1
	zeros := func(n int) *Node { return Zeros(x.DType.Of(with(x.Dims, last, n)...)) }
	if before > 0 {
		x = Concat(zeros(before), x)
	}
	if after > 0 {
		x = Concat(x, zeros(after))
	}
	return x
}

// Concat joins a and b along their last axis.
func Concat(a, b *Node) *Node {
	last := len(a.Dims) - 1
	middle, end := a.Dims[last], a.Dims[last]+b.Dims[last]
	return newNode("concatenate", fmt.Sprintf("{dimension = %d : i64}", last), a.DType.Of(with(a.Dims, last, end)...), a, b).derive(
		func(g *Node) *Node { return Slice(g, 0, middle) },
		func(g *Node) *Node { return Slice(g, middle, end) })
}

// Take is table[rows] for int32 rows of any dimensions.
func Take(table, rows *Node) *Node {
	rank := len(rows.Dims)
	dims := slices.Concat(rows.Dims, table.Dims[1:])
	attributes := fmt.Sprintf("{dimension_numbers = #stablehlo.gather<offset_dims = [%s], collapsed_slice_dims = [0], "+
		"start_index_map = [0], index_vector_dim = %d>, slice_sizes = %s}", list(span(rank, len(dims))), rank, array(with(table.Dims, 0, 1)))
	return newNode("gather", attributes, table.DType.Of(dims...), table, rows).
		derive(func(g *Node) *Node {
			return Absorbing(func(onto *Node) *Node {
				return scatter(combiner("add", F32), cmp.Or(onto, Zeros(F32.Of(table.Dims...))), rows, g)
			})
		})
}

// Put is table with table[rows] replaced by values. Rows past the end are dropped. It has no gradient.
func Put(table, rows, values *Node) *Node {
	second := fmt.Sprintf("({^bb0(%%a: %s, %%b: %[1]s): stablehlo.return %%b : %[1]s})", table.DType.Of())
	return scatter(second, table, rows, values)
}

func scatter(region string, table, rows, values *Node) *Node {
	rank := len(rows.Dims)
	attributes := fmt.Sprintf(" {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [%s], inserted_window_dims = [0], "+
		"scatter_dims_to_operand_dims = [0], index_vector_dim = %d>}", list(span(rank, len(values.Dims))), rank)
	return newNode("scatter", region+attributes, table.Shape, table, rows, values)
}

// Rows is x[start:start+n], for a start that is known only at run time.
func Rows(x, start *Node, n int) *Node {
	if n == x.Dims[0] {
		return x
	}
	dims := with(x.Dims, 0, n)
	return newNode("dynamic_slice", "{slice_sizes = "+array(dims)+"}", x.DType.Of(dims...), append([]*Node{x}, corner(x, start)...)...)
}

// SetRows is x with the rows from start on replaced by rows. It has no gradient.
func SetRows(x, start, rows *Node) *Node {
	if x.Equal(rows.Shape) {
		return rows
	}
	return newNode("dynamic_update_slice", "", x.Shape, append([]*Node{x, rows}, corner(x, start)...)...)
}

func corner(x, start *Node) []*Node {
	return append([]*Node{start}, slices.Repeat([]*Node{Int(0)}, len(x.Dims)-1)...)
}

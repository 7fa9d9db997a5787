package graph

// This file has the operations that combine many elements into one.

import (
	"fmt"
	"math"
	"slices"
)

// Sum adds along the last axis, which is kept with size 1.
func Sum(x *Node) *Node { return sumOver(x, []int{x.lastAxis()}) }

// sumOver adds along axes, which are kept with size 1.
func sumOver(x *Node, axes []int) *Node {
	keptDims := withUnitAxes(x.Dims, axes)
	y := reduce("add", x, Zeros(x.DType.Of()), axes)
	y.withGrads(func(grad *Node) *Node { return Broadcast(Reshape(grad, keptDims...), x.Dims...) })
	return Reshape(y, keptDims...)
}

// Max returns the largest value along the last axis, which is kept with size 1.
// Its gradient is taken to be zero, which is right for the shift in a softmax.
func Max(x *Node) *Node {
	lowest := Float(math.Inf(-1))
	if x.DType == I32 {
		lowest = Int(math.MinInt32)
	}
	axes := []int{x.lastAxis()}
	y := reduce("maximum", x, lowest, axes).withGrads(nil)
	return Reshape(y, withUnitAxes(x.Dims, axes)...)
}

// TopK returns the indices of the k largest values along the last axis, with the largest first.
func TopK(x *Node, k int) *Node {
	values := x.resized(x.lastAxis(), k)
	indices := I32.Of(values.Dims...)
	return newOp("chlo.top_k", fmt.Sprintf("{k = %d : i64}", k), []*Node{x}, values, indices).outputs[1]
}

// ArgSort returns the indices that put an int32 vector in rising order. Equal elements keep their order.
func ArgSort(x *Node) *Node {
	const byKey = "({^bb0(%%a: %[1]s, %%b: %[1]s, %%i: %[1]s, %%j: %[1]s): " +
		"%%c = stablehlo.compare LT, %%a, %%b : (%[1]s, %[1]s) -> %[2]s stablehlo.return %%c : %[2]s})"
	check(x.Equal(I32.Of(x.Len())), "sort of %s", x.Shape)
	attributes := fmt.Sprintf(byKey, I32.Of(), Bool.Of()) + " {dimension = 0 : i64, is_stable = true}"
	return newOp("sort", attributes, []*Node{x, Iota(x.Len())}, x.Shape, x.Shape).outputs[1]
}

// SumOverDevices is the all-reduce that adds up x over the devices which run a [Program.Replicated].
func SumOverDevices(x *Node, devices int) *Node {
	groups := fmt.Sprintf(" {replica_groups = dense<[[%s]]> : tensor<1x%dxi64>}",
		commaList(intRange(0, devices)), devices)
	return newNode("all_reduce", binaryRegion("add", x.DType)+groups, x.Shape, x)
}

// reduce folds x along axes with the binary operation kind, starting from initial. The axes are removed.
func reduce(kind string, x, initial *Node, axes []int) *Node {
	var dims []int
	for axis, size := range x.Dims {
		if !slices.Contains(axes, axis) {
			dims = append(dims, size)
		}
	}
	attributes := binaryRegion(kind, x.DType) + " {dimensions = " + i64Array(axes) + "}"
	return newNode("reduce", attributes, x.DType.Of(dims...), x, initial)
}

// binaryRegion returns the StableHLO region that combines two scalars with the operation kind.
func binaryRegion(kind string, t DType) string {
	const region = "({^bb0(%%a: %[2]s, %%b: %[2]s): %%c = stablehlo.%[1]s %%a, %%b : %[2]s stablehlo.return %%c : %[2]s})"
	return fmt.Sprintf(region, kind, t.Of())
}

func withUnitAxes(dims, axes []int) []int {
	for _, axis := range axes {
		dims = replaced(dims, axis, 1)
	}
	return dims
}

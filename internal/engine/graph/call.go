package graph

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Call is a custom call, with which a program runs a kernel that XLA did not write.
// It has no gradient unless [CustomGrad] gives it one.
type Call struct {
	Target  string // the name under which XLA knows the kernel's handler
	Config  string // constants for the handler, as the entries of an MLIR dictionary
	Inputs  []*Node
	Outputs []Shape
	// InPlace lists the inputs that are updated in place. They share their memory with the last outputs, in order.
	InPlace []int
}

// Results adds the call to the graph, and returns its outputs.
func (c Call) Results() []*Node {
	attributes := fmt.Sprintf("{call_target_name = %q, api_version = 4 : i32, backend_config = {%s}, "+
		"operand_layouts = [%s], result_layouts = [%s], output_operand_aliases = [%s]}",
		c.Target, c.Config, rowMajor(shapesOf(c.Inputs)), rowMajor(c.Outputs), c.aliases())
	return newOp("custom_call", attributes, c.Inputs, c.Outputs...).outputs
}

// rowMajor returns a layout for each shape. Without them, XLA may store the axes in any order that suits it.
func rowMajor(shapes []Shape) string {
	layouts := make([]string, len(shapes))
	for i, shape := range shapes {
		minorToMajor := intRange(0, shape.rank())
		slices.Reverse(minorToMajor)
		list := ""
		if shape.rank() > 0 {
			list = "[" + commaList(minorToMajor) + "]"
		}
		layouts[i] = fmt.Sprintf("dense<%s> : tensor<%dxindex>", list, shape.rank())
	}
	return strings.Join(layouts, ", ")
}

// aliases returns InPlace as StableHLO text.
func (c Call) aliases() string {
	firstInPlace := len(c.Outputs) - len(c.InPlace)
	var aliases []string
	for i, input := range c.InPlace {
		output := "" // a single output is not in a tuple, and so has no index
		if len(c.Outputs) > 1 {
			output = strconv.Itoa(firstInPlace + i)
		}
		aliases = append(aliases, fmt.Sprintf("#stablehlo.output_operand_alias<output_tuple_indices = [%s], "+
			"operand_index = %d, operand_tuple_indices = []>", output, input))
	}
	return strings.Join(aliases, ", ")
}

package graph

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Call is a custom call, with which a program calls a C function through XLA's foreign function interface.
// It has no gradient unless [CustomGrad] gives it one.
type Call struct {
	Target  string    // the name under which the function is registered
	Numbers []float64 // constants for the function, which are the call's only attribute
	Inputs  []*Node
	Outputs []Shape
	// InPlace lists the inputs that are updated in place. They share their memory with the last outputs, in order.
	InPlace []int
}

// Results adds the call to the graph, and returns its outputs.
func (c Call) Results() []*Node {
	var numbers []string
	for _, number := range c.Numbers {
		numbers = append(numbers, fmt.Sprintf("0x%016X", math.Float64bits(number)))
	}
	attributes := fmt.Sprintf("{call_target_name = %q, api_version = 4 : i32, "+
		"backend_config = {numbers = array<f64: %s>}, output_operand_aliases = [%s]}",
		c.Target, strings.Join(numbers, ", "), c.aliases())
	return newOp("custom_call", attributes, c.Inputs, c.Outputs...).outputs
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

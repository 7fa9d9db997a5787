package graph

import (
	"fmt"
	"math"
	"strings"
)

// Call is a custom call through XLA's FFI. It has no gradient.
type Call struct {
	Target  string
	Numbers []float64 // its one attribute
	Inputs  []*Node
	Outputs []Shape
	InPlace []int // the last outputs take the memory of these inputs
}

// Results makes the call.
func (c Call) Results() []*Node {
	var numbers, aliases []string
	for _, number := range c.Numbers {
		numbers = append(numbers, fmt.Sprintf("0x%016X", math.Float64bits(number)))
	}
	for i, input := range c.InPlace {
		output := fmt.Sprint(len(c.Outputs) - len(c.InPlace) + i)
		if len(c.Outputs) == 1 {
			output = ""
		}
		aliases = append(aliases, fmt.Sprintf("#stablehlo.output_operand_alias<output_tuple_indices = [%s], operand_index = %d, operand_tuple_indices = []>", output, input))
	}
	attributes := fmt.Sprintf("{call_target_name = %q, api_version = 4 : i32, backend_config = {numbers = array<f64: %s>}, output_operand_aliases = [%s]}",
		c.Target, strings.Join(numbers, ", "), strings.Join(aliases, ", "))
	return newOp("custom_call", attributes, c.Inputs, c.Outputs...).outputs
}

// Absorbing is compute(nil), for an operation that can add its result to a tensor at no cost.
// Add then uses compute(onto) in its place. It is for gradients, which are not differentiated again.
func Absorbing(compute func(onto *Node) *Node) *Node {
	n := compute(nil)
	n.plus = compute
	return n
}

package graph

// This file writes operations as StableHLO text, in MLIR's generic form.

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// A writer writes the operations of one region, which is the main function or a part of a loop.
type writer struct {
	text     strings.Builder
	names    map[*Node]string // the name of each value that the region can already use
	lastName *int             // shared by all regions, since names must be unique in the module
}

func newWriter() *writer { return &writer{names: map[*Node]string{}, lastName: new(int)} }

func (w *writer) newName() string {
	*w.lastName++
	return fmt.Sprintf("%%v%d", *w.lastName)
}

// values writes whatever is still needed to compute nodes, and returns their names with commas between.
func (w *writer) values(nodes []*Node) string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = w.value(n)
	}
	return strings.Join(names, ", ")
}

func (w *writer) value(n *Node) string {
	if name, written := w.names[n]; written {
		return name
	}
	if n.aliasOf != nil {
		w.names[n] = w.value(n.aliasOf)
	} else {
		w.writeOp(n.op)
	}
	return w.names[n]
}

func (w *writer) writeOp(o *op) {
	check(o.kind != noComputation, "a loop's variable is used outside it")
	operands := o.inputs
	operandNames := w.values(operands)
	attributes := o.attributes
	if o.loop != nil {
		// A loop's other inputs have now been written, and its regions refer to them directly.
		operands = operands[:len(o.loop.variables)]
		operandNames = w.values(operands)
		condition := w.region(o.loop.variables, []*Node{o.loop.condition})
		body := w.region(o.loop.variables, o.loop.next)
		attributes = "(" + condition + ", " + body + ")"
	}
	kind := o.kind
	if !strings.Contains(kind, ".") { // only an op of another dialect, such as chlo.top_k, has its prefix already
		kind = "stablehlo." + kind
	}

	name := w.newName()
	fmt.Fprintf(&w.text, "%s:%d = %q(%s) %s : (%s) -> (%s)\n",
		name, len(o.outputs), kind, operandNames, attributes, typeList(operands), typeList(o.outputs))
	for _, output := range o.outputs {
		// An output that is passed in as a saved activation keeps its argument's name.
		if _, isArgument := w.names[output]; !isArgument {
			w.names[output] = fmt.Sprintf("%s#%d", name, output.index)
		}
	}
}

// region returns the text of a region that computes results from variables.
func (w *writer) region(variables, results []*Node) string {
	inner := &writer{names: maps.Clone(w.names), lastName: w.lastName}
	declarations := make([]string, len(variables))
	for i, variable := range variables {
		inner.names[variable] = w.newName()
		declarations[i] = inner.names[variable] + ": " + variable.String()
	}
	returned := inner.values(results)
	return fmt.Sprintf("{\n^bb0(%s):\n%sstablehlo.return %s : %s\n}",
		strings.Join(declarations, ", "), inner.text.String(), returned, typeList(results))
}

func typeList(nodes []*Node) string {
	types := make([]string, len(nodes))
	for i, n := range nodes {
		types[i] = n.String()
	}
	return strings.Join(types, ", ")
}

func commaList(values []int) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = strconv.Itoa(value)
	}
	return strings.Join(texts, ", ")
}

func i64Array(values []int) string {
	if len(values) == 0 {
		return "array<i64>"
	}
	return "array<i64: " + commaList(values) + ">"
}

package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Named is a set of nodes by name.
type Named map[string]*Node

// Port is one argument or result of a program.
type Port struct {
	Name string
	Shape
}

// Program is a StableHLO module. A result that has an argument's name takes that argument's memory.
type Program struct {
	Text      string
	Arguments []Port
	Results   []Port
}

// Build writes the program that computes outputs. Its arguments are the parameters that they
// depend on, and those of the given nodes, which are then not computed.
func Build(outputs, given Named) Program {
	var p Program
	var results []*Node
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		results = append(results, outputs[name])
		p.Results = append(p.Results, Port{name, outputs[name].Shape})
	}
	givenAs := map[*Node]string{}
	for name, n := range given {
		givenAs[n.value()] = name
	}

	w := &writer{names: map[*Node]string{}, count: new(int)}
	var declarations []string
	position := map[string]int{}
	walk(results, func(n *Node) []*Node {
		name, isGiven := givenAs[n]
		if !isGiven {
			name = n.name
		}
		if name == "" {
			return n.needs()
		}
		at, known := position[name]
		if !known {
			at, position[name] = len(p.Arguments), len(p.Arguments)
			p.Arguments = append(p.Arguments, Port{name, n.Shape})
			declaration := fmt.Sprintf("%%arg%d: %s", at, n.Shape)
			if result := slices.IndexFunc(p.Results, func(r Port) bool { return r.Name == name }); result >= 0 {
				check(p.Results[result].Equal(n.Shape), "%s changes from %s to %s", name, n.Shape, p.Results[result].Shape)
				declaration += fmt.Sprintf(" {tf.aliasing_output = %d : i32}", result)
			}
			declarations = append(declarations, declaration)
		}
		check(p.Arguments[at].Equal(n.Shape), "%s is both %s and %s", name, p.Arguments[at].Shape, n.Shape)
		w.names[n] = fmt.Sprintf("%%arg%d", at)
		return nil
	})
	returned := w.nodes(results)
	p.Text = fmt.Sprintf("module {\nfunc.func @main(%s) -> (%s) {\n%sreturn %s : %[2]s\n}\n}\n",
		strings.Join(declarations, ", "), types(results), w.text.String(), returned)
	return p
}

// Replicated is the program for several devices that run it together.
func (p Program) Replicated(devices int) Program {
	p.Text = strings.Replace(p.Text, "module", fmt.Sprintf("module attributes {mhlo.num_replicas = %d : i32, mhlo.num_partitions = 1 : i32}", devices), 1)
	return p
}

// writer writes the operations of one region.
type writer struct {
	text  strings.Builder
	names map[*Node]string
	count *int // of the names in the whole module
}

func (w *writer) fresh() string {
	*w.count++
	return fmt.Sprintf("%%v%d", *w.count)
}

// nodes writes what it takes to compute nodes, and returns their names.
func (w *writer) nodes(nodes []*Node) string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		if _, done := w.names[n]; !done {
			w.write(n)
		}
		names[i] = w.names[n]
	}
	return strings.Join(names, ", ")
}

func (w *writer) write(n *Node) {
	if n.same != nil {
		w.names[n] = w.nodes([]*Node{n.same})
		return
	}
	o := n.op
	check(o.kind != "", "a loop's variable is used outside it")
	operands, extra := o.inputs, o.extra
	names := w.nodes(operands)
	if l := o.loop; l != nil {
		operands = operands[:len(l.variables)]
		names = w.nodes(operands)
		extra = "(" + w.region(l.variables, []*Node{l.condition}) + ", " + w.region(l.variables, l.results) + ")"
	}
	name := w.fresh()
	kind := o.kind
	if !strings.Contains(kind, ".") {
		kind = "stablehlo." + kind
	}
	fmt.Fprintf(&w.text, "%s:%d = %q(%s) %s : (%s) -> (%s)\n", name, len(o.outputs), kind, names, extra, types(operands), types(o.outputs))
	for _, out := range o.outputs {
		if _, given := w.names[out]; !given {
			w.names[out] = fmt.Sprintf("%s#%d", name, out.index)
		}
	}
}

func (w *writer) region(variables, results []*Node) string {
	inner := &writer{names: maps.Clone(w.names), count: w.count}
	declarations := make([]string, len(variables))
	for i, v := range variables {
		inner.names[v] = w.fresh()
		declarations[i] = inner.names[v] + ": " + v.String()
	}
	returned := inner.nodes(results)
	return fmt.Sprintf("{\n^bb0(%s):\n%sstablehlo.return %s : %s\n}", strings.Join(declarations, ", "), inner.text.String(), returned, types(results))
}

func types(nodes []*Node) string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.String()
	}
	return strings.Join(names, ", ")
}

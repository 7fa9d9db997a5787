package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Named is a set of nodes by name.
type Named map[string]*Node

// A Port is one argument or one result of a program.
type Port struct {
	Name string
	Shape
}

// A Program is a StableHLO module. A result that has the name of an argument is written into that argument's memory.
type Program struct {
	Text      string
	Arguments []Port
	Results   []Port // sorted by name
	// Options overrides XLA's flags for this program, on a GPU only. A value is a bool, an int, a float64 or a string.
	Options map[string]any
}

// Build returns the program that computes outputs. Its arguments are the parameters that the outputs depend on.
// Each node in savedActivations is not computed, and becomes an argument with its name in that map.
func Build(outputs, savedActivations Named) Program {
	var p Program
	var results []*Node
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		results = append(results, outputs[name])
		p.Results = append(p.Results, Port{Name: name, Shape: outputs[name].Shape})
	}

	w := newWriter()
	p.Arguments = findArguments(results, savedActivations, w.names)
	returned := w.values(results)
	p.Text = fmt.Sprintf("module {\nfunc.func @main(%s) -> (%s) {\n%sreturn %s : %[2]s\n}\n}\n",
		p.declareArguments(), typeList(results), w.text.String(), returned)
	return p
}

// findArguments returns the parameters and saved activations that results depend on, and enters them in valueNames.
// Nodes with the same name are one argument.
func findArguments(results []*Node, savedActivations Named, valueNames map[*Node]string) []Port {
	savedNames := map[*Node]string{}
	for name, n := range savedActivations {
		savedNames[n.unaliased()] = name
	}

	var arguments []Port
	positions := map[string]int{}
	walk(results, func(n *Node) []*Node {
		name, isSaved := savedNames[n]
		if !isSaved {
			name = n.paramName
		}
		if name == "" {
			return n.dependencies()
		}
		position, known := positions[name]
		if !known {
			position = len(arguments)
			positions[name] = position
			arguments = append(arguments, Port{Name: name, Shape: n.Shape})
		}
		check(arguments[position].Equal(n.Shape), "%s is both %s and %s", name, arguments[position].Shape, n.Shape)
		valueNames[n] = argumentName(position)
		return nil
	})
	return arguments
}

func argumentName(position int) string { return fmt.Sprintf("%%arg%d", position) }

// declareArguments returns the parameter list of the main function. It marks the arguments that results replace.
func (p Program) declareArguments() string {
	declarations := make([]string, len(p.Arguments))
	for i, argument := range p.Arguments {
		declarations[i] = argumentName(i) + ": " + argument.String()
		position := slices.IndexFunc(p.Results, func(result Port) bool { return result.Name == argument.Name })
		if position < 0 {
			continue
		}
		result := p.Results[position]
		check(result.Equal(argument.Shape), "%s changes from %s to %s", argument.Name, argument.Shape, result.Shape)
		declarations[i] += fmt.Sprintf(" {tf.aliasing_output = %d : i32}", position)
	}
	return strings.Join(declarations, ", ")
}

// Replicated returns the program for a number of devices that run it together, each on its own arguments.
func (p Program) Replicated(devices int) Program {
	header := fmt.Sprintf("module attributes {mhlo.num_replicas = %d : i32, mhlo.num_partitions = 1 : i32}", devices)
	p.Text = strings.Replace(p.Text, "module", header, 1)
	return p
}

package formula

import (
	"slices"
	"strings"
)

// A family is an answer apart from what it says of its parameters: "(k, 2k)" apart from "k ∈ ℤ, k > 0".
type family struct {
	body       *node
	spans      map[string]span
	conditions []*node // what no span can say, such as a + b = 1
}

// A span is the numbers that a parameter runs through.
type span struct {
	domain string // Z, Q, R or C, or empty if the answer does not say
	// The first whole number, if there is one. ℕ has two, as it starts at 0 or 1.
	starts []int64
}

func (f family) isPlain() bool { return len(f.spans) == 0 && len(f.conditions) == 0 }

func (f family) declares(name string) bool {
	_, hasSpan := f.spans[name]
	return hasSpan || slices.Contains(variables(f.conditions...), name)
}

func isMembership(n *node) bool {
	return slices.Equal(n.ops, []string{"in"}) && isVariable(n.args[0]) && n.args[1].kind == domain
}

// familyOf splits the conditions off an answer.
func familyOf(n *node) family {
	f := family{body: n}
	if n.kind != list {
		return f
	}
	var conditions []*node
	f.body = splitConditions(n, new([]string), &conditions)
	f.spans = map[string]span{}
	for _, condition := range conditions {
		if isMembership(condition) {
			f.addMembership(condition)
		}
	}
	for _, condition := range conditions {
		if !isMembership(condition) && !f.addLowerBound(condition) {
			f.conditions = append(f.conditions, condition)
		}
	}
	return f
}

// splitConditions moves to conditions the items that only speak of parameters of the items before them.
func splitConditions(n *node, parameters *[]string, conditions *[]*node) *node {
	var items []*node
	for _, item := range n.args {
		switch {
		case item.kind == list:
			items = append(items, splitConditions(item, parameters, conditions))
		case n.text != "or" && len(items) > 0 && isCondition(item, items[len(items)-1], *parameters):
			*conditions = append(*conditions, item)
		default:
			items = append(items, item)
			*parameters = append(*parameters, parametersOf(item)...)
		}
	}
	return joined(n.text, items)
}

func isCondition(n, previous *node, parameters []string) bool {
	names := variables(n)
	onlyParameters := len(names) > 0 && every(names, func(name string) bool { return slices.Contains(parameters, name) })
	switch {
	case n.kind != relation:
		return false
	case isMembership(n):
		return onlyParameters || !isRegion(previous)
	case slices.Contains(n.ops, "="): // after a line, this would be a second line
		isSolution := func(part *node) bool { return isTuple(part) || isFunction(part) }
		return onlyParameters && previous.has(isSolution) && !n.has(isSolution)
	}
	return onlyParameters
}

// parametersOf lists the variables of an item, other than those that it solves for.
func parametersOf(n *node) []string {
	if n.kind != relation {
		return variables(n)
	}
	subject := n.args[0]
	if len(n.args) == 3 && isVariable(n.args[1]) {
		subject = n.args[1]
	}
	switch {
	case subject.kind == function, namesIn(subject) == nil && slices.Equal(n.ops, []string{"="}):
		return variables(n)
	case namesIn(subject) == nil:
		return nil
	}
	return slices.DeleteFunc(variables(n), func(name string) bool { return slices.Contains(variables(subject), name) })
}

// addMembership reads "k ∈ ℤ⁺" as a span, and "c ∈ ℝ⁺" as a span and the condition c > 0.
func (f *family) addMembership(n *node) {
	parameter, set := n.args[0], n.args[1].text
	s := span{domain: strings.TrimPrefix(set[:1], unnamedSet)}
	if !isOneOf(set[:1], "ZNQRC"+unnamedSet) { // such as ℙ, the primes
		f.conditions = append(f.conditions, n)
		return
	}
	signs := map[string]string{"+": ">", "-": "<", "*": "!=", "0": ">="}
	switch set {
	case "N":
		s = span{domain: "Z", starts: []int64{0, 1}}
	case "N0", "Z0":
		s = span{domain: "Z", starts: []int64{0}}
	case "N+", "N*", "Z+":
		s = span{domain: "Z", starts: []int64{1}}
	default:
		if op := signs[set[1:]]; op != "" {
			condition := related(parameter, op, zero)
			condition.text = fromMembership
			f.conditions = append(f.conditions, condition)
		}
	}
	earlier, repeated := f.spans[parameter.text]
	if repeated && (earlier.domain != s.domain || !slices.Equal(earlier.starts, s.starts)) {
		f.conditions = append(f.conditions, n)
		return
	}
	f.spans[parameter.text] = s
}

// fromMembership is the text of a condition that was written as part of a set's name.
const fromMembership = "membership"

func isCounter(name string) bool { return isOneOf(name, "kmn") }

// addLowerBound takes "k ≥ 2" as the start of a span, if k is a whole number.
func (f *family) addLowerBound(n *node) bool {
	if len(n.ops) != 1 || n.ops[0][0] != '>' || !isVariable(n.args[0]) {
		return false
	}
	name, end := n.args[0].text, n.args[1]
	s := f.spans[name]
	isWhole := s.domain == "Z" || s.domain == "" && isCounter(name)
	if !isWhole || end.kind != number || !end.value.IsInt() || !end.value.Num().IsInt64() {
		return false
	}
	start := end.value.Num().Int64()
	if n.ops[0] == ">" {
		start++
	}
	if len(s.starts) > 0 {
		start = max(start, s.starts[0])
	}
	f.spans[name] = span{domain: "Z", starts: []int64{start}}
	return true
}

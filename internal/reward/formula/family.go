package formula

import (
	"slices"
	"strings"
)

// This file splits an answer such as "(k, 2k), k ∈ ℤ, k > 0" into its solutions and the conditions on its parameters.

// A family is an answer that may stand for many solutions, one for each value of its parameters.
type family struct {
	body       *node           // the answer without its conditions: (k, 2k)
	spans      map[string]span // the range of each parameter, by name
	conditions []*node         // the conditions that a span cannot express, such as a + b = 1
}

// A span is the set of numbers that a parameter runs through.
type span struct {
	domain string // Z, Q, R or C; empty if the answer does not say
	// starts holds the least value of an integer parameter, or is nil without a lower bound. For ℕ it holds both 0 and
	// 1, as conventions differ.
	starts []int64
}

// isPlain reports whether the answer says nothing about any parameter.
func (f family) isPlain() bool { return len(f.spans) == 0 && len(f.conditions) == 0 }

// declares reports whether the answer says something about this parameter.
func (f family) declares(name string) bool {
	_, hasSpan := f.spans[name]
	return hasSpan || slices.Contains(variables(f.conditions...), name)
}

// isMembership reports whether n has the form "k ∈ ℤ".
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

// splitConditions returns the list n without the items that only constrain the parameters of earlier items.
// It appends the removed items to conditions, and the parameters of the other items to parameters.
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
	return joinItems(n.text, items)
}

// isCondition reports whether the list item n constrains parameters, and is not a further solution.
func isCondition(n, previous *node, parameters []string) bool {
	names := variables(n)
	isParameter := func(name string) bool { return slices.Contains(parameters, name) }
	onlyParameters := len(names) > 0 && every(names, isParameter)
	switch {
	case n.kind != relation:
		return false
	case isMembership(n):
		return onlyParameters || !isRegion(previous)
	case slices.Contains(n.ops, "="): // After a plain equation, n is a second equation and not a condition.
		isSolution := func(part *node) bool { return isTuple(part) || isFunction(part) }
		return onlyParameters && previous.has(isSolution) && !n.has(isSolution)
	}
	return onlyParameters
}

// comparisonOfMark says how a member of a marked set, such as ℝ⁺, compares with zero.
var comparisonOfMark = map[string]string{"+": ">", "-": "<", "*": "!=", "0": ">="}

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
	return withoutNames(variables(n), variables(subject))
}

// addMembership reads "k ∈ ℤ⁺" as a span, and "c ∈ ℝ⁺" as a span and the condition c > 0.
func (f *family) addMembership(n *node) {
	parameter := n.args[0]
	set := n.args[1].text
	letter := set[:1]
	mark := set[1:]
	if !isLetterIn(letter, "ZNQRC"+unnamedSet) { // Another set, such as the primes ℙ, stays a condition.
		f.conditions = append(f.conditions, n)
		return
	}
	s := span{domain: strings.TrimPrefix(letter, unnamedSet)}
	switch set {
	case "N":
		s = span{domain: "Z", starts: []int64{0, 1}}
	case "N0", "Z0":
		s = span{domain: "Z", starts: []int64{0}}
	case "N+", "N*", "Z+":
		s = span{domain: "Z", starts: []int64{1}}
	default:
		if op := comparisonOfMark[mark]; op != "" {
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

// fromMembership marks a condition that the answer gave only through a set's name, such as c > 0 for c ∈ ℝ⁺.
const fromMembership = "membership"

// isCounter reports whether a letter customarily stands for an integer.
func isCounter(name string) bool { return isLetterIn(name, "kmn") }

// addLowerBound records "k ≥ 2" as the start of k's span, and reports whether it could. k must be an integer.
func (f *family) addLowerBound(n *node) bool {
	if len(n.ops) != 1 || n.ops[0][0] != '>' || !isVariable(n.args[0]) {
		return false
	}
	name := n.args[0].text
	end := n.args[1]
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

package formula

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// This file compares families of solutions whose parameters may have other names, or start at other values.
// For example, "2k + 1, k ≥ 0" matches "2n - 1, n ≥ 1".

// A member is one of the solutions that a family lists, with the conditions that concern it.
type member struct {
	solution
	family
	parameters []string
}

func (c *comparer) members(f family, asTuple bool) (members []member) {
	solutions := []solution{{value: f.body}}
	if !isRegion(f.body) {
		solutions = c.solutions(f.body, asTuple)
	}
	for _, s := range solutions {
		parameters := withoutNames(variables(s.value), s.arguments())
		if s.value.kind == relation && s.whole == nil {
			parameters = parametersOf(s.value)
		}
		ownNames := slices.Concat(parameters, variables(s.names...))
		isAboutOthers := func(condition *node) bool { return !mentionsAny(condition, ownNames) }
		own := f
		own.conditions = slices.DeleteFunc(slices.Clone(f.conditions), isAboutOthers)
		members = append(members, member{solution: s, family: own, parameters: parameters})
	}
	return members
}

// arguments returns the x of "f(x) = ...", and nil if the solution is not a function.
func (s solution) arguments() []string {
	if len(s.names) != 1 || s.names[0].kind != function {
		return nil
	}
	var names []string
	for _, argument := range s.names[0].args {
		names = append(names, argument.text)
	}
	return names
}

// sameFamily pairs the solutions of two answers, each pair with its own renaming of parameters.
func (c *comparer) sameFamily(got, gold family) bool {
	asTuple := got.body.has(isTuple) || gold.body.has(isTuple)
	return equalInAnyOrder(c.members(got, asTuple), c.members(gold, asTuple), c.sameMember)
}

// maxRenamed limits the parameters of one solution, since every way of pairing them is tried.
const maxRenamed = 4

func (c *comparer) sameMember(got, gold member) bool {
	if !c.sameArgumentConditions(&got, &gold) {
		return false
	}
	if len(got.parameters) != len(gold.parameters) || len(got.parameters) > maxRenamed {
		// The equation of a line and its rearrangement leave different variables as parameters.
		return !got.isRestricted() && !gold.isRestricted() && c.sameValue(got, gold)
	}
	for _, paired := range permutations(got.parameters) {
		if c.mayRename(got, gold, paired) && c.sameRenamed(got, gold, paired) {
			return true
		}
	}
	return false
}

// isRestricted reports whether a parameter has a lower bound or a condition.
func (f family) isRestricted() bool {
	for _, s := range f.spans {
		if s.starts != nil {
			return true
		}
	}
	return len(f.conditions) > 0
}

// sameArgumentConditions compares what two answers say about the x of f(x), and removes it from both.
// "For all x ∈ ℚ⁺" only repeats the function's domain, so either answer may leave it out.
func (c *comparer) sameArgumentConditions(got, gold *member) bool {
	gotConditions, gotDomain := got.takeArgumentConditions()
	goldConditions, goldDomain := gold.takeArgumentConditions()
	if gotDomain != "" && goldDomain != "" && gotDomain != goldDomain {
		return false
	}
	isOfDomain := func(n *node) bool { return n.text == fromMembership }
	onlyDomains := every(gotConditions, isOfDomain) && every(goldConditions, isOfDomain)
	if onlyDomains && (gotConditions == nil || goldConditions == nil) {
		return true
	}
	return equalInAnyOrder(gotConditions, goldConditions, c.sameRelation)
}

// takeArgumentConditions removes and returns the conditions on a function's arguments.
// It names the arguments by position, so that the conditions of f(x) and f(t) can be compared.
func (m *member) takeArgumentConditions() (conditions []*node, domain string) {
	arguments := m.arguments()
	if arguments == nil {
		return nil, ""
	}
	positions := make([]string, len(arguments))
	for i, name := range arguments {
		positions[i] = "argument " + strconv.Itoa(i)
		own := m.spans[name]
		domain += own.domain
		if len(own.starts) == 1 && own.starts[0] > 1 {
			m.conditions = append(m.conditions, related(newNode(variable, name), ">=", integer(own.starts[0])))
		}
	}
	var others []*node
	for _, condition := range m.conditions {
		if mentionsAny(condition, arguments) {
			conditions = append(conditions, condition.rename(arguments, positions))
		} else {
			others = append(others, condition)
		}
	}
	m.conditions = others
	return conditions, domain
}

// mayRename reports whether, for every i, got's parameter paired[i] may be renamed to gold's parameter i.
func (c *comparer) mayRename(got, gold member, paired []string) bool {
	for i, gotName := range paired {
		if gotName != gold.parameters[i] && !c.mayStandFor(got, gold, gotName, gold.parameters[i]) {
			return false
		}
	}
	return true
}

// mayStandFor reports whether both letters are free parameters, so that their names do not matter.
func (c *comparer) mayStandFor(got, gold member, gotName, goldName string) bool {
	isDeclared := got.declares(gotName) || gold.declares(goldName)
	isPoint := gold.value.kind == tuple
	isCurve := gold.value.kind == relation && gold.whole != nil
	mayBeCoordinate := !isPoint && c.question == "" && (isLetterIn(gotName, "xyz") || isLetterIn(goldName, "xyz"))
	switch {
	case isCurve || mayBeCoordinate:
		return false
	case c.question.Gives(gotName) && !got.declares(gotName):
		return false
	case c.question.Gives(goldName): // "Find all pairs (m, n)" may have the gold (n, n).
		return isDeclared && isPoint
	case isDeclared:
		return true
	case slices.Contains(gold.parameters, gotName) || slices.Contains(got.parameters, goldName):
		return false // ax + b is not bx + a.
	}
	// Unless the question asks for all solutions, a letter that it lacks may have a customary meaning, as g has in
	// "mg".
	return c.question.asksForAll() || isUsualParameter(got, gold, gotName, goldName)
}

// isUsualParameter reports whether both letters are free parameters by custom, though nothing says so.
func isUsualParameter(got, gold member, gotName, goldName string) bool {
	isConstant := func(name string) bool { return name == "C" || strings.HasPrefix(strings.ToLower(name), "c_") }
	isCoefficient := func(name string) bool {
		return len(name) == 1 && name != "t" || isConstant(name) || name == "lambda" || name == "alpha"
	}
	isPowerOfVariable := func(n *node) bool { return n.kind == power && hasVariable(n.args[0]) }
	switch {
	case got.arguments() != nil || gold.arguments() != nil: // f(x) = ax + b
		return isCoefficient(gotName) && isCoefficient(goldName)
	case gold.value.kind == tuple: // (k, 2k)
		return isLetterIn(gotName, "kmnst") && isLetterIn(goldName, "kmnst")
	case gold.value.has(isAngle) && !gold.value.has(isPowerOfVariable): // 2kπ, but not πr²
		return isCounter(gotName) && isCounter(goldName)
	}
	// What remains is a constant of integration: x²/2 + C.
	hasArgument := slices.Contains(gold.parameters, "x") || slices.Contains(gold.parameters, "t")
	areConstants := isConstant(goldName) && isLetterIn(gotName[:1], "cCkKABD") || goldName == "c" && gotName == "C"
	return hasArgument && areConstants
}

// sameRenamed compares two members, with paired standing for gold's parameters.
func (c *comparer) sameRenamed(got, gold member, paired []string) bool {
	substitutions := []map[string]*node{{}} // every combination of a value for each parameter
	for i, gotName := range paired {
		var extended []map[string]*node
		for _, value := range c.substitutes(got, gold, gotName, gold.parameters[i]) {
			for _, earlier := range substitutions {
				next := maps.Clone(earlier)
				next[gotName] = value
				extended = append(extended, next)
			}
		}
		substitutions = extended
	}
	return slices.ContainsFunc(substitutions, func(values map[string]*node) bool {
		renamed := got
		renamed.value = got.value.substitute(values)
		if got.whole != nil {
			sides := slices.Clone(got.whole.args)
			for i, side := range sides {
				if i > 0 || got.names == nil {
					sides[i] = side.substitute(values)
				}
			}
			renamed.whole = &node{kind: relation, ops: got.whole.ops, args: sides}
		}
		sameCondition := func(a, b *node) bool { return c.sameRelation(a.substitute(values), b) }
		return c.sameValue(renamed, gold) && equalInAnyOrder(got.conditions, gold.conditions, sameCondition)
	})
}

func (c *comparer) sameValue(got, gold member) bool {
	if isRegion(got.value) || isRegion(gold.value) {
		return c.sameBodies(got.value, gold.value)
	}
	return c.sameSolution(got.solution, gold.solution)
}

// substitutes lists the expressions in gold's parameter that may replace got's parameter,
// such that both run through the same numbers.
func (c *comparer) substitutes(got, gold member, gotName, goldName string) []*node {
	a := got.spans[gotName]
	b := gold.spans[goldName]
	parameter := newNode(variable, goldName)
	switch {
	case a.domain != "" && b.domain != "" && a.domain != b.domain:
		return nil
	case a.starts != nil && b.starts != nil:
		return shiftsBetween(parameter, a.starts, b.starts)
	case a.starts != nil && !c.mayOmitStart(got, gotName, b), b.starts != nil && !c.mayOmitStart(gold, goldName, a):
		return nil
	case a.starts != nil || b.starts != nil:
		return []*node{parameter}
	}
	domain := cmp.Or(a.domain, b.domain)
	countsPeriods := gold.value.has(isAngle) && isCounter(goldName)
	if countsPeriods && domain != "" && domain != "Z" && (a.domain == "" || b.domain == "") {
		return nil // The undeclared k of 2kπ is an integer, and the other answer's parameter is not.
	}
	values := []*node{parameter}
	isFree := domain != "" && (b.domain != "" || !c.question.Gives(goldName)) && len(gold.parameters) == 1
	if isFree && gold.value.kind == tuple {
		mayBeWhole := domain == "Z" || a.domain != b.domain
		values = append(values, c.reparametrisation(got.value, gold.value, gotName, goldName, mayBeWhole)...)
	}
	return values
}

// shiftsBetween returns parameter + gotStart - goldStart for each pair of starts. Each result starts where got's
// parameter does.
func shiftsBetween(parameter *node, gotStarts, goldStarts []int64) (values []*node) {
	if len(gotStarts) > 1 && len(goldStarts) > 1 { // Both say ℕ, and so mean the same by it.
		return []*node{parameter}
	}
	for _, gotStart := range gotStarts {
		for _, goldStart := range goldStarts {
			values = append(values, newNode(sum, "", parameter, integer(gotStart), negate(integer(goldStart))))
		}
	}
	return values
}

// mayOmitStart reports whether the other answer may omit that the parameter name of s starts at 0 or 1. It may if
// negative values would make no sense, as in "(k, k + 1)", but not in "2kπ".
func (c *comparer) mayOmitStart(s member, name string, other span) bool {
	countsPeriods := s.value.has(isAngle) && isCounter(name) && !c.question.Gives(name)
	if s.spans[name].starts[0] > 1 || countsPeriods {
		return false
	}
	if c.question.isAboutPositiveIntegers() {
		return true
	}
	if other.domain != "" {
		return false
	}
	if s.value.kind != tuple {
		isSubtracted := func(n *node) bool { return isNegation(n) && hasVariable(n) }
		return name == "n" || !s.value.has(isSubtracted)
	}
	// A tuple must have no negative coordinate once its parameters are large.
	large := map[string]*node{}
	for _, parameter := range s.parameters {
		large[parameter] = integer(100)
	}
	return !slices.ContainsFunc(s.value.args, func(item *node) bool {
		sign, ok := c.order(item.substitute(large), zero)
		return !ok || sign < 0
	})
}

// reparametrisation solves for got's parameter, using the first coordinate that has it: (3 + 2t, 1 - 3t) is
// (1 + 2s, 4 - 3s) at t = s - 1. Between integer parameters, only a shift or a reflection keeps the set the same.
func (c *comparer) reparametrisation(got, gold *node, gotName, goldName string, isWhole bool) []*node {
	at := slices.IndexFunc(got.args, func(item *node) bool { return item.has(isVariable) })
	if got.kind != tuple || len(got.args) != len(gold.args) || at < 0 {
		return nil
	}
	a, gotOK := c.linear(got.args[at], gotName)
	b, goldOK := c.linear(gold.args[at], goldName)
	if !gotOK || !goldOK {
		return nil
	}
	slope := over(b.step, a.step)
	offset := over(difference(b.start, a.start), a.step)
	if isWhole && (!c.identical(newNode(call, "abs", slope), one) || !c.identical(fractionalPart(offset), zero)) {
		return nil
	}
	return []*node{newNode(sum, "", times(slope, newNode(variable, goldName)), offset)}
}

package formula

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// This file compares families of solutions, whose parameters may have other names and other starts.

// A member is one solution of a family, with all that is said of its parameters.
type member struct {
	solution
	family
	parameters []string
}

func (m *matcher) members(f family, asTuple bool) (members []member) {
	solutions := []solution{{value: f.body}}
	if !isRegion(f.body) {
		solutions = m.solutions(f.body, asTuple)
	}
	for _, s := range solutions {
		parameters := slices.DeleteFunc(variables(s.value), func(name string) bool { return slices.Contains(s.arguments(), name) })
		if s.value.kind == relation && s.whole == nil {
			parameters = parametersOf(s.value)
		}
		own := f
		own.conditions = slices.DeleteFunc(slices.Clone(f.conditions), func(condition *node) bool {
			return !slices.ContainsFunc(variables(condition), func(name string) bool {
				return slices.Contains(parameters, name) || slices.Contains(variables(s.names...), name)
			})
		})
		members = append(members, member{s, own, parameters})
	}
	return members
}

// arguments are the x of f(x).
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
func (m *matcher) sameFamily(got, gold family) bool {
	asTuple := got.body.has(isTuple) || gold.body.has(isTuple)
	return unordered(m.members(got, asTuple), m.members(gold, asTuple), m.sameMember)
}

// maxRenamed bounds the parameters whose every pairing is tried.
const maxRenamed = 4

func (m *matcher) sameMember(got, gold member) bool {
	if !m.sameArgumentConditions(&got, &gold) {
		return false
	}
	if len(got.parameters) != len(gold.parameters) || len(got.parameters) > maxRenamed {
		// A named line and its rearrangement differ in what is left as a parameter.
		return !got.isNarrowed() && !gold.isNarrowed() && m.sameValue(got, gold)
	}
	for _, paired := range permutations(got.parameters) {
		if m.mayRename(got, gold, paired) && m.sameRenamed(got, gold, paired) {
			return true
		}
	}
	return false
}

func (f family) isNarrowed() bool {
	for _, s := range f.spans {
		if s.starts != nil {
			return true
		}
	}
	return len(f.conditions) > 0
}

// sameArgumentConditions compares what two answers say of the x of f(x), and takes that off them.
// "For all x ∈ ℚ⁺" only repeats the function's domain, so it may be missing from either.
func (m *matcher) sameArgumentConditions(got, gold *member) bool {
	mine, myDomain := got.takeArgumentConditions()
	theirs, theirDomain := gold.takeArgumentConditions()
	if myDomain != "" && theirDomain != "" && myDomain != theirDomain {
		return false
	}
	isStated := func(n *node) bool { return n.text != fromMembership }
	if !slices.ContainsFunc(slices.Concat(mine, theirs), isStated) && (mine == nil || theirs == nil) {
		return true
	}
	return unordered(mine, theirs, m.sameRelation)
}

func (s *member) takeArgumentConditions() (conditions []*node, domain string) {
	arguments := s.arguments()
	if arguments == nil {
		return nil, ""
	}
	positions := make([]string, len(arguments))
	for i, name := range arguments {
		positions[i] = "argument " + strconv.Itoa(i)
		own := s.spans[name]
		domain += own.domain
		if len(own.starts) == 1 && own.starts[0] > 1 {
			s.conditions = append(s.conditions, related(branch(variable, name), ">=", integer(own.starts[0])))
		}
	}
	var others []*node
	for _, condition := range s.conditions {
		if slices.ContainsFunc(variables(condition), func(name string) bool { return slices.Contains(arguments, name) }) {
			conditions = append(conditions, condition.rename(arguments, positions))
		} else {
			others = append(others, condition)
		}
	}
	s.conditions = others
	return conditions, domain
}

// mayRename reports whether each of paired, which are got's parameters, may stand for gold's in the same place.
func (m *matcher) mayRename(got, gold member, paired []string) bool {
	for i, mine := range paired {
		if mine != gold.parameters[i] && !m.mayStandFor(got, gold, mine, gold.parameters[i]) {
			return false
		}
	}
	return true
}

func (m *matcher) mayStandFor(got, gold member, mine, theirs string) bool {
	isDeclared := got.declares(mine) || gold.declares(theirs)
	isPoint := gold.value.kind == tuple
	isCurve := gold.value.kind == relation && gold.whole != nil
	mayBeCoordinate := !isPoint && m.question == "" && (isOneOf(mine, "xyz") || isOneOf(theirs, "xyz"))
	switch {
	case isCurve || mayBeCoordinate:
		return false
	case m.question.Gives(mine) && !got.declares(mine):
		return false
	case m.question.Gives(theirs): // "Find all pairs (m, n)" may have the gold (n, n)
		return isDeclared && isPoint
	case isDeclared:
		return true
	case slices.Contains(gold.parameters, mine) || slices.Contains(got.parameters, theirs): // ax + b is not bx + a
		return false
	}
	// In any other problem a letter that the question lacks has a meaning by custom, as the g of "mg" has.
	return m.question.asksForAll() || isUsualParameter(got, gold, mine, theirs)
}

// isUsualParameter reports whether two letters are free by custom, where nothing says so.
func isUsualParameter(got, gold member, mine, theirs string) bool {
	isConstant := func(name string) bool { return name == "C" || strings.HasPrefix(strings.ToLower(name), "c_") }
	isCoefficient := func(name string) bool {
		return len(name) == 1 && name != "t" || isConstant(name) || name == "lambda" || name == "alpha"
	}
	isPowerOfVariable := func(n *node) bool { return n.kind == power && n.args[0].has(isVariable) }
	switch {
	case got.arguments() != nil || gold.arguments() != nil:
		return isCoefficient(mine) && isCoefficient(theirs)
	case gold.value.kind == tuple:
		return isOneOf(mine, "kmnst") && isOneOf(theirs, "kmnst")
	case gold.value.has(isAngle) && !gold.value.has(isPowerOfVariable):
		return isCounter(mine) && isCounter(theirs)
	}
	// A constant of integration.
	hasArgument := slices.Contains(gold.parameters, "x") || slices.Contains(gold.parameters, "t")
	return hasArgument && (isConstant(theirs) && isOneOf(mine[:1], "cCkKABD") || theirs == "c" && mine == "C")
}

func isAngle(n *node) bool { return n.is(constant, "pi") || n.is(call, Degree) }

func isTuple(n *node) bool { return n.kind == tuple }

// sameRenamed compares two members, with paired standing for gold's parameters.
func (m *matcher) sameRenamed(got, gold member, paired []string) bool {
	shifts := []map[string]*node{{}}
	for i, mine := range paired {
		theirs := gold.parameters[i]
		var more []map[string]*node
		for _, value := range m.substitutes(got, gold, mine, theirs) {
			for _, earlier := range shifts {
				next := maps.Clone(earlier)
				next[mine] = value
				more = append(more, next)
			}
		}
		shifts = more
	}
	return slices.ContainsFunc(shifts, func(values map[string]*node) bool {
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
		sameCondition := func(a, b *node) bool { return m.sameRelation(a.substitute(values), b) }
		return m.sameValue(renamed, gold) && unordered(got.conditions, gold.conditions, sameCondition)
	})
}

func (m *matcher) sameValue(got, gold member) bool {
	if isRegion(got.value) || isRegion(gold.value) {
		return m.sameBodies(got.value, gold.value)
	}
	return m.sameSolution(got.solution, gold.solution)
}

// substitutes lists what may be put for got's parameter, in terms of gold's, so that both run through the same numbers.
func (m *matcher) substitutes(got, gold member, mine, theirs string) []*node {
	a, b := got.spans[mine], gold.spans[theirs]
	parameter := branch(variable, theirs)
	switch {
	case a.domain != "" && b.domain != "" && a.domain != b.domain:
		return nil
	case a.starts != nil && b.starts != nil:
		if len(a.starts) > 1 && len(b.starts) > 1 {
			return []*node{parameter}
		}
		var values []*node
		for _, myStart := range a.starts {
			for _, theirStart := range b.starts {
				values = append(values, branch(sum, "", parameter, integer(myStart), negated(integer(theirStart))))
			}
		}
		return values
	case a.starts != nil && !m.goesWithoutSaying(got, mine, b), b.starts != nil && !m.goesWithoutSaying(gold, theirs, a):
		return nil
	case a.starts != nil || b.starts != nil:
		return []*node{parameter}
	}
	domain := cmp.Or(a.domain, b.domain)
	countsTurns := gold.value.has(isAngle) && isCounter(theirs)
	if countsTurns && domain != "" && domain != "Z" && (a.domain == "" || b.domain == "") {
		return nil
	}
	values := []*node{parameter}
	isFree := domain != "" && (b.domain != "" || !m.question.Gives(theirs)) && len(gold.parameters) == 1
	if isFree && gold.value.kind == tuple {
		mayBeWhole := domain == "Z" || a.domain != b.domain
		values = append(values, m.reparametrisation(got.value, gold.value, mine, theirs, mayBeWhole)...)
	}
	return values
}

// goesWithoutSaying reports whether the other answer may leave out that a parameter starts at 0 or 1.
// It may where negative ones would make no sense, as in "(k, k + 1)" but not in "2kπ".
func (m *matcher) goesWithoutSaying(s member, name string, other span) bool {
	countsTurns := s.value.has(isAngle) && isCounter(name) && !m.question.Gives(name)
	if s.spans[name].starts[0] > 1 || countsTurns {
		return false
	}
	if m.question.isAboutPositiveIntegers() {
		return true
	}
	if other.domain != "" {
		return false
	}
	if s.value.kind != tuple {
		isSubtracted := func(n *node) bool { return n.kind == product && n.args[0] == minusOne && n.has(isVariable) }
		return name == "n" || !s.value.has(isSubtracted)
	}
	large := map[string]*node{}
	for _, parameter := range s.parameters {
		large[parameter] = integer(100)
	}
	return !slices.ContainsFunc(s.value.args, func(item *node) bool {
		sign, ok := m.order(item.substitute(large), zero)
		return !ok || sign < 0
	})
}

// reparametrisation solves for got's parameter from the first coordinate that has it: (3 + 2t, 1 - 3t) is
// (1 + 2s, 4 - 3s) at t = s - 1. Between whole numbers it must be a shift or a reflection.
func (m *matcher) reparametrisation(got, gold *node, mine, theirs string, isWhole bool) []*node {
	at := slices.IndexFunc(got.args, func(item *node) bool { return item.has(isVariable) })
	if got.kind != tuple || len(got.args) != len(gold.args) || at < 0 {
		return nil
	}
	a, myOK := m.linear(got.args[at], mine)
	b, theirOK := m.linear(gold.args[at], theirs)
	if !myOK || !theirOK {
		return nil
	}
	slope, offset := over(b.step, a.step), over(difference(b.start, a.start), a.step)
	if isWhole && (!m.identical(branch(call, "abs", slope), one) || !m.identical(fractionalPart(offset), zero)) {
		return nil
	}
	return []*node{branch(sum, "", times(slope, branch(variable, theirs)), offset)}
}

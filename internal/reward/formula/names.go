package formula

import (
	"slices"
	"strings"
)

// This file deals with the left side of an answer such as "x = 5" or "PQ:QR = 3:8", which names the value.

// namesIn returns the names on one side of an equation, such as x, f(x), (x, y) or PQ:QR.
// It returns nil if the side is more than a name, as 2x is.
func namesIn(n *node) []*node {
	switch {
	case n.kind == variable || n.kind == function || n.kind == label:
		return []*node{n}
	case n.kind == tuple && every(n.args, isVariable):
		return n.args
	case n.is(call, "abs") && len(n.args) == 1 && isFigure(n.args[0]): // |AB| is AB
		return n.args
	case isNamedQuantity(n):
		return []*node{newNode(quantity, quantityName(n))}
	}
	return nil
}

// isFigure reports whether n is a segment, an angle, an area or a vector, by the capitals in its name.
func isFigure(n *node) bool {
	if n.is(call, "abs") && len(n.args) == 1 {
		n = n.args[0]
	}
	capitals := 0
	for _, r := range n.text {
		if 'A' <= r && r <= 'Z' {
			capitals++
		}
	}
	return isVariable(n) && (capitals > 1 || strings.HasPrefix(n.text, "angle "))
}

// quotient gives the two sides of a/b.
func quotient(n *node) (top, bottom *node, ok bool) {
	if n.kind != product || len(n.args) != 2 || n.args[1].kind != power || n.args[1].args[1] != minusOne {
		return nil, nil, false
	}
	return n.args[0], n.args[1].args[0], true
}

// ratioTerms is nil unless n is a:b:c or a/b.
func ratioTerms(n *node) []*node {
	if n.kind == ratio {
		return n.args
	}
	top, bottom, ok := quotient(n)
	if !ok {
		return nil
	}
	return []*node{top, bottom}
}

var trigonometric = []string{"sin", "cos", "tan", "cot", "sec", "csc"}

// isNamedQuantity reports whether n is something that a question asks for, and not one side of an unsolved equation: a
// ratio of unknowns, a trigonometric function of an unknown, or a sum or product of segments.
func isNamedQuantity(n *node) bool {
	if terms := ratioTerms(n); terms != nil {
		return every(terms, func(term *node) bool { return isVariable(term) || isFigure(term) })
	}
	switch n.kind {
	case call:
		return slices.Contains(trigonometric, n.text) && every(n.args, isVariable)
	case sum, product:
		return every(n.args, isFigure)
	}
	return false
}

// quantityName returns a text that is equal for all ways to write one named quantity.
func quantityName(n *node) string {
	terms := ratioTerms(n)
	if terms == nil {
		return n.key()
	}
	names := make([]string, len(terms))
	for i, term := range terms {
		names[i] = canonicalFigureName(variables(term)[0])
	}
	return strings.Join(names, ":")
}

// canonicalFigureName gives the segments AB and BA one name, and likewise the angles ABC and CBA.
func canonicalFigureName(name string) string {
	points, isAngle := strings.CutPrefix(name, "angle ")
	areCapitals := points == strings.ToUpper(points) && leadingLetters(points) == len(points)
	if !areCapitals || len(points) != 2 && !isAngle {
		return name
	}
	reversed := []byte(points)
	slices.Reverse(reversed)
	return name[:len(name)-len(points)] + min(points, string(reversed))
}

// mayBeSameName reports whether the names a and b can refer to the same value.
func mayBeSameName(a, b *node) bool {
	switch {
	case a.kind == label && b.kind == label:
		// Any two labels match, such as "total" and "answer", unless both pick one of several values, as "minimum" and
		// "maximum" do.
		saysWhich := func(n *node) bool { return labelSynonyms[n.text] != "" || strings.HasPrefix(n.text, PartLabel) }
		return a.text == b.text || !saysWhich(a) || !saysWhich(b)
	case a.kind == label || b.kind == label:
		return true
	case a.kind == quantity || b.kind == quantity:
		return a.text == b.text
	case a.kind == function && b.kind == function:
		return a.text == b.text
	case a.kind == function || b.kind == function:
		return true
	}
	return canonicalFigureName(baseName(a)) == canonicalFigureName(baseName(b))
}

// areDifferentTerms reports whether two answers give different terms of a sequence, as "a_1 = 5" and "a_2 = 5" do.
// The index is ignored only where an answer lists several roots.
func areDifferentTerms(a, b *node) bool {
	isTerm := func(n *node) bool {
		return slices.Equal(n.ops, []string{"="}) && isVariable(n.args[0]) && strings.Contains(n.args[0].text, "_#")
	}
	if !isTerm(a) || !isTerm(b) || a.args[0].text == b.args[0].text {
		return false
	}
	return !slices.Contains(variables(a), b.args[0].text) // Otherwise it may be one equation, rearranged.
}

// PartLabel starts the label of a numbered part of an answer. Parts keep their order.
const PartLabel = "part "

// areReciprocal reports whether two named quantities are PQ:QR and QR:PQ.
func areReciprocal(a, b *node) bool {
	top, bottom, isRatio := strings.Cut(a.text, ":")
	return isRatio && top != bottom && !strings.Contains(bottom, ":") && b.text == bottom+":"+top
}

func reciprocal(n *node) *node {
	if n.kind == ratio && len(n.args) == 2 {
		return newNode(ratio, "", n.args[1], n.args[0])
	}
	return over(one, n)
}

// withoutLabel removes a label such as "Range:" from an answer that is one set.
func withoutLabel(n *node) *node {
	if n.kind == relation && n.args[0].kind == label && len(n.args) == 2 && isRegion(n.args[1]) {
		return n.args[1]
	}
	return n
}

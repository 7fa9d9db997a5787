package formula

import (
	"math/big"
	"strings"
)

// A gold with so many places after the point, and so many significant digits, may be a rounded value.
const (
	minPlaces      = 2
	minSignificant = 3
)

// floatPlaces is from where a gold may have come out of a float64, which is wrong in its last places.
const floatPlaces = 12

// roundsTo accepts 50/7 where the gold is 7.14, and 1/12 where it is 8.33%.
func (m *matcher) roundsTo(got, gold *node) bool {
	written := roundedNumber(gold)
	if written == nil || got.has(isVariable) || isDecimal(got) {
		return false
	}
	if m.isWithinRounding(got, gold, written) {
		return true
	}
	for _, unit := range []string{Percent, Degree} {
		bareGot, bareGold := without(got, unit), without(gold, unit)
		if (bareGot.key() == got.key()) != (bareGold.key() == gold.key()) && m.isWithinRounding(bareGot, bareGold, written) {
			return true
		}
	}
	return false
}

// roundedNumber is the decimal in gold, if it has enough digits and gold adds only a sign, a scale or a unit.
func roundedNumber(gold *node) *node {
	switch {
	case gold.is(call, Percent) || gold.is(call, Degree):
		return roundedNumber(gold.args[0])
	case gold.kind == product:
		var written *node
		for _, factor := range gold.args {
			if factor == minusOne || isPowerOfTen(factor) {
				continue
			}
			if written != nil || roundedNumber(factor) == nil {
				return nil
			}
			written = roundedNumber(factor)
		}
		return written
	case gold.kind != number || gold.places < minPlaces:
		return nil
	}
	digits := new(big.Rat).Mul(gold.value, new(big.Rat).SetInt(tenTo(gold.places)))
	if digits.Num().CmpAbs(tenTo(minSignificant-1)) < 0 {
		return nil
	}
	return gold
}

func isPowerOfTen(n *node) bool {
	if n.kind == power {
		isComputed := func(part *node) bool { return part.kind != number && part.kind != product }
		return isPowerOfTen(n.args[0]) && !n.args[1].has(isComputed)
	}
	return n.kind == number && n.places == 0 && n.value.IsInt() && strings.TrimRight(n.value.Num().String(), "0") == "1"
}

// isDecimal reports whether an answer is itself a rounded number: 7.141, or 7141/1000 in its place.
func isDecimal(n *node) bool {
	if n.has(func(part *node) bool { return part.places > 0 }) {
		return true
	}
	switch {
	case n.is(call, Percent) || n.is(call, Degree):
		return isDecimal(n.args[0])
	case n.kind == number:
		return n.value.IsInt()
	case n.kind != product:
		return false
	}
	others := 0
	for _, factor := range n.args {
		if factor == minusOne || isPowerOfTen(factor) {
			continue
		}
		others++
		if others > 1 || !isDecimal(factor) {
			return false
		}
	}
	return true
}

// isWithinRounding reports whether got lies within half a unit of the last place of written, which is part of gold.
func (m *matcher) isWithinRounding(got, gold, written *node) bool {
	half := new(big.Rat).SetFrac(big.NewInt(5), tenTo(written.places+1))
	if written.places >= floatPlaces {
		half.Add(half, new(big.Rat).Quo(written.value, big.NewRat(1<<51, 1)))
	}
	// The ratio has no sign, scale or unit left in it.
	figure := times(over(got, gold), written)
	below, belowKnown := m.order(figure, &node{kind: number, value: new(big.Rat).Sub(written.value, half)})
	above, aboveKnown := m.order(figure, &node{kind: number, value: new(big.Rat).Add(written.value, half)})
	// A tie goes up, or to the even digit.
	lastDigits := new(big.Rat).Mul(written.value, new(big.Rat).SetInt(tenTo(written.places)))
	isEven := lastDigits.Num().Bit(0) == 0
	return belowKnown && aboveKnown && below >= 0 && (above < 0 || above == 0 && isEven)
}

// isRounding accepts "√2 ≈ 1.41" where the gold is 1.41. The two must be within 1%, or they would be two guesses.
func (m *matcher) isRounding(got, gold *node) bool {
	last := len(got.ops)
	if last == 0 || got.ops[last-1] != "≈" || !got.args[last-1].isScalar() || gold.has(isVariable) || !gold.isScalar() {
		return false
	}
	if !gold.has(func(n *node) bool { return n.kind == number && !n.value.IsInt() }) || !m.item(got.args[last], gold) {
		return false
	}
	exact, rounded := got.args[last-1], got.args[last]
	sign, ok := m.order(branch(call, "abs", difference(exact, rounded)), branch(call, "abs", branch(call, Percent, rounded)))
	return ok && sign < 0
}

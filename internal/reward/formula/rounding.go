package formula

import (
	"math/big"
	"strings"
)

// This file lets an exact answer match a gold answer that was rounded. A rounded answer never matches an exact gold.

// A gold answer may be a rounded value if it has at least this many decimals and significant digits.
const (
	minPlaces      = 2
	minSignificant = 3
)

// A gold answer with at least floatPlaces decimals may be a printed float64, whose last digits are inexact.
const floatPlaces = 12

// roundsTo accepts 50/7 where the gold is 7.14, and 1/12 where it is 8.33%.
func (c *comparer) roundsTo(got, gold *node) bool {
	written := roundedNumber(gold)
	if written == nil || got.has(isVariable) || isDecimal(got) {
		return false
	}
	return matchesWithOrWithoutSign(got, gold, func(got, gold *node) bool {
		return c.isWithinRounding(got, gold, written)
	})
}

// roundedNumber returns the decimal in gold if it has enough digits, and gold adds only a sign, a scale or a unit.
// Otherwise it returns nil.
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
	isInteger := n.kind == number && n.places == 0 && n.value.IsInt()
	return isInteger && strings.TrimRight(n.value.Num().String(), "0") == "1"
}

// isDecimal reports whether an answer may itself be a rounded number, such as 7.141 or 7141/1000.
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
func (c *comparer) isWithinRounding(got, gold, written *node) bool {
	half := new(big.Rat).SetFrac(big.NewInt(5), tenTo(written.places+1))
	if written.places >= floatPlaces {
		floatError := new(big.Rat).Quo(written.value, big.NewRat(1<<51, 1)) // a few units in the last bit
		half.Add(half, floatError)
	}
	// Dividing by gold cancels its sign, scale and unit, which leaves a figure to compare with written.
	figure := times(over(got, gold), written)
	below, belowKnown := c.order(figure, &node{kind: number, value: new(big.Rat).Sub(written.value, half)})
	above, aboveKnown := c.order(figure, &node{kind: number, value: new(big.Rat).Add(written.value, half)})
	// A tie goes up, or to the even digit.
	lastDigits := new(big.Rat).Mul(written.value, new(big.Rat).SetInt(tenTo(written.places)))
	isEven := lastDigits.Num().Bit(0) == 0
	return belowKnown && aboveKnown && below >= 0 && (above < 0 || above == 0 && isEven)
}

// isRounding accepts "√2 ≈ 1.41" where the gold is 1.41. The two sides must be within 1%, or they are two guesses.
func (c *comparer) isRounding(got, gold *node) bool {
	last := len(got.ops)
	if last == 0 || got.ops[last-1] != "≈" {
		return false
	}
	exact := got.args[last-1]
	rounded := got.args[last]
	if !exact.isScalar() || hasVariable(gold) || !gold.isScalar() {
		return false
	}
	hasDecimals := gold.has(func(n *node) bool { return n.kind == number && !n.value.IsInt() })
	if !hasDecimals || !c.item(rounded, gold) {
		return false
	}
	distance := newNode(call, "abs", difference(exact, rounded))
	onePercent := newNode(call, "abs", newNode(call, Percent, rounded))
	sign, ok := c.order(distance, onePercent)
	return ok && sign < 0
}

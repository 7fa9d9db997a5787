// Package formula reads mathematical answers in LaTeX or plain text, and says whether two mean the same.
//
// Rational values are compared exactly. Others are computed to as many digits as the sizes in them
// call for, and variables are probed at several points. Where a text can be read in two ways, or the
// work would be too great, the answer is no unless both are written alike.
package formula

import (
	"errors"
	"math/big"
	"slices"
)

// Units reads the words that follow a number. It gives a factor, as for "million", and the name
// of the unit if it knows one. It is not ok with words that could change the value.
type Units func(words string) (scale *big.Rat, name string, ok bool)

// The names that Units must use for these two.
const (
	Percent = "percent"
	Degree  = "degree"
)

// A Formula is an answer that has been read.
type Formula struct {
	root  *node
	units []string // known ones, without repeats
}

// unreadable and undecided are thrown inside the package, and caught at its edge.
type (
	unreadable string
	undecided  struct{}
)

// Parse reads a whole answer. With thousands set, 1,234 outside brackets is one number, not two.
func Parse(text string, units Units, thousands bool) (f *Formula, err error) {
	defer func() {
		if thrown := recover(); thrown != nil {
			why, ours := thrown.(unreadable)
			if !ours {
				panic(thrown)
			}
			f, err = nil, errors.New(string(why))
		}
	}()
	p := parser{tokens: lex(text, units, thousands), readUnits: units}
	root := p.alternatives()
	if p.peek().kind != endToken {
		p.fail()
	}
	return &Formula{root, p.units}, nil
}

// Number is a formula for a value, with a unit or without.
func Number(value *big.Rat, unit string) *Formula {
	var p parser
	root := p.measure(&node{kind: number, value: value}, unit)
	return &Formula{root, p.units}
}

// Equal reports whether got is a way of writing gold.
func Equal(got, gold *Formula) bool {
	if len(got.units) > 0 && len(gold.units) > 0 && !slices.Equal(got.units, gold.units) {
		return false
	}
	if got.root.has(isSeries) && !gold.root.has(isSeries) { // the question will have asked for its value
		return false
	}
	m := newMatcher(got.root.key() + gold.root.key())
	want := exactPart(gold.root)
	return m.answers(exactPart(got.root), want) || m.isRounding(got.root, want)
}

// IsList reports whether the formula is several answers, such as the roots of an equation.
func (f *Formula) IsList() bool {
	return f.root.kind == list || f.root.kind == set && len(f.root.args) > 1 || f.root.has(isSign)
}

// IsExpression reports whether the formula is one value, with or without variables.
func (f *Formula) IsExpression() bool { return f.root.isScalar() }

// Operands lists the numbers of a formula that only adds, subtracts and multiplies whole numbers,
// such as 12 + 30. It is nil for any other, and for a single number.
func (f *Formula) Operands() []string {
	var operands []string
	other := f.root.has(func(n *node) bool {
		if n.kind == number && n != minusOne {
			operands = append(operands, n.value.RatString())
		}
		return n.kind != sum && n.kind != product && (n.kind != number || !n.value.IsInt())
	})
	if other || len(operands) < 2 {
		return nil
	}
	return operands
}

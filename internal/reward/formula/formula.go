// Package formula reads mathematical answers in LaTeX or plain text, and says whether two mean the same.
//
// Rational values are compared exactly. Others are computed to as many digits as the sizes in them
// call for, and variables are probed at several points. Where a text can be read in two ways, or the
// work would be too great, the answer is no unless both are written alike.
package formula

import (
	"errors"
	"math/big"
	"strings"
)

// A Vocabulary reads the words in an answer. Without one, an answer that has words cannot be read.
type Vocabulary struct {
	// Unit reads the LaTeX that follows a value. It is not ok with anything that could be more than a scale and a unit.
	Unit func(text string) (unit Unit, ok bool)
	// IsLabel reports whether words before a value only name it.
	IsLabel func(words string) bool
}

// A Unit is what follows a value.
type Unit struct {
	Scale *big.Rat // as for "million"; nil for 1
	Name  string   // empty if there is none
	Nouns string   // which they are, if Name is Things
}

// The names that a Vocabulary must use for these units.
const (
	Percent    = "percent"
	Degree     = "degree"
	Radian     = "radian"
	Celsius    = "°C"
	Fahrenheit = "°F"
	Things     = "things" // any noun that is no known unit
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
func Parse(text string, vocabulary Vocabulary, thousands bool) (f *Formula, err error) {
	defer func() {
		if thrown := recover(); thrown != nil {
			why, ours := thrown.(unreadable)
			if !ours {
				panic(thrown)
			}
			f, err = nil, errors.New(string(why))
		}
	}()
	p := parser{tokens: lex(text, vocabulary, thousands), vocabulary: vocabulary}
	root := p.alternatives()
	if p.peek().kind != endToken {
		p.fail()
	}
	return &Formula{root, p.units}, nil
}

// Number is a formula for a value, with a unit or without. Places is how many it has after its decimal point.
func Number(value *big.Rat, places int, unit Unit) *Formula {
	var p parser
	n := &node{kind: number, value: new(big.Rat).Abs(value), places: places}
	if value.Sign() < 0 {
		n = negated(n)
	}
	root := p.measure(n, unit)
	return &Formula{root, p.units}
}

// Equal reports whether got is a way of writing gold.
func Equal(got, gold *Formula, question Question) bool {
	if got.root.has(isSeries) && !gold.root.has(isSeries) { // the question will have asked for its value
		return false
	}
	mine, theirs := got.root, gold.root
	switch {
	case len(got.units) == 0 && len(gold.units) == 0:
	case len(got.units) == 0 || len(gold.units) == 0 || haveOneUnit(got, gold):
		mine, theirs = withoutUnits(mine), withoutUnits(theirs)
	default:
		mine, theirs = withUnitsAsFactors(mine), withUnitsAsFactors(theirs)
	}
	m := newMatcher(mine.key()+theirs.key(), question)
	want := exactPart(theirs)
	return m.answers(exactPart(mine), want) || m.isRounding(mine, want)
}

// haveOneUnit takes any two nouns for the same. Among several, as in "3 red, 4 blue", they tell the values apart.
func haveOneUnit(a, b *Formula) bool {
	if len(a.units) != 1 || len(b.units) != 1 {
		return false
	}
	return a.units[0] == b.units[0] || strings.HasPrefix(a.units[0], Things) && strings.HasPrefix(b.units[0], Things)
}

// IsList reports whether the formula is several answers, such as the roots of an equation.
func (f *Formula) IsList() bool {
	return f.root.kind == list || f.root.kind == set && len(f.root.args) > 1 || f.root.has(isSign)
}

// IsExpression reports whether the formula is one value, with or without variables.
func (f *Formula) IsExpression() bool { return withoutUnits(f.root).isScalar() }

// HasLetters reports whether the formula has a variable, or the constant e or i.
func (f *Formula) HasLetters() bool {
	return f.root.has(func(n *node) bool { return isVariable(n) || n.kind == constant && len(n.text) == 1 })
}

// Operands lists the numbers of a formula that only adds, subtracts and multiplies whole numbers,
// such as 12 + 30. It is nil for any other, and for a single number.
func (f *Formula) Operands() []string {
	var operands []string
	other := withoutUnits(f.root).has(func(n *node) bool {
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

// Package formula parses mathematical answers, in LaTeX or plain text, and decides whether two mean the same.
//
// [Parse] turns a text into a syntax tree (tree.go) in three steps:
//
//  1. rewrite.go replaces phrases and rare notations with ones that the parser knows (phrases.go, clauses.go).
//  2. lex.go cuts the text into tokens, with the tables of spellings.go.
//  3. parse.go reads lists, relations and sets, and expression.go and number.go read the values in them.
//     units.go and labels.go read the words around a value.
//
// [Equal] compares two trees. It starts in compare.go, which picks a comparison by the kind of answer:
//
//   - one value: numeric.go evaluates both at several points (evaluate.go, arithmetic.go, complex.go),
//     and rounding.go allows for a gold answer that was rounded;
//   - equations and lists of solutions: solution.go and names.go;
//   - intervals and inequalities: region.go;
//   - solutions with parameters: family.go, renaming.go and progression.go.
//
// [SameIntegers] compares descriptions in words, such as "all odd primes" (integers.go, integerwords.go).
//
// Throughout, got is the model's answer and gold is the reference answer. Where a text can be read in two
// ways, or the work would be too great, two answers are equal only if they are written alike.
package formula

import (
	"errors"
	"math/big"
	"strings"
)

// A Vocabulary tells the parser how to read the words in an answer. With the zero value, words are an error.
type Vocabulary struct {
	// Unit reads the LaTeX that follows a value. It must refuse anything that could be more than a scale and a unit.
	Unit func(text string) (unit Unit, ok bool)
	// IsLabel reports whether the words before a value only name it, as "Area" does and "at least" does not.
	IsLabel func(words string) bool
}

// A Unit is the meaning of the words after a value, such as "million dollars".
type Unit struct {
	Scale *big.Rat // the factor of a word such as "million"; nil means 1
	Name  string   // empty if there is no unit
	Nouns string   // the nouns themselves, if Name is Things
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

// A Formula is a parsed answer.
type Formula struct {
	root  *node
	units []string // the distinct units that occur in it
}

// The recursive code of this package gives up by panicking with one of these, and its entry points recover.
type (
	// parseError says why a text cannot be parsed.
	parseError string
	// uncomputable means that a formula has no value at a point, or that computing it would take too long.
	uncomputable struct{}
)

// isUncomputable reports whether recovered, a result of recover, is [uncomputable]. It re-raises any other panic.
func isUncomputable(recovered any) bool {
	if recovered != nil && recovered != (uncomputable{}) {
		panic(recovered)
	}
	return recovered != nil
}

// Parse reads a whole answer. With thousands set, 1,234 outside brackets is one number, not two.
func Parse(text string, vocabulary Vocabulary, thousands bool) (f *Formula, err error) {
	defer func() {
		if thrown := recover(); thrown != nil {
			why, ours := thrown.(parseError)
			if !ours {
				panic(thrown)
			}
			err = errors.New(string(why))
		}
	}()
	p := parser{tokens: lex(text, vocabulary, thousands), vocabulary: vocabulary}
	root := p.alternatives()
	if p.peek().kind != endToken {
		p.fail()
	}
	return &Formula{root, p.units}, nil
}

// Number returns the formula for a value and its unit. Places is the number of decimals that it was written with.
func Number(value *big.Rat, places int, unit Unit) *Formula {
	var p parser
	n := &node{kind: number, value: new(big.Rat).Abs(value), places: places}
	if value.Sign() < 0 {
		n = negate(n)
	}
	root := p.measure(n, unit)
	return &Formula{root, p.units}
}

// Equal reports whether got is a way of writing gold.
func Equal(got, gold *Formula, question Question) bool {
	if got.root.has(isSeries) && !gold.root.has(isSeries) { // The question will have asked for the sum's value.
		return false
	}
	gotTree := got.root
	goldTree := gold.root
	switch {
	case len(got.units) == 0 && len(gold.units) == 0:
	case len(got.units) == 0 || len(gold.units) == 0 || haveSameUnit(got, gold):
		gotTree = withoutUnits(gotTree)
		goldTree = withoutUnits(goldTree)
	default:
		gotTree = withUnitsAsFactors(gotTree)
		goldTree = withUnitsAsFactors(goldTree)
	}
	c := newComparer(gotTree.key()+goldTree.key(), question)
	want := exactPart(goldTree)
	return c.answers(exactPart(gotTree), want) || c.isRounding(gotTree, want)
}

// haveSameUnit reports whether each formula has just one unit, and these match. Any two nouns match here.
// With several units, as in "3 red, 4 blue", the nouns distinguish the values, and must be compared.
func haveSameUnit(a, b *Formula) bool {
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

// Operands lists the numbers of a formula that only adds, subtracts and multiplies integers, such as 12 + 30.
// It returns nil for any other formula, and for a single number.
func (f *Formula) Operands() []string {
	var operands []string
	hasOtherParts := withoutUnits(f.root).has(func(n *node) bool {
		if n.kind == number && n != minusOne { // minusOne is how a tree writes a minus sign.
			operands = append(operands, n.value.RatString())
		}
		isInteger := n.kind == number && n.value.IsInt()
		return n.kind != sum && n.kind != product && !isInteger
	})
	if hasOtherParts || len(operands) < 2 {
		return nil
	}
	return operands
}

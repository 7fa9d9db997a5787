package mathanswer

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

const equals, differs = "equals the gold", "differs from the gold"

var bareResidue = lazy.Regexp(`^(\d+) *(?:\\pmod *\{?\d+\}?|\( *\\?b?mod *\d+ *\))$`)

// compare reports whether got is the gold answer, and how that was decided.
func compare(got, gold reading, question string) (correct bool, how string) {
	if got.written == gold.written && got.quantity == nil {
		return true, equals + " as text"
	}
	got, gold = got.withLettersSettled(gold, question, false), gold.withLettersSettled(got, question, true)
	if number := cmp.Or(got.quantity, got.result); number != nil && gold.quantity != nil {
		return compareNumbers(number, got, gold, question)
	}
	if got.quantity == nil && gold.quantity == nil && asText(got.text) == asText(gold.text) {
		return true, equals + " as text"
	}
	if value, found := withoutLabel(got.source, question); found && !strings.Contains(gold.text, "=") {
		return compare(read(value), gold, question)
	}
	if value, found := withoutLabel(gold.source, question); found && !strings.Contains(got.text, "=") {
		return compare(got, read(value), question)
	}
	if gold.quantity != nil && strings.Contains(got.text, "mod") {
		if m := bareResidue().FindStringSubmatch(got.text); m != nil {
			return compare(read(m[1]), gold, question)
		}
	}
	if strings.Contains(gold.text, ":") && strings.Contains(got.text, " to ") {
		return compare(read(strings.ReplaceAll(got.text, " to ", ":")), gold, question)
	}
	if sameWords(got.text, gold.text) {
		return true, equals
	}
	for _, same := range notations {
		if equal, decided := same(got.text, gold.text); equal && decided {
			return true, equals
		} else if decided {
			return false, differs
		}
	}
	// "(C) 12" is 12, if the other has no letter.
	if letter, rest := choiceOf(got.text); letter != "" && rest != "" {
		return compare(read(rest), gold, question)
	} else if letter, rest := choiceOf(gold.text); letter != "" && rest != "" {
		return compare(got, read(rest), question)
	}
	if gold.quantity == nil && got.quantity == nil && formula.SameIntegers(got.source, gold.source, formula.Question(question)) {
		return true, equals
	}
	if isText(got.text) && isText(gold.text) && !isUsualProduct(gold.text) && !areSameSet(got, gold) {
		return false, differs + " as text"
	}
	return compareFormulas(got, gold, question)
}

// areSameSet is true of two phrases such as "no solution" and "none", which the parser reads as signs.
func areSameSet(got, gold reading) bool {
	mine, theirs := parseRestated(got.source, true), parseRestated(gold.source, true)
	return mine != nil && theirs != nil && !mine.HasLetters() && !theirs.HasLetters()
}

// withLettersSettled decides whether the m of "5 m" is a unit or a variable. It is a unit beside an answer that
// has one. Else it is a variable if the question has it, or in a gold in LaTeX, which would set a unit upright.
func (r reading) withLettersSettled(other reading, question string, isGold bool) reading {
	otherUnit := ""
	if number := cmp.Or(other.quantity, other.result); number != nil {
		otherUnit = number.unit.name
	}
	switch {
	case r.doubtful != nil && (r.doubtful.unit.name == otherUnit || r.doubtful.unit.name == "M" && asksForMolarity(question)):
		r.quantity = r.doubtful
	case r.quantity == nil || r.quantity.unit.letters == "" || otherUnit != "":
	case isGold && strings.ContainsAny(r.written, `$\`),
		slices.ContainsFunc(strings.Split(r.quantity.unit.letters, ""), formula.Question(question).Gives):
		r.quantity = nil
	}
	return r
}

func compareFormulas(got, gold reading, question string) (correct bool, how string) {
	golds := gold.formulas(false)
	if len(golds) == 0 {
		return false, differs + " as text"
	}
	gots := got.formulas(golds[0].IsList())
	if len(gots) == 0 {
		return false, "cannot be read, and " + differs + " as text"
	}
	for _, mine := range gots {
		isEqual := func(theirs *formula.Formula) bool { return formula.Equal(mine, theirs, formula.Question(question)) }
		if slices.ContainsFunc(golds, isEqual) {
			if repeats(question, got, gold, mine) {
				return false, "only repeats the question"
			}
			return true, equals
		}
	}
	return false, differs
}

func compareNumbers(number *quantity, got, gold reading, question string) (correct bool, how string) {
	switch {
	case got.variable != "" && gold.variable != "" && got.variable != gold.variable:
		return false, "is for another variable"
	case !number.unit.matches(gold.quantity.unit):
		return false, "has another unit"
	case sameValue(number, gold.quantity):
		return true, equals
	case number.isScaled && !gold.quantity.isScaled && isInScaleOfQuestion(number.value, gold.quantity.value, question):
		return true, equals + " in the question's scale"
	case number.isFraction && strings.Contains(gold.text, "."):
		exact := *number
		if exact.unit.name != percent { // the units have been compared
			exact.unit = unit{}
		}
		rounds := func(theirs *formula.Formula) bool { return formula.Equal(exact.formula(), theirs, "") }
		if slices.ContainsFunc(gold.formulas(false), rounds) {
			return true, "rounds to the gold"
		}
	}
	return false, differs
}

// sameValue lets a percentage match both its figure and its value: 35% is 35 and 0.35.
func sameValue(a, b *quantity) bool {
	if b.unit.name == percent {
		a, b = b, a
	}
	if a.unit.name == percent && b.unit.name == "" && new(big.Rat).Quo(a.value, big.NewRat(100, 1)).Cmp(b.value) == 0 {
		return true
	}
	return a.value.Cmp(b.value) == 0
}

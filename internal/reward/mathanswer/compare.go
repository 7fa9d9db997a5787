package mathanswer

import (
	"math/big"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// This file compares two parsed answers. Got is the model's answer, and gold the reference.

// The two usual outcomes, as they end a [Result]'s reason.
const (
	equals  = "equals the gold"
	differs = "differs from the gold"
)

// bareResidue matches "3 (mod 7)", with the 3 as a group.
var bareResidue = lazy.Regexp(`^(\d+) *(?:\\pmod *\{?\d+\}?|\( *\\?b?mod *\d+ *\))$`)

// compare reports whether got equals the gold, and gives the end of the reason, such as "has another unit". It tries
// the cheap cases first.
func compare(got, gold parsedAnswer, question string) (correct bool, reason string) {
	if got.written == gold.written && got.quantity == nil {
		return true, equals + " as text"
	}
	unsettled := got
	got = got.withUnitOrVariable(gold, question, false)
	gold = gold.withUnitOrVariable(unsettled, question, true)
	if got.number() != nil && gold.quantity != nil {
		return compareNumbers(got.number(), got, gold, question)
	}
	neitherIsNumber := got.quantity == nil && gold.quantity == nil
	if neitherIsNumber && asText(got.text) == asText(gold.text) {
		return true, equals + " as text"
	}
	if value, found := withoutLabel(got.source, question); found && !strings.Contains(gold.text, "=") {
		return compare(parseAnswer(value), gold, question)
	}
	if value, found := withoutLabel(gold.source, question); found && !strings.Contains(got.text, "=") {
		return compare(got, parseAnswer(value), question)
	}
	if gold.quantity != nil && strings.Contains(got.text, "mod") {
		if m := bareResidue().FindStringSubmatch(got.text); m != nil {
			return compare(parseAnswer(m[1]), gold, question)
		}
	}
	if strings.Contains(gold.text, ":") && strings.Contains(got.text, " to ") { // the ratio "3 to 4"
		return compare(parseAnswer(strings.ReplaceAll(got.text, " to ", ":")), gold, question)
	}
	if sameWords(got.text, gold.text) {
		return true, equals
	}
	for _, same := range notations {
		equal, decided := same(got.text, gold.text)
		if decided && equal {
			return true, equals
		}
		if decided {
			return false, differs
		}
	}
	// At most one side has an option's letter by now, so "(C) 12" is compared as 12.
	if letter, rest := choiceOf(got.text); letter != "" && rest != "" {
		return compare(parseAnswer(rest), gold, question)
	}
	if letter, rest := choiceOf(gold.text); letter != "" && rest != "" {
		return compare(got, parseAnswer(rest), question)
	}
	if neitherIsNumber && formula.SameIntegers(got.source, gold.source, formula.Question(question)) {
		return true, equals
	}
	if isText(got.text) && isText(gold.text) && !isUsualProduct(gold.text) && !areBothSymbolic(got, gold) {
		return false, differs + " as text"
	}
	return compareFormulas(got, gold, question)
}

// areBothSymbolic reports whether the formula parser reads both answers as sets or symbols without variables,
// as it reads "no solution" and "none". The caller then compares them as formulas and not as text.
func areBothSymbolic(got, gold parsedAnswer) bool {
	gotFormula := parseRewritten(got.source, commaGroupsDigits)
	goldFormula := parseRewritten(gold.source, commaGroupsDigits)
	return gotFormula != nil && goldFormula != nil && !gotFormula.HasLetters() && !goldFormula.HasLetters()
}

// withUnitOrVariable decides whether the m of "5 m" is a unit or a variable. The letter is a unit if the other answer
// has a unit. Otherwise it is a variable if the question uses that letter, or if a is a gold in LaTeX, which would set
// a unit in an upright font.
func (a parsedAnswer) withUnitOrVariable(other parsedAnswer, question string, isGold bool) parsedAnswer {
	otherUnit := ""
	if other.number() != nil {
		otherUnit = other.number().unit.name
	}
	if a.ambiguous != nil {
		name := a.ambiguous.unit.name
		if name == otherUnit || name == "M" && asksForMolarity(question) {
			a.quantity = a.ambiguous
			return a
		}
	}
	if a.quantity == nil || a.quantity.unit.letters == "" || otherUnit != "" {
		return a
	}
	isGoldInLaTeX := isGold && strings.ContainsAny(a.written, `$\`)
	letters := strings.Split(a.quantity.unit.letters, "")
	if isGoldInLaTeX || slices.ContainsFunc(letters, formula.Question(question).Gives) {
		a.quantity = nil
	}
	return a
}

// compareFormulas tries each reading of got against each reading of gold.
func compareFormulas(got, gold parsedAnswer, question string) (correct bool, reason string) {
	goldFormulas := gold.formulas(false)
	if len(goldFormulas) == 0 {
		return false, differs + " as text"
	}
	gotFormulas := got.formulas(goldFormulas[0].IsList())
	if len(gotFormulas) == 0 {
		return false, "cannot be read, and " + differs + " as text"
	}
	for _, f := range gotFormulas {
		isEqual := func(g *formula.Formula) bool { return formula.Equal(f, g, formula.Question(question)) }
		if !slices.ContainsFunc(goldFormulas, isEqual) {
			continue
		}
		if repeatsQuestion(question, got, gold, f) {
			return false, "only repeats the question"
		}
		return true, equals
	}
	return false, differs
}

// compareNumbers compares got's number with a gold that is one number.
func compareNumbers(number *quantity, got, gold parsedAnswer, question string) (correct bool, reason string) {
	switch {
	case got.variable != "" && gold.variable != "" && got.variable != gold.variable:
		return false, "is for another variable"
	case !number.unit.matches(gold.quantity.unit):
		return false, "has another unit"
	case sameValue(number, gold.quantity):
		return true, equals
	case number.isScaled && !gold.quantity.isScaled &&
		isInScaleOfQuestion(number.value, gold.quantity.value, question):
		return true, equals + " in the question's scale"
	case number.isFraction && strings.Contains(gold.text, "."):
		exact := *number
		if exact.unit.name != percent { // The units were compared above.
			exact.unit = unit{}
		}
		rounds := func(f *formula.Formula) bool { return formula.Equal(exact.formula(), f, "") }
		if slices.ContainsFunc(gold.formulas(false), rounds) {
			return true, "rounds to the gold"
		}
	}
	return false, differs
}

// sameValue compares two numbers. A percentage matches both its figure and its value: 35% is 35 and 0.35.
func sameValue(a, b *quantity) bool {
	if b.unit.name == percent {
		a, b = b, a
	}
	if a.unit.name == percent && b.unit.name == "" {
		fraction := new(big.Rat).Quo(a.value, big.NewRat(100, 1))
		if fraction.Cmp(b.value) == 0 {
			return true
		}
	}
	return a.value.Cmp(b.value) == 0
}

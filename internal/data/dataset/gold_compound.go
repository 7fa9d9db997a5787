package dataset

// This file reads golds that are lists or objects.

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

// aliasColumns always hold aliases: different answers to a question, of which any one is accepted.
var aliasColumns = []string{"golden_answers", "possible_answers"}

// compoundGold reads a gold that is a list or an object, or such a value stored as text. It returns false for
// a form that it does not know, and for text that the math verifier reads as it stands, such as the interval [1, 2].
func compoundGold(r row, column string, stored any) (gold, bool) {
	switch value := decodeLiteral(stored).(type) {
	case format.Object:
		return objectGold(value)
	case []any:
		if len(value) > 0 && !isScalar(value[0]) {
			return recordsGold(value)
		}
		return listGold(r, column, value, isScalar(stored))
	}
	return gold{}, false
}

// listGold reads a list of numbers or texts.
func listGold(r row, column string, items []any, storedAsText bool) (gold, bool) {
	texts, allScalar := scalarTexts(items)
	allNumbers := !slices.ContainsFunc(items, isString)
	switch {
	case !allScalar:
		return gold{}, false
	case slices.Contains(aliasColumns, column):
		return aliasGold(texts), true
	case allNumbers && storedAsText: // text such as [0, 1] may be an interval
		return gold{}, false
	case len(texts) == 0:
		return gold{}, true
	case isMathList(r, texts):
		return mathListGold(r, texts, allNumbers), true
	}
	return aliasGold(texts), true
}

func objectGold(object format.Object) (gold, bool) {
	target := member(object, "target")
	numbers, hasNumbers := member(object, "numbers", "nums").([]any)
	if hasNumbers && target != nil && isScalar(target) { // TinyZero
		return gold{text: template.AsText(target), verifier: countdownVerifier, numbers: numbers}, true
	}
	if isTestCases(object) {
		return testCasesGold(object), true
	}
	members := aliasMembers(object)
	if members == nil {
		return gold{}, false
	}
	var aliases []string
	for _, value := range members {
		if isScalar(value) {
			value = []any{value}
		}
		texts, allScalar := scalarTexts(value)
		if !allScalar {
			return gold{}, false
		}
		aliases = append(aliases, texts...)
	}
	return aliasGold(aliases), true
}

// aliasMembers returns the members of an object that hold aliases, or nil if the object is of no known form.
func aliasMembers(object format.Object) []any {
	text := member(object, "text")
	target := member(object, "target")
	hasOneMember := memberCount(object) == 1
	switch {
	case member(object, "aliases") != nil: // TriviaQA
		return []any{member(object, "value"), member(object, "aliases"), member(object, "normalized_aliases")}
	case text != nil && (hasOneMember || member(object, "answer_start") != nil): // SQuAD
		return []any{text}
	case target != nil && (hasOneMember || !isScalar(target)): // Search-R1
		return []any{target}
	}
	return nil
}

// memberCount does not count nulls, because Parquet gives every struct the keys of all the rows.
func memberCount(object format.Object) int {
	count := 0
	for _, field := range object {
		if field.Value != nil {
			count++
		}
	}
	return count
}

// recordsGold reads a list of objects: test cases, or the answers in SQuAD's original files.
func recordsGold(records []any) (gold, bool) {
	if isTestCases(records) {
		return testCasesGold(records), true
	}
	var aliases []string
	for _, record := range records {
		text, isText := member(record, "text").(string)
		if !isText || member(record, "answer_start") == nil {
			return gold{}, false
		}
		aliases = append(aliases, text)
	}
	return aliasGold(aliases), true
}

func testCasesGold(cases any) gold { return gold{text: template.AsText(cases), verifier: codeVerifier} }

// scalarTexts returns the items of a list as text, without the empty ones.
// It returns false unless value is a list of scalars.
func scalarTexts(value any) (texts []string, ok bool) {
	items, isList := value.([]any)
	for _, item := range items {
		if !isScalar(item) {
			return nil, false
		}
		text := trimmedText(item)
		if text != "" {
			texts = append(texts, text)
		}
	}
	return texts, isList
}

func trimmedText(value any) string { return trimGold(template.AsText(value)) }

// hiddenAnswer is what TriviaQA's test split has in place of its answers.
const hiddenAnswer = "<unk>"

// aliasGold returns a gold that accepts any of the aliases.
// Its text is empty if there are no aliases, as for SQuAD's unanswerable questions.
func aliasGold(aliases []string) gold {
	var distinct []any
	for _, alias := range aliases {
		if alias != hiddenAnswer && !slices.Contains(distinct, any(alias)) {
			distinct = append(distinct, alias)
		}
	}
	switch len(distinct) {
	case 0:
		return gold{verifier: aliasVerifier}
	case 1:
		return gold{text: template.AsText(distinct[0]), verifier: aliasVerifier}
	}
	return gold{text: template.AsText(distinct), verifier: aliasVerifier}
}

var (
	formulaSign = regexp.MustCompile(`[\\^=<>≤≥√\x07-\x0d]|^\$.*\$$`)
	// quantity matches a number with at most a unit after it, such as 12 km/h.
	quantity = regexp.MustCompile(`^[-+−$]?[\d.,/]*\d\s*\S*$`)
	// word matches two letters in a row, or one character of a script in which that can be a word.
	word         = regexp.MustCompile(`\pL{2}|[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]`)
	mathFunction = regexp.MustCompile(`sqrt|sin|cos|tan|log|ln|exp|pi`)
)

// isMathList reports whether items are the parts of one answer, and not aliases. In case of doubt the items count as
// parts, because as aliases they would reward a completion that gives only one item.
func isMathList(r row, items []string) bool {
	isMathData := r.has("final_answer") || r.has("problem") || strings.EqualFold(r.text("ability"), "math")
	return isMathData || slices.ContainsFunc(items, formulaSign.MatchString) || !slices.ContainsFunc(items, hasWords)
}

// hasWords reports whether text has a word that is neither a unit nor the name of a function.
func hasWords(text string) bool {
	return !quantity.MatchString(text) && word.MatchString(mathFunction.ReplaceAllString(text, ""))
}

var (
	asksForOrder = regexp.MustCompile(`(?i)\b(?:sort|order|ascending|descending|arrange|rank|respectively|revers)`)
	asksForSet   = regexp.MustCompile(`(?i)\b(?:all|solve|roots|solutions|zeros|zeroes|values|factors|divisors|which)\b`)
	wholeNumber  = regexp.MustCompile(`^-?\d+$`)
)

// mathListGold joins the parts of one answer. The math verifier accepts a bare list in any order. That suits the
// roots of an equation, but would reward any permutation in a task such as sorting. So the order counts if the
// question asks for an order, and also if the parts are stored as numbers and the question does not ask for a set.
func mathListGold(r row, parts []string, storedAsNumbers bool) gold {
	if isOneValue(parts) {
		return gold{text: parts[0]}
	}
	question := r.question()
	orderMatters := asksForOrder.MatchString(question) || storedAsNumbers && !asksForSet.MatchString(question)
	allWhole := every(parts, wholeNumber.MatchString)
	switch {
	case !orderMatters:
		return gold{text: strings.Join(parts, ", ")}
	case allWhole:
		return gold{text: "[" + strings.Join(parts, ",") + "]", verifier: sequenceVerifier}
	}
	return gold{text: "(" + strings.Join(parts, ", ") + ")"} // the math verifier keeps a tuple's order
}

// isOneValue reports whether all the parts are different spellings of one value, such as 0.5 and 1/2.
// An exact repeat, as in [4, 4], is a second part.
func isOneValue(parts []string) bool {
	first := parts[0]
	for _, other := range parts[1:] {
		if other == first || !mathanswer.Same(first, other) {
			return false
		}
	}
	return true
}

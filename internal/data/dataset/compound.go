package dataset

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

// aliasColumns list the accepted answers to a question, whatever those look like.
var aliasColumns = []string{"golden_answers", "possible_answers"}

// compoundGold reads a gold that is a list or an object, or such a value as text. It returns false
// for a kind that it does not know, and for text that math reads as it stands, such as the interval [1, 2].
func compoundGold(r row, column string, stored any) (gold, bool) {
	value := decoded(stored)
	if object, isObject := value.(format.Object); isObject {
		return objectGold(object)
	}
	items, isList := value.([]any)
	if !isList {
		return gold{}, false
	}
	if len(items) > 0 && !isScalar(items[0]) {
		return recordsGold(items)
	}
	texts, allScalar := scalarTexts(items)
	numbers := !slices.ContainsFunc(items, func(item any) bool { _, isText := item.(string); return isText })
	switch {
	case !allScalar:
		return gold{}, false
	case slices.Contains(aliasColumns, column):
		return aliasGold(texts), true
	case numbers && isScalar(stored):
		return gold{}, false
	case len(texts) == 0:
		return gold{}, true
	case !isMathList(r, texts):
		return aliasGold(texts), true
	}
	return mathListGold(r, texts, numbers), true
}

func objectGold(object format.Object) (gold, bool) {
	target := member(object, "target")
	if numbers, isList := member(object, "numbers", "nums").([]any); isList && target != nil && isScalar(target) {
		return gold{text: template.AsText(target), verifier: countdownVerifier, numbers: numbers}, true
	}
	if isTestCases(object) {
		return testsGold(object), true
	}
	var lists []any
	switch {
	case member(object, "aliases") != nil: // TriviaQA
		lists = []any{member(object, "value"), member(object, "aliases"), member(object, "normalized_aliases")}
	case member(object, "text") != nil && (member(object, "answer_start") != nil || fieldCount(object) == 1): // SQuAD
		lists = []any{member(object, "text")}
	case !isScalar(target) || target != nil && fieldCount(object) == 1: // Search-R1
		lists = []any{target}
	default:
		return gold{}, false
	}
	var aliases []string
	for _, list := range lists {
		if isScalar(list) {
			list = []any{list}
		}
		texts, allScalar := scalarTexts(list)
		if !allScalar {
			return gold{}, false
		}
		aliases = append(aliases, texts...)
	}
	return aliasGold(aliases), true
}

// fieldCount passes over nulls, which Parquet gives a struct for the keys of other rows.
func fieldCount(object format.Object) int {
	count := 0
	for _, field := range object {
		if field.Value != nil {
			count++
		}
	}
	return count
}

// recordsGold reads a list of objects: test cases, or the answers of SQuAD's own files.
func recordsGold(records []any) (gold, bool) {
	if isTestCases(records) {
		return testsGold(records), true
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

func testsGold(tests any) gold { return gold{text: template.AsText(tests), verifier: codeVerifier} }

// scalarTexts returns the items of a list as text, less the empty ones. It returns false unless v is
// a list of scalars.
func scalarTexts(v any) (texts []string, ok bool) {
	items, ok := v.([]any)
	for _, item := range items {
		if !isScalar(item) {
			return nil, false
		}
		if text := trimGold(template.AsText(item)); text != "" {
			texts = append(texts, text)
		}
	}
	return texts, ok
}

// aliasGold has no text if there is no alias, as for SQuAD's questions without an answer.
func aliasGold(aliases []string) gold {
	var distinct []any
	for _, alias := range aliases {
		if alias != "<unk>" && !slices.Contains(distinct, any(alias)) { // TriviaQA's test split hides its answers so
			distinct = append(distinct, alias)
		}
	}
	g := gold{verifier: aliasVerifier}
	switch len(distinct) {
	case 0:
	case 1:
		g.text = distinct[0].(string)
	default:
		g.text = template.AsText(distinct)
	}
	return g
}

var (
	formulaSign = regexp.MustCompile(`[\\^=<>≤≥√\x07-\x0d]|^\$.*\$$`)
	// A number with at most a unit after it, such as 12 km/h.
	quantity = regexp.MustCompile(`^[-+−$]?[\d.,/]*\d\s*\S*$`)
	// Two letters in a row, or one of a script that writes words with so few.
	word         = regexp.MustCompile(`\pL{2}|[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]`)
	mathFunction = regexp.MustCompile(`sqrt|sin|cos|tan|log|ln|exp|pi`)
)

// isMathList tells the parts of one answer from aliases. In doubt they are parts: an alias would be
// paid for giving only one of them.
func isMathList(r row, items []string) bool {
	if r.has("final_answer") || r.has("problem") || strings.EqualFold(r.text("ability"), "math") {
		return true
	}
	if slices.ContainsFunc(items, formulaSign.MatchString) {
		return true
	}
	return !slices.ContainsFunc(items, func(item string) bool {
		return !quantity.MatchString(item) && word.MatchString(mathFunction.ReplaceAllString(item, ""))
	})
}

var (
	asksForOrder = regexp.MustCompile(`(?i)\b(?:sort|order|ascending|descending|arrange|rank|respectively|revers)`)
	asksForSet   = regexp.MustCompile(`(?i)\b(?:all|solve|roots|solutions|zeros|zeroes|values|factors|divisors|which)\b`)
	wholeNumber  = regexp.MustCompile(`^-?\d+$`)
)

// mathListGold makes one answer of several parts. Math takes those in any order, which suits roots and
// would pay any permutation in a task such as sorting. So numbers keep their order unless the question
// asks for a set, and text does if the question asks for an order.
func mathListGold(r row, parts []string, numbers bool) gold {
	differs := func(part string) bool { return !mathanswer.Same(parts[0], part) }
	repeats := slices.Contains(parts[1:], parts[0])
	if !repeats && !slices.ContainsFunc(parts[1:], differs) { // one value, perhaps in several spellings
		return gold{text: parts[0]}
	}
	list := strings.Join(parts, ", ")
	question := r.question()
	switch {
	case !asksForOrder.MatchString(question) && (!numbers || asksForSet.MatchString(question)):
		return gold{text: list}
	case slices.ContainsFunc(parts, func(part string) bool { return !wholeNumber.MatchString(part) }):
		return gold{text: "(" + list + ")"}
	}
	return gold{text: "[" + strings.Join(parts, ",") + "]", verifier: sequenceVerifier}
}

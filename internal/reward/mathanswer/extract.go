package mathanswer

import (
	"strings"
	"unicode"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// This file tells package final where a math answer starts and ends.

// A reader is the [final.Reader] for one problem. It knows what kind of answer the gold is, but not the gold's value,
// so it cannot pick the right answer out of many guesses.
type reader struct {
	wantsNumber bool
	wantsWords  bool // the gold is words such as "Alice" or "no solution", and not a formula
	isName      bool // the gold starts with a capital
	hasNumerals bool // the gold has digits, as "Player 1" does
	question    string
}

func readerFor(gold parsedAnswer, question string) reader {
	r := reader{wantsNumber: gold.quantity != nil, question: question}
	if !r.wantsNumber {
		r.wantsWords = strings.Contains(gold.text, "emptyset") || startsWithWord(gold.text) && !isNotation(gold.text)
		r.isName = isCapitalised(gold.text)
		r.hasNumerals = strings.ContainsFunc(gold.text, isNumeral)
	}
	return r
}

// Stated returns the value that a line starts with.
func (r reader) Stated(line string) string {
	sentence := final.FirstSentence(line)
	claim := final.Claim(sentence)
	if claim == "" || len(sentence) > maxAnswerBytes || isWholeNumber(claim) {
		return claim
	}
	// What looks like an explanation may belong to the answer, as in "(1, 2), with permutations".
	if claim != sentence && !r.wantsNumber && isValue(sentence) {
		return sentence
	}
	if isValue(claim) {
		return claim
	}
	head := valueBeforeAdjunct(claim)
	switch {
	case head != "":
		return head
	case startsWithNumber(claim) && len(numberRuns(claim)) == 1: // "14 or more" is kept whole, to fail against 14.
		return claim
	case r.wantsWords && (r.hasNumerals || !strings.ContainsFunc(claim, isNumeral)):
		return claim
	}
	return ""
}

// Rival returns the value that text starts with, without the words after it, or "". Package final uses it to detect a
// second, competing answer.
func (r reader) Rival(text string) string {
	claim := final.Claim(final.FirstSentence(text[:min(len(text), maxAnswerBytes)]))
	if r.wantsWords && startsWithWord(claim) {
		return r.rivalWord(claim)
	}
	// A word or two may belong to the value, as in "3 3/4" and "2 million".
	const mostWords = 12
	words := strings.SplitN(claim, " ", mostWords+1)
	for count := min(len(words), mostWords); count > 0; count-- {
		head := strings.TrimRight(strings.Join(words[:count], " "), ",;:?")
		if strings.Count(head, ")") > strings.Count(head, "(") {
			head = strings.TrimSuffix(head, ")")
		}
		endsInWord := count > 1 && startsWithWord(words[count-1]) && scaleWordAt(" "+words[count-1]) == 0
		if !endsInWord && isValue(head) {
			return head
		}
	}
	return ""
}

// rivalWord returns claim if it can be a competing answer: one word, or two words if both claim and the gold are
// capitalised names. Otherwise it returns "".
func (r reader) rivalWord(claim string) string {
	words := len(strings.Fields(claim))
	if words == 1 || words == 2 && r.isName && isCapitalised(claim) {
		return claim
	}
	return ""
}

func isCapitalised(text string) bool {
	return strings.IndexFunc(strings.TrimSpace(text), unicode.IsUpper) == 0
}

// isValue reports whether text is only mathematics, with or without a unit.
// It refuses prose, even though a short word can be parsed as a product of variables.
func isValue(text string) bool {
	if isWholeNumber(text) {
		return true
	}
	if text == "" || len(text) > maxAnswerBytes {
		return false
	}
	parsed := parseAnswer(withoutBold(text))
	if parsed.number() != nil || isNotation(parsed.text) {
		return true
	}
	hasMath := strings.ContainsFunc(text, isNumeral) || strings.ContainsAny(text, `\+=^π∞∅√`)
	first, rest, _ := strings.Cut(text, " ")
	isProse := startsWithWord(text) && !strings.ContainsAny(first, "=(") && !strings.HasPrefix(rest, "=")
	return hasMath && !isProse && parseFormula(parsed.written, commaGroupsDigits) != nil
}

// An adjunct is a phrase after a value that says when, where or of what, such as "after 2 days".
// It does not change the value.
var (
	adjuncts = final.NewVocabulary(`in, for, after, before, over, per, on, at, with, without, during, from, across,
		within, when, to, of, that, each, every, if, between, among, by, than, and the, in the, left`)
	// adjunctsOfNumbers start an adjunct that may contain a number. Other words would join the two numbers into one
	// value, as in "5 to 6" and "5 in 8".
	adjunctsOfNumbers = final.NewVocabulary("for, after, during, across, within, when, at, with, on, per")
	// adjunctsOfNouns may contain a number only if a noun precedes them, as in "5 apples in 8 days".
	adjunctsOfNouns  = final.NewVocabulary("in, over, from")
	hedgesAfterValue = final.NewVocabulary(`or, maybe, perhaps, possibly, least, most, not,
		plus, minus, times, half, power, base`)
)

// valueBeforeAdjunct returns the "14 apples" of "14 apples after 2 days", or "".
func valueBeforeAdjunct(claim string) string {
	found := adjuncts.FindAll(claim)
	if len(found) == 0 {
		return ""
	}
	head := strings.TrimRight(claim[:found[0].Start], ", ")
	adjunct := claim[found[0].Start:]
	isInsideFormula := strings.Contains(adjunct, `\`) && !strings.ContainsAny(head, `$)`)
	if hedgesAfterValue.In(adjunct) || isInsideFormula || !isValue(head) {
		return ""
	}
	hasNoun := startsWithWord(head[strings.LastIndex(head, " ")+1:])
	setsApart := adjunctsOfNumbers.Starts(adjunct) || hasNoun && adjunctsOfNouns.Starts(adjunct)
	if strings.ContainsFunc(adjunct, isNumeral) && !setsApart {
		return ""
	}
	return head
}

func isWholeNumber(text string) bool {
	return text != "" && strings.TrimLeft(text, "0123456789") == ""
}

// startsWithWord reports whether text starts with two letters.
func startsWithWord(text string) bool {
	letters := 0
	for _, r := range strings.TrimLeft(text, " $") {
		if !unicode.IsLetter(r) || letters == 2 {
			break
		}
		letters++
	}
	return letters == 2
}

func startsWithNumber(text string) bool {
	return strings.IndexFunc(strings.TrimLeft(text, `$\(*€£¥ `+minusSigns), isNumeral) == 0
}

// numberRuns returns each run of digits in text.
func numberRuns(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !isNumeral(r) })
}

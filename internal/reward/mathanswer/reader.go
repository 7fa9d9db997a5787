package mathanswer

import (
	"strings"
	"unicode"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// A reader tells package final what an answer to one question looks like. It knows the gold's kind,
// and not its value.
type reader struct {
	wantsNumber bool
	wantsWords  bool // such as "Alice" or "no solution", and no formula
	isName      bool // the words start with a capital
	hasNumerals bool // as "Player 1" has
	question    string
}

func readerFor(gold reading, question string) reader {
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
	case startsWithNumber(claim) && len(numberRuns(claim)) == 1: // "14 or more" is stated, and is not 14
		return claim
	case r.wantsWords && (r.hasNumerals || !strings.ContainsFunc(claim, isNumeral)):
		return claim
	}
	return ""
}

// Rival returns the value that text starts with, without the words after it.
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

// rivalWord takes one word for another answer, and two if they are a name where the gold is one.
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

// isValue reports whether text is mathematics and nothing else but a unit. Prose is not, though a
// short word can be read as a product of variables.
func isValue(text string) bool {
	if isWholeNumber(text) {
		return true
	}
	if text == "" || len(text) > maxAnswerBytes {
		return false
	}
	r := read(withoutBold(text))
	if r.quantity != nil || r.result != nil || isNotation(r.text) {
		return true
	}
	hasMath := strings.ContainsFunc(text, isNumeral) || strings.ContainsAny(text, `\+=^π∞∅√`)
	first, rest, _ := strings.Cut(text, " ")
	isProse := startsWithWord(text) && !strings.ContainsAny(first, "=(") && !strings.HasPrefix(rest, "=")
	return hasMath && !isProse && parse(r.written, true) != nil
}

// adjuncts start the words that say when, where or of what, and that leave a value as it is.
var (
	adjuncts = final.NewVocabulary(`in, for, after, before, over, per, on, at, with, without, during, from, across, within,
		when, to, of, that, each, every, if, between, among, by, than, and the, in the, left`)
	// Before a second number, as in "5 to 6" and "5 in 8", the others join the two.
	adjunctsOfNumbers = final.NewVocabulary("for, after, during, across, within, when, at, with, on, per")
	adjunctsOfNouns   = final.NewVocabulary("in, over, from")
	hedgesAfterValue  = final.NewVocabulary("or, maybe, perhaps, possibly, least, most, not, plus, minus, times, half, power, base")
)

// valueBeforeAdjunct returns "14 apples", of "14 apples after 2 days".
func valueBeforeAdjunct(claim string) string {
	found := adjuncts.FindAll(claim)
	if len(found) == 0 {
		return ""
	}
	head := strings.TrimRight(claim[:found[0].Start], ", ")
	adjunct := claim[found[0].Start:]
	if hedgesAfterValue.In(adjunct) || strings.Contains(adjunct, `\`) && !strings.ContainsAny(head, `$)`) || !isValue(head) {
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

func numberRuns(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !isNumeral(r) })
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }

// isNumeral also accepts the digits of other scripts, and characters such as ½.
func isNumeral(r rune) bool { return unicode.IsDigit(r) || isVulgarFraction(r) }

func isVulgarFraction(r rune) bool { return '¼' <= r && r <= '¾' || '⅐' <= r && r <= '⅞' }

// Package mathanswer is the math verifier. It compares the final answer of a completion with a gold
// (reference) answer, as mathematics.
//
// [Check] goes from a completion to a verdict in four steps:
//
//  1. gold.go repairs the gold, takes it out of a worked solution, and refuses one that is unusable.
//  2. Package final finds the answer in the reply. It learns what a math answer looks like from
//     extract.go, and for a reply without a marker from unmarked.go, lastnumber.go and list.go.
//     parts.go then merges answers that say the same thing.
//  3. parse.go parses both answers. rewrite.go and normalise.go first remove differences of language and
//     typography. A plain number is read by number.go, spelled.go and han.go, and the words after it by
//     scale.go, unit.go and qualifier.go.
//  4. compare.go decides. It compares numbers itself, words in words.go, and choices, times, bases and dates
//     in notation.go and date.go. Everything else goes to package formula. question.go uses the problem's
//     text to settle doubts.
//
// Where a text can be read in two ways, each step takes the reading that cannot accept a wrong answer.
// Most patterns are compiled at their first use and guarded by a cheap test, since most answers are plain integers.
package mathanswer

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/final"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// These limits keep the work on a completion linear in its length.
const (
	maxAnswerBytes = final.MaxBytes // A longer answer is wrong, and a longer gold is unusable.
	maxDepth       = 32             // bracket nesting in a plain number; package formula parses deeper nesting
	maxExponent    = 4096           // the power of ten in a plain number; package formula parses larger powers
)

// Result is the verdict on one completion.
type Result struct {
	Correct   bool
	Extracted string // empty when no answer was found
	Reason    string
	// Unparsed means that the answer or the gold could only be compared as text, so the answer may be right although
	// Correct is false.
	Unparsed bool
}

// Options are the settings and the context of a [Check].
type Options struct {
	Strict   bool   // accept only an answer that is marked, for example by \boxed{}
	Question string // the problem's text, if it is known
}

// Same reports whether two extracted answers are equal.
func Same(a, b string) bool {
	if a == b || max(len(a), len(b)) > maxAnswerBytes {
		return a == b
	}
	same, _ := compare(parseAnswer(a), parseAnswer(b), "")
	return same
}

// Number returns the value of an answer that is one number, such as 1,000.004, $5.001, 5.001 meters, \frac{22}{7}
// or 1/2. It drops the unit, so 35% is 35. It reports false for anything else, such as \sqrt{2} or "5 or 6",
// and for a number that is too large for a float64.
func Number(text string) (value float64, ok bool) {
	if len(text) > maxAnswerBytes {
		return 0, false
	}
	number := parseAnswer(withoutBold(text)).number()
	if number == nil {
		return 0, false
	}
	value, _ = number.value.Float64()
	if math.IsInf(value, 0) {
		return 0, false
	}
	return value, true
}

// Check compares the final answer of completion with gold, which is a bare answer or a worked solution with a marked
// answer. It returns an error only when gold is unusable.
func Check(completion final.Completion, gold string, options Options) (Result, error) {
	want, err := readGold(gold)
	if err != nil {
		return Result{}, err
	}
	if strings.TrimSpace(completion.Text) == "" {
		return Result{Reason: "the completion is empty"}, nil
	}
	reply, err := completion.Reply()
	if err != nil {
		return Result{Reason: err.Error()}, nil //nolint:nilerr // A missing answer is a verdict.
	}
	answer, err := final.Find(reply, readerFor(want, options.Question))
	isMissing := errors.Is(err, final.ErrNoAnswer)
	switch {
	case options.Strict && (isMissing || err == nil && !answer.Source.IsMarker()):
		return Result{Reason: "no marked answer found"}, nil
	case err != nil:
		isProse := isMissing && strings.TrimSpace(reply.Text) != ""
		return Result{Reason: err.Error(), Unparsed: isProse && !isParsable(want)}, nil
	}
	if want.quantity != nil && len(answer.Parts) == 1 {
		answer.Parts[0].Text = withoutDecimalComma(answer.Parts[0].Text, reply.Text)
	}
	return verdictOn(answer, want, options.Question), nil
}

var (
	// decimalComma matches "2,5". It leaves out three digits after the comma, which may be thousands.
	decimalComma = lazy.Regexp(`^([^,\d]*\d+),(\d\d?|\d{4,})([^,\d]*)$`)
	// commaLanguages are common words of the languages that write 2,5 for 2.5.
	commaLanguages = final.NewVocabulary(`ответ, равна, равно, равен, відповідь, antwort, ist, beträgt, réponse, est, donc,
		respuesta, resposta, portanto, risposta, quindi, antwoord, odpowiedź, cevap, jawaban, adalah, đáp án, vậy`)
)

// withoutDecimalComma rewrites "2,5" as 2.5 if the reply's language uses a decimal comma. In English, "2,5" is a list.
func withoutDecimalComma(answer, reply string) string {
	if !strings.Contains(answer, ",") || !decimalComma().MatchString(answer) || !commaLanguages.In(reply) {
		return answer
	}
	return decimalComma().ReplaceAllString(answer, "$1.$2$3")
}

// verdictOn compares the answer that was found with the gold.
func verdictOn(answer final.Answer, want parsedAnswer, question string) Result {
	source := "the " + string(answer.Source)
	if len(answer.String()) > maxAnswerBytes {
		return Result{Reason: fmt.Sprintf("%s is longer than %d bytes", source, maxAnswerBytes)}
	}
	answer.Parts = withoutRestatements(answer.Parts)
	if len(answer.Parts) > 1 {
		source = "the list of answers"
	}
	text := answer.String()
	got := parseAnswer(withoutBold(text))
	isCorrect, reason := compare(got, want, question)
	if !isCorrect && len(answer.Parts) == 1 {
		for _, other := range otherReadings(answer, want) {
			same, _ := compare(parseAnswer(withoutBold(other)), want, question)
			if same {
				return Result{Correct: true, Extracted: other, Reason: source + " " + equals}
			}
		}
	}
	if isCorrect && !answer.Source.IsMarker() && want.quantity != nil && isCalculation(text, want) {
		return Result{Extracted: text, Reason: source + " is an unfinished calculation"}
	}
	result := Result{Correct: isCorrect, Extracted: text, Reason: source + " " + reason}
	isHedge := slices.ContainsFunc(answer.Parts, func(part final.Part) bool { return part.Or })
	if !isCorrect && !isHedge {
		result.Unparsed = !isParsable(want) || answer.Source.IsMarker() && !isParsable(got)
	}
	return result
}

// sumOfLetters matches "m + n = 17". Contests ask for such a sum to turn the fraction m/n into one integer.
var sumOfLetters = lazy.Regexp(`^\$?[a-z](?: ?\+ ?[a-z])+ ?= ?(\d+)\$?$`)

// otherReadings returns other texts that the reply may have meant as its one answer.
func otherReadings(answer final.Answer, want parsedAnswer) []string {
	text := answer.String()
	// For a gold such as "Player 1" or "f is constant", the extracted value is too short, so try the whole statement.
	if want.quantity == nil && answer.Statement != text && len(answer.Statement) <= maxAnswerBytes {
		return []string{answer.Statement}
	}
	if answer.Source == final.Phrase && want.quantity != nil && strings.Contains(text, "+") {
		if match := sumOfLetters().FindStringSubmatch(text); match != nil {
			return match[1:]
		}
	}
	return nil
}

// isCalculation reports whether text is arithmetic that has not been carried out, such as "12 + 30" or "12 / 4".
func isCalculation(text string, want parsedAnswer) bool {
	if !strings.ContainsAny(text, "+-−*×·/÷\\x") {
		return false
	}
	isDivision := strings.Contains(text, " / ") || strings.Contains(text, "÷")
	return isUnfinished(text) || isDivision && want.quantity.value.IsInt()
}

// isParsable reports whether the parsers understand an answer, so that a mismatch means that it is wrong.
// Any other answer can only be compared as text, and may be the gold in other words.
func isParsable(a parsedAnswer) bool {
	if a.quantity != nil || a.result != nil || isNotation(a.text) {
		return true
	}
	text := strings.Trim(a.text, "$ ")
	endsWord := func(r rune) bool { return !isWordRune(r) || isUnspaced(r) }
	isOneWord := text != "" && !strings.ContainsFunc(text, endsWord)
	if isOneWord || formula.DescribesIntegers(a.source) {
		return true
	}
	f := parseRewritten(a.source, commaGroupsDigits)
	// The formula parser would take "dog saw cat" for nine variables.
	isLong := func(word string) bool { return len(word) > 2 }
	mayBeProse := isText(text) && slices.ContainsFunc(strings.Fields(text), isLong)
	return f != nil && (!mayBeProse || !f.HasLetters())
}

// Package mathanswer compares the final answer of a reply with a gold answer, as mathematics.
//
// Package final finds the answer, with the help of reader.go and unmarked.go. Plain numbers, times,
// bases and choices are compared here, and all else by package formula. Where a text can be read
// two ways, both steps take the reading that cannot accept a wrong answer.
package mathanswer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// The limits keep the work on one completion linear in its length.
const (
	maxAnswerBytes = final.MaxBytes // a longer answer is wrong, a longer gold unusable
	maxDepth       = 32             // of a plain number; formula reads deeper ones
	maxExponent    = 4096           // likewise
)

// Result is the verdict on one completion.
type Result struct {
	Correct   bool
	Extracted string // empty when no answer was found
	Reason    string
	// Unread says that the answer or the gold could only be compared as text, so that the verdict
	// "wrong" may be the parser's failing.
	Unread bool
}

// Options are what Check may know besides the two texts.
type Options struct {
	Strict   bool   // an answer must be marked
	Question string // if it is known, so that a copy of it is not taken for an answer
}

// Same reports whether two answers that were found are equal.
func Same(a, b string) bool {
	if a == b || max(len(a), len(b)) > maxAnswerBytes {
		return a == b
	}
	same, _ := compare(read(a), read(b), "")
	return same
}

// Check compares the final answer of completion with gold, which is a bare answer or a worked
// solution that marks its own. It returns an error only when gold is unusable.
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
		return Result{Reason: err.Error()}, nil //nolint:nilerr // a missing answer is a verdict
	}
	answer, err := final.Find(reply, readerFor(want, options.Question))
	isMissing := errors.Is(err, final.ErrNoAnswer)
	switch {
	case options.Strict && (isMissing || err == nil && !answer.Source.IsMarker()):
		return Result{Reason: "no marked answer found"}, nil
	case err != nil:
		isProse := isMissing && strings.TrimSpace(reply.Text) != ""
		return Result{Reason: err.Error(), Unread: isProse && !isReadableAnswer(want)}, nil
	}
	if want.quantity != nil && len(answer.Parts) == 1 {
		answer.Parts[0].Text = withoutDecimalComma(answer.Parts[0].Text, reply.Text)
	}
	return judge(answer, want, options.Question), nil
}

var (
	// With three digits after it, a comma may also mark thousands.
	decimalComma = lazy.Regexp(`^([^,\d]*\d+),(\d\d?|\d{4,})([^,\d]*)$`)
	// commaLanguages are common words of the languages that write 2,5 for 2.5.
	commaLanguages = final.NewVocabulary(`ответ, равна, равно, равен, відповідь, antwort, ist, beträgt, réponse, est, donc,
		respuesta, resposta, portanto, risposta, quindi, antwoord, odpowiedź, cevap, jawaban, adalah, đáp án, vậy`)
)

// withoutDecimalComma reads "2,5" as 2.5 in a reply whose language writes it so. In English it is a list.
func withoutDecimalComma(answer, reply string) string {
	if !strings.Contains(answer, ",") || !decimalComma().MatchString(answer) || !commaLanguages.In(reply) {
		return answer
	}
	return decimalComma().ReplaceAllString(answer, "$1.$2$3")
}

func judge(answer final.Answer, want reading, question string) Result {
	source := "the " + string(answer.Source)
	if len(answer.String()) > maxAnswerBytes {
		return Result{Reason: fmt.Sprintf("%s is longer than %d bytes", source, maxAnswerBytes)}
	}
	answer.Parts = withoutRestatements(answer.Parts)
	if len(answer.Parts) > 1 {
		source = "the list of answers"
	}
	text := answer.String()
	got := read(withoutBold(text))
	correct, how := compare(got, want, question)
	if !correct && len(answer.Parts) == 1 {
		for _, other := range otherReadings(answer, want) {
			if same, _ := compare(read(withoutBold(other)), want, question); same {
				return Result{Correct: true, Extracted: other, Reason: source + " " + equals}
			}
		}
	}
	if correct && !answer.Source.IsMarker() && want.quantity != nil && isCalculation(text, want) {
		return Result{Extracted: text, Reason: source + " is an unfinished calculation"}
	}
	result := Result{Correct: correct, Extracted: text, Reason: source + " " + how}
	isHedge := slices.ContainsFunc(answer.Parts, func(part final.Part) bool { return part.Or })
	if !correct && !isHedge {
		result.Unread = !isReadableAnswer(want) || answer.Source.IsMarker() && !isReadableAnswer(got)
	}
	return result
}

// A contest asks for m + n to make one number of a fraction.
var sumOfLetters = lazy.Regexp(`^\$?[a-z](?: ?\+ ?[a-z])+ ?= ?(\d+)\$?$`)

// otherReadings returns what else the statement of one answer may mean.
func otherReadings(answer final.Answer, want reading) []string {
	text := answer.String()
	// A gold such as "Player 1" or "f is constant" is more than the value that the reader sees in it.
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

// isCalculation reports whether text only works towards a number, as "12 + 30" and "12 / 4" do.
func isCalculation(text string, want reading) bool {
	if !strings.ContainsAny(text, "+-−*×·/÷\\x") {
		return false
	}
	isDivision := strings.Contains(text, " / ") || strings.Contains(text, "÷")
	return isUnfinished(text) || isDivision && want.quantity.value.IsInt()
}

// IsUsableGold reports whether [Check] can compare anything with gold.
func IsUsableGold(gold string) bool {
	_, err := readGold(gold)
	return err == nil
}

func readGold(gold string) (reading, error) {
	gold = repairGold(gold)
	marked, found := MarkedGold(gold)
	if found {
		gold = marked
	}
	if len(gold) > maxAnswerBytes {
		return reading{}, fmt.Errorf("the gold answer is longer than %d bytes", maxAnswerBytes)
	}
	want := read(gold)
	return want, usableGold(want)
}

// MarkedGold returns the answer that a worked solution marks. It is empty if the marker is not closed.
func MarkedGold(solution string) (gold string, found bool) {
	if len(solution) < len("#### 1") {
		return "", false
	}
	boxed := BoxedGold(solution)
	if boxed != "" || strings.Contains(solution, `\boxed{`) {
		return boxed, true
	}
	if !strings.ContainsAny(solution, "#\n<答") && !strings.Contains(solution, "nswer") {
		return "", false
	}
	answer, err := final.Find(final.Reply{Text: solution}, reader{wantsWords: true})
	return answer.String(), err == nil && answer.Source.IsMarker()
}

// BoxedGold returns what the boxes of a worked solution hold, as one list if they differ.
func BoxedGold(solution string) string {
	if !strings.Contains(solution, "box") && !strings.Contains(solution, "\boxed") { // the second has a backspace
		return ""
	}
	boxes := final.Answer{Parts: final.Boxes(repairGold(solution))}
	if len(boxes.Parts) < 2 || len(boxes.String()) > maxAnswerBytes {
		return boxes.String()
	}
	last := boxes.Parts[len(boxes.Parts)-1].Text
	boxes.Parts = withoutRestatements(boxes.Parts)
	if len(boxes.Parts) == 1 && Same(boxes.Parts[0].Text, last) { // data sets list that form as the answer
		return last
	}
	return boxes.String()
}

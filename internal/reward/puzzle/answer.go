// Package puzzle checks the answers of generated tasks whose answer is more than a single value: Countdown
// expressions and lists of numbers.
package puzzle

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// maxAnswerBytes also bounds an expression's nesting and the size of its numbers.
const maxAnswerBytes = 4096

// Result is the verdict on one completion.
type Result struct {
	Correct   bool
	Extracted string // empty when no answer was found
	Reason    string
}

// A reader is the [final.Reader] of one puzzle.
type reader struct {
	// candidates returns the pieces of a text that have the form of an answer, in their order.
	candidates func(text string) []string
}

func (r reader) hasCandidate(text string) bool { return len(r.candidates(text)) > 0 }

// Stated returns the answer in the line after a phrase such as "The answer is", or "".
func (r reader) Stated(line string) string {
	if !r.hasCandidate(line) {
		return ""
	}
	return final.Claim(strings.TrimRight(line, ". "))
}

// Rival returns a second answer at the start of text, as after "or", or "".
func (r reader) Rival(text string) string {
	claim := final.Claim(final.FirstSentence(text[:min(len(text), maxAnswerBytes)]))
	if !r.hasCandidate(claim) || strings.IndexFunc(claim, unicode.IsLetter) == 0 {
		return ""
	}
	return claim
}

// Unmarked returns the answer of a reply that has no marker such as \boxed: the whole reply if it has no letters,
// and otherwise the last sentence with a candidate.
func (r reader) Unmarked(text string) (string, final.Source) {
	const source = "last sentence"
	const searchedBytes = 4 * maxAnswerBytes
	text = text[max(0, len(text)-searchedBytes):]
	if !strings.ContainsFunc(text, unicode.IsLetter) && r.hasCandidate(text) {
		return strings.TrimSpace(text), source
	}
	for text != "" {
		sentence := final.LastSentence(text)
		if r.hasCandidate(sentence) {
			return strings.TrimSpace(sentence), source
		}
		text = text[:max(0, len(text)-len(sentence)-1)]
	}
	return "", ""
}

// findAnswer returns the only candidate in a reply's marked answer or, without a marker, the last candidate.
// Noun is the word for a candidate in error messages, such as "expression".
func findAnswer(reply final.Reply, noun string, candidates func(string) []string) (string, error) {
	offered, err := final.Find(reply, reader{candidates: candidates})
	if err != nil && !errors.Is(err, final.ErrNoAnswer) {
		return "", err
	}
	text := offered.String()
	if len(text) > maxAnswerBytes {
		return "", fmt.Errorf("the %s is longer than %d bytes", noun, maxAnswerBytes)
	}
	found := candidates(text)
	if len(found) == 0 {
		return "", fmt.Errorf("no %s found", noun)
	}
	answer := found[len(found)-1]
	mustBeAlone := offered.Source.IsMarker() || final.HasAlternatives(text)
	hasOtherNumbers := countDigits(text) != countDigits(answer)
	if len(offered.Parts) > 1 || (mustBeAlone && hasOtherNumbers) {
		return "", errors.New("the answer holds more than one " + noun)
	}
	return answer, nil
}

func isDigit(c rune) bool { return '0' <= c && c <= '9' }

func countDigits(text string) int {
	count := 0
	for _, c := range text {
		if isDigit(c) {
			count++
		}
	}
	return count
}

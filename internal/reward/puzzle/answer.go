// Package puzzle checks the answers of generated tasks that are no single value: Countdown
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

// A reader tells package final where the answers of one puzzle are.
type reader struct {
	candidates func(text string) []string
}

func (r reader) has(text string) bool { return len(r.candidates(text)) > 0 }

func (r reader) Stated(line string) string {
	if !r.has(line) {
		return ""
	}
	return final.Claim(strings.TrimRight(line, ". "))
}

func (r reader) Rival(text string) string {
	claim := final.Claim(final.FirstSentence(text[:min(len(text), maxAnswerBytes)]))
	if !r.has(claim) || strings.IndexFunc(claim, unicode.IsLetter) == 0 {
		return ""
	}
	return claim
}

// Unmarked returns a text that has no words, or else its last sentence that has a candidate.
func (r reader) Unmarked(text string) (string, final.Source) {
	const source = "last sentence"
	text = text[max(0, len(text)-4*maxAnswerBytes):]
	if !strings.ContainsFunc(text, unicode.IsLetter) && r.has(text) {
		return strings.TrimSpace(text), source
	}
	for text != "" {
		sentence := final.LastSentence(text)
		if r.has(sentence) {
			return strings.TrimSpace(sentence), source
		}
		text = text[:max(0, len(text)-len(sentence)-1)]
	}
	return "", ""
}

// find returns the one candidate in a reply's marked answer, or with no marker its last candidate.
func find(reply final.Reply, thing string, candidates func(string) []string) (string, error) {
	offered, err := final.Find(reply, reader{candidates})
	if err != nil && !errors.Is(err, final.ErrNoAnswer) {
		return "", err
	}
	text := offered.String()
	if len(text) > maxAnswerBytes {
		return "", fmt.Errorf("the %s is longer than %d bytes", thing, maxAnswerBytes)
	}
	found := candidates(text)
	if len(found) == 0 {
		return "", fmt.Errorf("no %s found", thing)
	}
	answer := found[len(found)-1]
	mustBeAlone := offered.Source.IsMarker() || final.HasAlternatives(text)
	if len(offered.Parts) > 1 || mustBeAlone && digits(text) != digits(answer) {
		return "", errors.New("the answer holds more than one " + thing)
	}
	return answer, nil
}

func isDigit(c rune) bool { return '0' <= c && c <= '9' }

func digits(text string) int {
	count := 0
	for _, c := range text {
		if isDigit(c) {
			count++
		}
	}
	return count
}

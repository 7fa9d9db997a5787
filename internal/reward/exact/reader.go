package exact

import (
	"slices"
	"strings"
	"unicode"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// This file tells package final where an exact answer is in a reply.

// Stated returns the answer that a line starts with. A gold may have full stops of its own, as "St. Louis" does,
// so the first few sentences are tried together.
func (g Gold) Stated(line string) string {
	const mostStops = 8
	end := 0
	for stops := 0; end < len(line) && stops < mostStops; stops++ {
		end += len(final.FirstSentence(line[end:]))
		withStop := line[:min(len(line), end+1)]
		for _, candidate := range []string{line[:end], withStop, final.Claim(line[:end])} {
			if g.Accepts(candidate) && !isInitial(line[:end], line[end:]) {
				return candidate
			}
		}
		end++
	}
	return final.Claim(final.FirstSentence(line))
}

// isInitial reports whether a sentence only seems to end, at the initial of a name such as "John F. Kennedy".
func isInitial(before, after string) bool {
	word := before[strings.LastIndex(before, " ")+1:]
	endsInCapital := len(word) == 1 && len(before) > 1 && unicode.IsUpper(rune(word[0]))
	oneWordFollows := len(after) > len(". ") && len(strings.Fields(after)) == 2 // The full stop is a field too.
	return endsInCapital && oneWordFollows
}

// Rival returns the first words of text as a competing answer if they look like the gold:
// a name beside a name, or a number beside a number.
func (g Gold) Rival(text string) string {
	claim := final.Claim(final.FirstSentence(text[:min(len(text), final.MaxBytes)]))
	claim = descriptions.TrimLeft(strings.TrimRight(claim, ")"))
	words := strings.Fields(claim)
	switch {
	case !strings.ContainsFunc(claim, isAlphanumeric) || kindOf(claim) != kindOf(g.first):
		return ""
	case kindOf(claim) == plainWords && len(words) > len(strings.Fields(g.first)):
		return ""
	}
	// A name or a number ends at the first word in lower case.
	end := slices.IndexFunc(words, func(word string) bool { return kindOf(word) == plainWords })
	if end > 0 {
		return strings.Join(words[:end], " ")
	}
	return claim
}

var descriptions = final.NewVocabulary("the, a, an, city of, state of")

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// A kind is what a text looks like, judged by its first letter or digit.
type kind int

const (
	plainWords kind = iota
	name            // it starts with a capital
	number
)

// kindOf returns the kind of a text. A text without letters or digits counts as plainWords.
func kindOf(text string) kind {
	for _, r := range text {
		switch {
		case unicode.IsUpper(r):
			return name
		case unicode.IsDigit(r):
			return number
		case unicode.IsLetter(r):
			return plainWords
		}
	}
	return plainWords
}

// The sources of an answer that has no marker.
const (
	wholeReply   final.Source = "whole reply"
	lastSentence final.Source = "last sentence"
)

// Unmarked returns the whole text if the gold accepts it. Otherwise it returns the text's only bold part, or else the
// predicate of its last sentence (the "Lima" of "The capital is Lima."), or else the whole text.
func (g Gold) Unmarked(text string) (string, final.Source) {
	text = strings.TrimSpace(text)
	if g.Accepts(text) {
		return text, wholeReply
	}
	bold := final.BoldSpans(text)
	if len(bold) == 1 && isAsserted(text, bold[0]) {
		return text[bold[0].Start:bold[0].End], final.Bold
	}
	predicate := final.Predicate(text)
	if predicate != "" {
		return predicate, lastSentence
	}
	return text, wholeReply
}

var reservations = final.NewVocabulary(`not, never, isn't, wasn't, but, unlike, however, although, though, whereas,
	wrong, incorrect`)

// isAsserted reports whether a bold text is an answer: it is not a heading, its sentence does not negate it, and no
// conclusion or correction follows.
func isAsserted(text string, bold final.Span) bool {
	sentence := final.LastSentence(text[:bold.Start]) + " " + final.FirstSentence(text[bold.End:])
	return !reservations.In(sentence) && !final.Concludes(text[bold.End:]) && !strings.HasSuffix(text[:bold.End], ":")
}

package final

import (
	"strings"
	"unicode"
)

// This file reads Markdown's bold text, in which models often set an unmarked result.

// BoldSpans returns the places of the texts that Markdown's ** sets in bold, in order.
func BoldSpans(text string) []Span {
	var spans []Span
	for from := 0; ; {
		open := strings.Index(text[from:], "**")
		if open < 0 {
			return spans
		}
		start := from + open + len("**")
		length := strings.Index(text[start:], "**")
		if length < 0 {
			return spans
		}
		if strings.Contains(text[start:start+length], "\n") { // The first ** was a power, or a stray mark.
			from = start
			continue
		}
		spans = append(spans, Span{start, start + length})
		from = start + length + len("**")
	}
}

// A Standing says whether a value in bold is still the reply's result, given the text after it.
type Standing int

// The standings of a bold value.
const (
	Stands    Standing = iota // no later result competes with the value
	Contested                 // the reply goes on to another result
	Corrected                 // the reply retracts the value
)

// StandingOf returns the standing of a value in bold.
func StandingOf(text string, bold Span) Standing {
	after := text[bold.End:]
	restOfSentence := FirstSentence(after)
	if strings.ContainsAny(text[bold.End-1:bold.End], ".。") {
		restOfSentence = ""
	}
	after = after[len(restOfSentence):]
	// qualifierStart expects a value before the qualifier, so "0" stands in for the bold value.
	mainClause := restOfSentence[:qualifierStart("0"+restOfSentence)-1]
	if hasCalculation(mainClause) {
		return Contested
	}
	if admissions.In(after) || objections.In(after) && interjections.In(after) && !attributions.In(after) {
		return Corrected
	}
	inParagraph := true
	for after != "" {
		rest := strings.TrimLeft(after, ".。!?\r\n-#>*_ ")
		inParagraph = inParagraph && !strings.Contains(after[:len(after)-len(rest)], "\n\n")
		sentence := FirstSentence(rest)
		if sentence == "" && rest != "" { // It starts with the full stop of another script.
			sentence = rest[:stopLength(rest)]
		}
		after = rest[len(sentence):]
		switch {
		case corrections.Starts(sentence) && strings.ContainsFunc(rest, unicode.IsDigit):
			return Corrected
		case explanationOpeners.Starts(sentence) || isAside(sentence):
			return Stands
		case statesAnotherResult(sentence, inParagraph):
			return Contested
		}
	}
	return Stands
}

// statesAnotherResult reports whether a sentence after a bold value has a number that competes with it.
func statesAnotherResult(sentence string, inSameParagraph bool) bool {
	isTableRow := strings.HasPrefix(sentence, "|")
	if isTableRow || !strings.ContainsFunc(sentence, unicode.IsDigit) {
		return false
	}
	if inSameParagraph && !strings.Contains(sentence, " are ") {
		return true
	}
	return conclusions.Starts(sentence) || !hasWord(sentence) && strings.Contains(sentence, "=")
}

func hasCalculation(sentence string) bool {
	return strings.ContainsFunc(sentence, unicode.IsDigit) && (strings.Contains(sentence, "=") || Concludes(sentence))
}

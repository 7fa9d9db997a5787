package mathanswer

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// This file finds the answer of a reply that has no marker. In order of preference, the answer is the reply's last
// value in bold, its last formula, what its last sentence says, or its last number.

// The sources of an answer that has no marker.
const (
	wholeReply    final.Source = "whole reply"
	formulaSource final.Source = "last formula"
	numberSource  final.Source = "last number"
	lastWords     final.Source = "last sentence"
)

type span = final.Span

// Unmarked returns the value that a text ends with, and all that is listed or calculated with it.
func (r reader) Unmarked(text string) (string, final.Source) {
	whole := strings.TrimSpace(text)
	if !r.wantsNumber && isValue(whole) {
		return whole, wholeReply
	}
	text = text[max(0, len(text)-2*maxAnswerBytes):]
	value, source := r.lastValue(text)
	if source == "" {
		return r.inWords(text)
	}
	if source != final.Bold {
		value = r.beforeAdjunct(text, value)
	}
	value = r.withList(text, value)
	return text[value.Start:value.End], source
}

// lastValue returns the last value of a text, and how it was found. The source is empty if the text has no value.
func (r reader) lastValue(text string) (span, final.Source) {
	bold, found := r.lastBold(text)
	if found {
		return bold, final.Bold
	}
	formula, found := lastFormula(text, r.wantsNumber)
	if found {
		return formula, formulaSource
	}
	if !r.wantsNumber {
		claim, _ := r.inWords(text)
		if claim != "" {
			start := strings.LastIndex(text, claim)
			return span{Start: start, End: start + len(claim)}, lastWords
		}
	}
	number, found := lastNumber(text)
	if found {
		return number, numberSource
	}
	results := hanResult().FindAllStringSubmatchIndex(text, -1)
	if results != nil {
		last := results[len(results)-1]
		return span{Start: last[2], End: last[3]}, numberSource
	}
	return span{}, ""
}

// hanResult matches a Chinese numeral after a verb such as "is". Elsewhere, such characters may be parts of words.
var hanResult = lazy.Regexp(`(?:有|是|为|共|等于)(负?[零一二两三四五六七八九十百千万亿点]+)(?:[个种人名次条张件只本元岁天。]|$)`)

// inWords returns the "Alice" of "So the winner is Alice", or the whole last sentence, if that can be an answer.
func (r reader) inWords(text string) (string, final.Source) {
	const spaceAndStops = " \t\r\n.。!"
	predicate := final.Predicate(text)
	if isValue(predicate) || r.wantsWords && predicate != "" {
		return predicate, lastWords
	}
	sentence := strings.TrimSpace(final.LastSentence(strings.TrimRight(text, spaceAndStops)))
	isOnlySentence := sentence == strings.Trim(text, spaceAndStops)
	if isValue(sentence) || !r.wantsNumber && isOnlySentence && !strings.ContainsFunc(sentence, isNumeral) {
		return sentence, lastWords
	}
	return "", ""
}

// lastBold returns the last value in bold. If the text goes on to conclude another value, lastBold returns a span that
// covers both values, so that the answer matches no gold.
func (r reader) lastBold(text string) (span, bool) {
	const mostSpans = 32
	all := final.BoldSpans(text)
	for _, bold := range slices.Backward(all[max(0, len(all)-mostSpans):]) {
		value, found := r.valueInBold(text, bold)
		if !found {
			continue
		}
		if !strings.ContainsFunc(text[bold.End:], isNumeral) {
			return value, true
		}
		// After a label, as in "Red: **6**", the value is one entry of the working, and a later result replaces it.
		isEntry := strings.HasSuffix(strings.TrimRight(text[:bold.Start], " "), ":")
		standing := final.StandingOf(text, bold)
		switch {
		case standing == final.Stands:
			return value, true
		case standing == final.Contested && !isEntry:
			last, _ := lastNumber(text)
			if text[last.Start:last.End] == text[value.Start:value.End] {
				return value, true
			}
			return span{Start: value.Start, End: last.End}, true
		}
		break
	}
	return span{}, false
}

// valueInBold returns a bold value, or the value that a bold sentence states. It reports false for a heading.
func (r reader) valueInBold(text string, bold span) (span, bool) {
	written := text[bold.Start:bold.End]
	after := text[bold.End:]
	content := strings.TrimRight(written, ".。")
	if strings.HasSuffix(content, ":") || strings.HasPrefix(after, "**:") || strings.Contains(content, ". ") {
		return span{}, false
	}
	endsLine := strings.TrimSpace(final.FirstSentence(after)) == "**"
	if (content == written || endsLine) && (isValue(content) || r.wantsWords && !strings.Contains(content, " is ")) {
		return span{Start: bold.Start, End: bold.Start + len(content)}, true
	}
	predicate := final.Predicate(content)
	if !isValue(predicate) {
		return span{}, false
	}
	start := bold.Start + strings.LastIndex(content, predicate)
	return span{Start: start, End: start + len(predicate)}, true
}

// mathSpan matches text in math delimiters. It also matches \$, so that an escaped dollar sign opens nothing.
var mathSpan = lazy.Regexp(`(?s)\$\$(.+?)\$\$|\\\[(.+?)\\\]|\\\((.+?)\\\)|\\\$|\$([^$\n]+)\$`)

// lastFormula returns the last text in math delimiters that can be read, unless a number comes after it.
func lastFormula(text string, wantNumber bool) (span, bool) {
	if !strings.ContainsAny(text, `$\`) {
		return span{}, false
	}
	lastDigit := strings.LastIndexFunc(text, isNumeral)
	for _, at := range slices.Backward(mathSpan().FindAllStringIndex(text, -1)) {
		if at[1] <= lastDigit {
			break
		}
		formula := text[at[0]:at[1]]
		// "Twice $x$" after the result is no new answer.
		isResult := at[0] < lastDigit || !wantNumber && len(formula) > len(`\(x\)`)
		if !isResult || len(formula) > maxAnswerBytes {
			continue
		}
		if parseFormula(formula, commaGroupsDigits) != nil {
			return withScale(text, span{Start: at[0], End: at[1]}), true
		}
	}
	return span{}, false
}

var (
	// timeOrPlace matches the words before the 3 of "after 3 days" and "in the first 3 weeks", or an open bracket.
	timeOrPlace = lazy.Regexp(`(?i)(?:\b(?:after|during|over|across|within|in|per|every|for the|on day|in step)` +
		`(?: (?:the|all|just|only|those|these|first|next|last|day|step|week|year))* |\()\$?$`)
	// outcome matches "results in", whose "in" leads to the answer.
	outcome = lazy.Regexp(`(?i)\bresult(?:s|ed|ing)? in \$?$`)
)

// beforeAdjunct moves back from the last number, skipping numbers in adjuncts. For "She has 17 pears after 3 days" it
// returns 17. It also skips a number that occurs in the question, if an earlier number does not occur there.
func (r reader) beforeAdjunct(text string, last span) span {
	const mostAdjuncts = 4
	sentenceStart := last.Start - len(final.LastSentence(text[:last.Start]))
	value := last
	for range mostAdjuncts {
		before := text[sentenceStart:value.Start]
		earlier, source := r.lastValue(before)
		if source == "" || source == lastWords {
			break
		}
		between := before[earlier.End:]
		isProse := startsWithWord(strings.TrimLeft(between, ",(*$ ")) || strings.HasSuffix(between, " (")
		if strings.Contains(between, "=") || !isProse {
			break
		}
		earlier = span{Start: sentenceStart + earlier.Start, End: sentenceStart + earlier.End}
		isAdjunct := timeOrPlace().MatchString(between) && !outcome().MatchString(between)
		isGiven := r.isInQuestion(text[value.Start:value.End]) && !final.Concludes(between)
		if !isAdjunct && !isGiven {
			return value
		}
		if !r.isInQuestion(text[earlier.Start:earlier.End]) {
			last = earlier
		}
		value = earlier
	}
	return last
}

// isInQuestion reports whether every run of digits in number occurs in the question.
func (r reader) isInQuestion(number string) bool {
	wanted := numberRuns(number)
	return len(wanted) > 0 && containsAll(numberRuns(r.question), wanted)
}

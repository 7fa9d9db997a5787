package mathanswer

import (
	"regexp"
	"strings"
)

// found is an answer and the kind of place it came from. An unclosed marker has no text.
type found struct {
	text, source string
}

// The sources of an answer that has no marker.
const (
	wholeCompletion = "whole completion"
	formulaSource   = "last formula"
	numberSource    = "last number"
)

func (f found) isMarked() bool {
	return f.source != wholeCompletion && f.source != formulaSource && f.source != numberSource
}

// extract returns the last marked answer, or unless strict, the last formula or number. A gold that
// is no number may also be the whole completion.
func extract(completion string, gold reading, strict bool) found {
	wantNumber := gold.quantity != nil
	marked, ok := findMarked(completion, wantNumber)
	if marked.source == "box" && marked.text != "" && !wantNumber {
		if boxes := boxesInARow(completion); boxes != "" && gold.isList() {
			return found{boxes, "row of boxes"}
		}
	}
	if ok || strict {
		return marked
	}
	if !wantNumber && len(completion) <= maxAnswerBytes && (asText(normalise(completion)) == asText(gold.text) || isNotation(normalise(completion))) {
		return found{strings.TrimSpace(completion), wholeCompletion}
	}
	if formula := lastFormula(completion, wantNumber); formula != "" {
		return found{formula, formulaSource}
	}
	if number := lastNumber(completion); number != "" {
		return found{number, numberSource}
	}
	return found{}
}

// findMarked returns the answer at the last marker. Boxes and tags enclose their answer and are
// always believed. "####" and phrases also occur in ordinary prose, so they can be passed over.
func findMarked(text string, wantNumber bool) (found, bool) {
	lower := lowerASCII(text)
	enclosed, end, isEnclosed := lastEnclosed(text, lower)
	lastDigit := strings.LastIndexFunc(text, isNumeral)

	var wordsOnly found
	before := len(text)
	for range maxMarkers {
		m, ok := lastLineMarker(text, lower, end, before)
		if !ok {
			break
		}
		before = m.start
		sentence, stop := firstSentence(text, m.end)
		if sentence == "" {
			continue
		}
		numberFollows := lastDigit >= stop
		hasNoValue := !strings.ContainsFunc(sentence, isNumeral) && !strings.Contains(sentence, `\`)
		switch {
		case numberFollows && m.source == hashes && headingStart.MatchString(text[m.end:]):
		case numberFollows && wantNumber && (hasNoValue || m.opensReply && proseStart.MatchString(sentence)):
			// The marker only introduces the working, as in "Answer: First add the tens. ..."
		case hasNoValue && (wantNumber || isEnclosed):
			// "I hope the answer is clear" takes back no marked answer, but does rule out a guess.
			if wordsOnly.text == "" {
				wordsOnly = found{sentence, m.source}
			}
		default:
			return found{withoutProse(sentence), m.source}, true
		}
	}
	if isEnclosed {
		return enclosed, true
	}
	return wordsOnly, wordsOnly.text != ""
}

// lastEnclosed returns the last box or answer tag that is not empty, and the offset of its end.
// An empty one is the model repeating its instructions.
func lastEnclosed(text, lower string) (answer found, end int, ok bool) {
	const openTag, closeTag = "<answer>", "</answer>"
	before := len(text)
	for range maxMarkers {
		tag := strings.LastIndex(lower[:before], openTag)
		box := max(strings.LastIndex(text[:before], `\boxed`), strings.LastIndex(text[:before], `\fbox`))
		if before = max(tag, box); before < 0 {
			break
		}
		var closed bool
		if box > tag {
			answer.source = "box"
			answer.text, end, closed = commandArgument(text, box)
		} else {
			answer.source = "answer tag"
			start := tag + len(openTag)
			length := strings.Index(lower[start:], closeTag)
			if closed = length >= 0; closed {
				answer.text = withoutProse(strings.TrimSpace(text[start : start+length]))
				end = start + length + len(closeTag)
			}
		}
		if !closed {
			return found{source: answer.source}, len(text), true
		}
		if answer.text = strings.TrimSpace(answer.text); answer.text != "" {
			return answer, end, true
		}
	}
	return found{}, 0, false
}

// commandArgument reads the argument of the LaTeX command at start: a braced group, or one word.
func commandArgument(text string, start int) (argument string, end int, closed bool) {
	rest := strings.TrimLeft(strings.TrimLeftFunc(text[start+1:], isLetter), " ")
	open := len(text) - len(rest)
	if !strings.HasPrefix(rest, "{") {
		length := strings.IndexAny(rest, " \t\r\n$")
		if length < 0 {
			length = len(rest)
		}
		return rest[:length], open + length, true
	}
	depth := 0
	for i := open; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++ // \{ and \} are characters, not grouping
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return text[open+1 : i], i + 1, true
			}
		}
	}
	return "", 0, false
}

const (
	hashes = "#### line"
	phrase = "answer phrase"
)

// A lineMarker is "####" or an answer phrase. Its answer is the sentence that follows.
type lineMarker struct {
	start, end int
	source     string
	opensReply bool // "Answer:" and "A:" may head a whole reply; "the answer is" may not
}

var (
	phraseTail   = regexp.MustCompile(`^[*_}]{0,2}(?: ?[:=]|：| is\b[*_]{0,2} ?:?)`)
	headingStart = regexp.MustCompile(`^ *[*_]{0,2}(?:\d{1,2}[.)] +[*_]{0,2})?\pL{2}`)
	checking     = regexp.MustCompile(`\b(?:check|verify|confirm|test)(?:ing)? (?:our|the|this|my|that) $`) // "We check our answer: ..."
	proseStart   = regexp.MustCompile(`^[\pL']+,? `)
)

// lastLineMarker returns the last marker that starts in text[from:before].
func lastLineMarker(text, lower string, from, before int) (lineMarker, bool) {
	for i := before - 1; i >= from; i-- {
		switch rest := lower[i:]; {
		case rest[0] != '#' && rest[0] != 'a':
		case strings.HasPrefix(rest, "####"):
			end := i + len("####")
			for i > from && text[i-1] == '#' {
				i--
			}
			return lineMarker{start: i, end: end, source: hashes}, true
		case strings.HasPrefix(text[i:], "A:") && startsLine(text, i):
			return lineMarker{start: i, end: i + len("A:"), source: phrase, opensReply: true}, true
		case strings.HasPrefix(rest, "answer"):
			if tail := phraseTail.FindString(rest[len("answer"):]); tail != "" && !checking.MatchString(lower[max(0, i-24):i]) {
				opens := !strings.Contains(tail, "is") && !strings.HasSuffix(lower[:i], "final ")
				return lineMarker{start: i, end: i + len("answer") + len(tail), source: phrase, opensReply: opens}, true
			}
		}
	}
	return lineMarker{}, false
}

func startsLine(text string, i int) bool {
	before := strings.TrimRight(text[:i], " \t*")
	return before == "" || strings.HasSuffix(before, "\n")
}

var (
	sentenceEnd = regexp.MustCompile(`[\r\n。]|[.!][*_"]{0,2}(?:\s|$)|</|<\|`)
	displayMath = regexp.MustCompile(`(?s)^(?:\$\$.*?\$\$|\\\[.*?\\\])`)
	explanation = regexp.MustCompile(`[,;]? +\(?(?:because|since|which)\b|, (?:as|so|the) | \([^()]*\pL{3}[^()]*\)$`)
	copula      = regexp.MustCompile(`^.*\b(?:is|are|was|were|equals|equal to|be):? +`)
	plainWords  = regexp.MustCompile(`^(?:(?:[\pL']{2,}|[IA])[,:]? +)+`)
)

// firstSentence returns the sentence that starts at or after from, and the offset of its end.
func firstSentence(text string, from int) (string, int) {
	rest := strings.TrimLeft(text[from:], " \t\r\n*_")
	start := len(text) - len(rest)
	// One byte over the limit is enough for Check to refuse it.
	rest = rest[:min(len(rest), maxAnswerBytes+1)]
	if block := displayMath.FindString(rest); block != "" {
		return block, start + len(block)
	}
	if end := sentenceEnd.FindStringIndex(rest); end != nil {
		rest = rest[:end[0]]
	}
	if len(rest) > maxAnswerBytes {
		return rest, start + len(rest)
	}
	return strings.TrimRight(rest, " \t*_"), start + len(rest)
}

// withoutProse cuts "The sum of 12 and 30 is 42, since ..." down to "42". A sentence that hedges
// or negates is left whole, so that it matches no number.
func withoutProse(sentence string) string {
	if len(sentence) > maxAnswerBytes || !strings.ContainsFunc(sentence, isNumeral) {
		return sentence
	}
	if hedge.MatchString(sentence) {
		return sentence
	}
	if at := explanation.FindStringIndex(sentence); at != nil && strings.ContainsFunc(sentence[:at[0]], isNumeral) {
		sentence = sentence[:at[0]]
	}
	if rest := sentence[len(copula.FindString(sentence)):]; strings.ContainsFunc(rest, isNumeral) {
		sentence = rest
	}
	if words := plainWords.FindString(sentence); !changesValue(words) {
		sentence = sentence[len(words):]
	}
	return sentence
}

// lowerASCII lowers the case of text without moving any byte.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return string(lower)
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }

// isNumeral also accepts full-width digits and characters such as ½.
func isNumeral(r rune) bool {
	return isDigit(r) || '０' <= r && r <= '９' || isVulgarFraction(r)
}

func isVulgarFraction(r rune) bool { return '¼' <= r && r <= '¾' || '⅐' <= r && r <= '⅞' }

package mathanswer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file finds the last number of a reply, along with everything that changes its value.

const minusSigns = "-−–﹣－"

// These patterns match text that belongs to a number although a space separates the two. wordsAfter follows the
// number, and the other patterns precede it.
var (
	// "50 - " before 8, and "50 -" with the sign of -8
	operandBefore = lazy.Regexp(`(?:[^\s=]*[\d)}] *` + operator + ` +)+\$?$|[^\s=]*[\d)] +[` + minusSigns + `+]$`)
	// "negative ", "half of ", "step "
	wordsBefore = lazy.Regexp(`(?i)(?:(?:\b(?:negative|minus|moins|menos|meno|` +
		`twice|half of|root of|log of|reciprocal of|multiples? of|powers? of|the power|divisible by|` +
		`problem|question|exercise|step)|минус) +|` +
		`(?:[负負]|マイナス|마이너스|根号|\p{Han}分之) *)\$?$`)
	// "= - ", with the sign as a group
	spacedSign = lazy.Regexp(`(?:=|\bis) *([` + minusSigns + `] +)$`)
	// "\sqrt "
	spacedCommand = lazy.Regexp(`(?:\\(?:[dtc]?frac|sqrt|pm|mp|log|ln|sin|cos|tan)|[√±^]) +$`)
	// "\frac{x + "
	bracedCommand = lazy.Regexp(`(?:\\(?:[dtc]?frac|sqrt|binom)|\^) ?\{[^=$\n]*$`)
	// " pi", " or more", " and a half"
	wordsAfter = lazy.Regexp(`^(?: ?(?:pi\b|\\pi\b|π)|` +
		` or (?:more|less|fewer|so|above|below|higher|lower|greater)\b|` +
		` and a (?:half|third|quarter)\b)`)
)

// attachedLabel matches the "Total:" of "Total:42", which does not belong to the number.
var attachedLabel = lazy.Regexp(`^.*\pL{2}[:.,]`)

// contextBytes is how far before and after a number the text that belongs to it is looked for.
const contextBytes = 64

// lastNumber returns the last number of text, with whatever is attached to it: "x^2", "\sqrt{5}" and
// "50 - 8" come back whole, never as 2, 5 or 8.
func lastNumber(text string) (span, bool) {
	last := strings.LastIndexFunc(text, isNumeral)
	if last < 0 {
		return span{}, false
	}
	number := wordAround(text, last)
	if number.End-number.Start > maxAnswerBytes {
		return number, true
	}
	number.Start += len(attachedLabel().FindString(text[number.Start:last]))
	number = withCommand(text, number)
	number = withoutPunctuation(text, number)
	number.Start = startOfValue(text, number.Start)
	return withScale(text, number), true
}

// wordAround returns the word that covers a position.
func wordAround(text string, at int) span {
	word := span{End: len(text)}
	before := strings.LastIndexFunc(text[:at], endsWord)
	if before >= 0 {
		_, size := utf8.DecodeRuneInString(text[before:])
		word.Start = before + size
	}
	after := strings.IndexFunc(text[at:], endsWord)
	if after >= 0 {
		word.End = at + after
	}
	return word
}

// endsWord reports whether r cannot be part of a number or of a formula around one.
func endsWord(r rune) bool {
	switch {
	case r == '\u2009' || r == '\u202f' || r == '\u00a0': // These spaces separate thousands.
		return false
	case r < utf8.RuneSelf:
		return r <= ' ' || strings.ContainsRune("=<>\"`", r)
	}
	return unicode.IsSpace(r) || unicode.Is(unicode.Lo, r) || strings.ContainsRune("。।，、：；！？＝≈—“”→（）", r)
}

// withCommand widens a word to the LaTeX command that it is an argument of, as in "\sqrt 5" and "\frac{x + 1}{ 5 }".
func withCommand(text string, word span) span {
	isOpen := func(text string) bool { return strings.Count(text, "{") > strings.Count(text, "}") }
	before := text[max(0, word.Start-contextBytes):word.Start]
	if !strings.ContainsAny(before, `\√±^`) {
		return word
	}
	command := spacedCommand().FindString(before)
	if command == "" {
		command = bracedCommand().FindString(before)
		if !isOpen(command) && text[word.Start] != '{' {
			return word
		}
	}
	word.Start -= len(command)
	if isOpen(text[word.Start:word.End]) {
		word.End += strings.Index(text[word.End:min(len(text), word.End+contextBytes)], "}") + 1
	}
	return word
}

// withoutPunctuation narrows a word to leave out the punctuation and markup of the sentence around it.
func withoutPunctuation(text string, word span) span {
	rest := strings.TrimLeft(text[word.Start:word.End], "*_'")
	for _, open := range []string{`\(`, `\[`, "(", "["} {
		rest = strings.TrimPrefix(rest, open)
	}
	rest = strings.TrimLeft(rest, "$")
	word.Start = word.End - len(rest)
	word.End = word.Start + len(strings.TrimRight(rest, `.,;:!?*_'$)]\`))
	return word
}

// startOfValue moves start back over the sign, the words or the calculation that the number belongs to.
func startOfValue(text string, start int) int {
	from := max(0, start-contextBytes)
	before := text[from:start]
	first, size := utf8.DecodeRuneInString(text[start:])
	if size > 0 && strings.ContainsRune(minusSigns+"+", first) {
		operand := operandBefore().FindString(text[from : start+size]) // "50 -8" is a subtraction.
		if operand != "" {
			return start + size - len(operand)
		}
	}
	operand := operandBefore().FindString(before)
	if operand != "" {
		return start - len(operand)
	}
	sign := spacedSign().FindStringSubmatch(before)
	if sign != nil {
		return start - len(sign[1])
	}
	return start - len(wordsBefore().FindString(before))
}

// withScale widens a value to the words after it that change it, such as "million".
func withScale(text string, value span) span {
	after := text[value.End:min(len(text), value.End+contextBytes)]
	value.End += max(scaleWordAt(after), len(wordsAfter().FindString(after)))
	return value
}

// operator matches a sign or a word of arithmetic.
const operator = `(?:[+*/×÷·^−–-]|\\times|\\cdot|\\div| x| plus| minus| times| divided by| over)`

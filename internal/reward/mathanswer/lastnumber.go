package mathanswer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

const minusSigns = "-−–﹣－"

// What belongs to a number, though a space or a word's end comes between. All but the last stand before it.
var (
	operandBefore = lazy.Regexp(`(?:[^\s=]*[\d)}] *(?:[+*/×÷·^` + `−–-]|\\times|\\cdot|\\div| x| plus| minus| times| divided by| over) +)+\$?$|[^\s=]*[\d)] +[` + minusSigns + `+]$`)
	wordsBefore   = lazy.Regexp(`(?i)(?:(?:\b(?:negative|minus|moins|menos|meno|twice|half of|root of|log of|reciprocal of|` +
		`multiples? of|powers? of|the power|divisible by|problem|question|exercise|step)|минус) +|` +
		`(?:[负負]|マイナス|마이너스|根号|\p{Han}分之) *)\$?$`)
	spacedSign    = lazy.Regexp(`(?:=|\bis) *([` + minusSigns + `] +)$`)
	spacedCommand = lazy.Regexp(`(?:\\(?:[dtc]?frac|sqrt|pm|mp|log|ln|sin|cos|tan)|[√±^]) +$`)
	bracedCommand = lazy.Regexp(`(?:\\(?:[dtc]?frac|sqrt|binom)|\^) ?\{[^=$\n]*$`)
	label         = lazy.Regexp(`^.*\pL{2}[:.,]`)
	wordsAfter    = lazy.Regexp(`^(?: ?(?:pi\b|\\pi\b|π)| or (?:more|less|fewer|so|above|below|higher|lower|greater)\b| and a (?:half|third|quarter)\b)`)
)

// reach is the bytes that the spaced parts of a number may take.
const reach = 64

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
	number.Start += len(label().FindString(text[number.Start:last]))
	number = withCommand(text, number)
	number = withoutPunctuation(text, number)
	number.Start = startOfValue(text, number.Start)
	return withScale(text, number), true
}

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
	case r == '\u2009' || r == '\u202f' || r == '\u00a0': // these spaces separate thousands
		return false
	case r < utf8.RuneSelf:
		return r <= ' ' || strings.ContainsRune("=<>\"`", r)
	}
	return unicode.IsSpace(r) || unicode.Is(unicode.Lo, r) || strings.ContainsRune("。।，、：；！？＝≈—“”→（）", r)
}

// withCommand widens a word to the LaTeX command that it is an argument of, as in "\sqrt 5" and "\frac{x + 1}{ 5 }".
func withCommand(text string, word span) span {
	isOpen := func(text string) bool { return strings.Count(text, "{") > strings.Count(text, "}") }
	before := text[max(0, word.Start-reach):word.Start]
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
		word.End += strings.Index(text[word.End:min(len(text), word.End+reach)], "}") + 1
	}
	return word
}

// withoutPunctuation takes off what belongs to the sentence around a word.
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
	from := max(0, start-reach)
	before := text[from:start]
	if start < len(text) && strings.ContainsRune(minusSigns+"+", []rune(text[start:min(len(text), start+4)])[0]) {
		_, size := utf8.DecodeRuneInString(text[start:])
		operand := operandBefore().FindString(text[from : start+size]) // "50 -8" subtracts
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
	after := text[value.End:min(len(text), value.End+reach)]
	value.End += max(scaleWordAt(after), len(wordsAfter().FindString(after)))
	return value
}

package mathanswer

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const minusSigns = "-−–﹣－"

// The parts of a number that a space can separate from the word with its last digit.
var (
	wholePart     = regexp.MustCompile(`(?:^|[\s=$(])([` + minusSigns + `]?\d+ )$`)
	fractionWord  = regexp.MustCompile(`^(?:\d+/\d+|\\[dtc]?frac.*|[¼-¾⅐-⅞])$`)
	mantissa      = regexp.MustCompile(`[` + minusSigns + `]?[\d.]+ ?(?:\\times|\\cdot|[×x*·]) ?$`)
	spacedSign    = regexp.MustCompile(`(?:=|\bis) *([` + minusSigns + `] +|(?:negative|minus) +)$`)
	spacedCommand = regexp.MustCompile(`(?:\\(?:[dtc]?frac|sqrt|pm|mp|log|ln|sin|cos|tan)|[√±^]) +$`)
	bracedCommand = regexp.MustCompile(`(?:\\(?:[dtc]?frac|sqrt|binom)|\^) ?\{[^=$\n]*$`)
	valueWord     = regexp.MustCompile(`^ (?:%|(?:hundred|thousand|million|billion|trillion|percent|squared|cubed|factorial|pi)\b|\\pi\b|π)`)
	label         = regexp.MustCompile(`^.*\pL{2}[:.,]`)
	endsInOperand = regexp.MustCompile(`[\d)] *$`)
)

// lastNumber returns the last number of text, with whatever is attached to it: "x^2" and
// "\sqrt{5}" come back whole, never as 2 or 5.
func lastNumber(text string) string {
	last := strings.LastIndexFunc(text, isNumeral)
	if last < 0 {
		return ""
	}
	start := 0
	if i := strings.LastIndexFunc(text[:last], endsWord); i >= 0 {
		_, size := utf8.DecodeRuneInString(text[i:])
		start = i + size
	}
	end := len(text)
	if i := strings.IndexFunc(text[last:], endsWord); i >= 0 {
		end = last + i
	}
	if end-start > maxAnswerBytes {
		return text[start:end]
	}
	start += len(label.FindString(text[start:last]))
	word := text[start:end]

	const reach = 64 // bytes that the spaced parts of a number may take
	before := text[max(0, start-reach):start]
	if command := enclosingCommand(before, word); command != "" {
		word = command + word
		if strings.Count(word, "{") > strings.Count(word, "}") {
			after := text[end:min(len(text), end+reach)]
			word += after[:strings.Index(after, "}")+1]
		}
	} else if strings.HasPrefix(word, "10^") {
		word = mantissa.FindString(before) + word
	}
	word = trimPunctuation(word)
	if m := wholePart.FindStringSubmatch(before); m != nil && fractionWord.MatchString(word) {
		word = m[1] + word
	} else if m := spacedSign.FindStringSubmatch(before); m != nil {
		word = m[1] + word
	} else if endsInOperand.MatchString(before) {
		word = strings.TrimLeft(word, minusSigns) // "50 -8" subtracts
	}
	if strings.HasSuffix(word, text[last:end]) {
		word += valueWord.FindString(text[end:])
	}
	return word
}

// endsWord reports whether r cannot be part of a number or of a formula around one.
func endsWord(r rune) bool {
	switch {
	case r == '\u2009' || r == '\u202f': // thin spaces separate thousands
		return false
	case r < utf8.RuneSelf:
		return r <= ' ' || strings.ContainsRune("=<>\"`", r)
	}
	return unicode.IsSpace(r) || unicode.Is(unicode.Lo, r) || strings.ContainsRune("。，：；！？＝≈—“”→", r)
}

// enclosingCommand returns the end of before from the LaTeX command that word is an argument of,
// as in "\sqrt 5" and "\frac{x + 1}{ 5 }", or nothing if there is none.
func enclosingCommand(before, word string) string {
	if command := spacedCommand.FindString(before); command != "" {
		return command
	}
	command := bracedCommand.FindString(before)
	if strings.Count(command, "{") > strings.Count(command, "}") || strings.HasPrefix(word, "{") {
		return command
	}
	return ""
}

// trimPunctuation takes off what belongs to the sentence around a word.
func trimPunctuation(word string) string {
	word = strings.TrimLeft(word, "*_'")
	for _, open := range []string{`\(`, `\[`, "(", "["} {
		word = strings.TrimPrefix(word, open)
	}
	word = strings.TrimRight(word, `.,;:!?*_'$)]\`)
	return strings.TrimLeft(word, "$")
}

package final

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Vocabulary is a set of words and expressions, which are matched whole and in any case.
type Vocabulary []string

// NewVocabulary reads expressions in lower case, separated by commas.
func NewVocabulary(list string) Vocabulary {
	var v Vocabulary
	for expression := range strings.SplitSeq(list, ",") {
		expression = strings.TrimSpace(expression)
		v = append(v, expression)
		if strings.Contains(expression, "'") {
			v = append(v, strings.ReplaceAll(expression, "'", "’"))
		}
	}
	// The longest goes first, so that "equal to" is not taken for "equal".
	slices.SortStableFunc(v, func(a, b string) int { return len(b) - len(a) })
	return v
}

// CutPrefix returns text without the expression that it starts with, after any white space.
func (v Vocabulary) CutPrefix(text string) (rest string, found bool) {
	trimmed := strings.TrimLeftFunc(text, unicode.IsSpace)
	for _, expression := range v {
		size := len(expression)
		if size > len(trimmed) || !mayBeEqual(trimmed[0], expression[0]) {
			continue
		}
		if strings.EqualFold(trimmed[:size], expression) && isBoundary(trimmed, size) {
			return trimmed[size:], true
		}
	}
	return text, false
}

// CutSuffix returns text without the expression that it ends with, before any white space.
func (v Vocabulary) CutSuffix(text string) (rest string, found bool) {
	trimmed := strings.TrimRightFunc(text, unicode.IsSpace)
	for _, expression := range v {
		start := len(trimmed) - len(expression)
		if start < 0 || !mayBeEqual(trimmed[start], expression[0]) {
			continue
		}
		if strings.EqualFold(trimmed[start:], expression) && isBoundary(trimmed, start) {
			return trimmed[:start], true
		}
	}
	return text, false
}

// mayBeEqual reports whether two texts that start with these bytes can be equal in any case.
func mayBeEqual(a, b byte) bool {
	return a|caseBit == b|caseBit || a >= utf8.RuneSelf && b >= utf8.RuneSelf
}

// Starts reports whether text starts with one of the expressions.
func (v Vocabulary) Starts(text string) bool {
	_, found := v.CutPrefix(text)
	return found
}

// Ends reports whether text ends with one of the expressions.
func (v Vocabulary) Ends(text string) bool {
	_, found := v.CutSuffix(text)
	return found
}

// TrimLeft takes all expressions off the start of text, with the commas and spaces after them.
func (v Vocabulary) TrimLeft(text string) string {
	for found := true; found; {
		text, found = v.CutPrefix(text)
		if found {
			text = strings.TrimLeft(text, ",，:： ")
		}
	}
	return strings.TrimLeft(text, " ")
}

// TrimRight takes all expressions off the end of text.
func (v Vocabulary) TrimRight(text string) string {
	for found := true; found; {
		text, found = v.CutSuffix(text)
	}
	return strings.TrimRight(text, " ")
}

// A Span is the bytes of a text from Start up to End.
type Span struct{ Start, End int }

// FindAll returns the places of the expressions in text, in order. They may overlap.
func (v Vocabulary) FindAll(text string) []Span {
	lower := lowerCase(text)
	var has [256]bool // which bytes occur in text, to skip the expressions that cannot occur
	for at := range len(lower) {
		has[lower[at]] = true
	}
	var spans []Span
	for _, expression := range v {
		if !has[expression[0]] || !has[expression[len(expression)-1]] {
			continue
		}
		for from := 0; from+len(expression) <= len(lower); {
			at := strings.Index(lower[from:], expression)
			if at < 0 {
				break
			}
			start := from + at
			from = start + len(expression)
			if isBoundary(lower, start) && isBoundary(lower, from) {
				spans = append(spans, Span{start, from})
			}
		}
	}
	slices.SortStableFunc(spans, func(a, b Span) int { return a.Start - b.Start })
	return spans
}

// In reports whether text has one of the expressions.
func (v Vocabulary) In(text string) bool { return len(v.FindAll(text)) > 0 }

// isBoundary reports whether a word may begin or end at a place in text.
func isBoundary(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return !isSpacedLetter(before) || !isSpacedLetter(after)
}

// isSpacedLetter reports whether r is a letter of a script that sets words apart.
// Korean is left out, because it joins particles to its words.
func isSpacedLetter(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r|caseBit && r|caseBit <= 'z'
	}
	return (unicode.IsLetter(r) || unicode.IsMark(r)) &&
		!unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// lowerCase returns text in lower case with every byte at its old position, so that spans apply to both.
// It leaves alone the few letters whose lower case has another length.
func lowerCase(text string) string {
	lower := []byte(text)
	for at := 0; at < len(lower); at++ {
		c := lower[at]
		if 'A' <= c && c <= 'Z' {
			lower[at] = c + 'a' - 'A'
		} else if c >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(lower[at:])
			if small := unicode.ToLower(r); utf8.RuneLen(small) == size {
				utf8.EncodeRune(lower[at:], small)
			}
			at += size - 1
		}
	}
	return string(lower)
}

// caseBit is the bit in which an ASCII capital differs from its small letter.
const caseBit = 0x20

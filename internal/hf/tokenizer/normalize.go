package tokenizer

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A normalizer is one step that changes the text before it is split into words.
type normalizer func(string) string

func newNormalizer(s *stepSpec) (normalizer, error) {
	switch s.Type {
	case "NFC":
		return nfc, nil
	case "Prepend":
		return func(text string) string {
			if text == "" {
				return ""
			}
			return s.Prepend + text
		}, nil
	case "Replace":
		return newReplace(s)
	}
	return nil, unsupported("normalizer", s.Type)
}

func newReplace(s *stepSpec) (func(string) string, error) {
	if s.Pattern.String == "" {
		return nil, unsupported("Replace by the regular expression", s.Pattern.Regex)
	}
	return func(text string) string { return strings.ReplaceAll(text, s.Pattern.String, s.Content) }, nil
}

// nfc returns text in plain NFC. Package norm writes the stream-safe form, which inserts a joiner into a run of
// over 30 combining marks. Such text is composed here instead, by the algorithm of the Unicode standard.
func nfc(text string) string {
	quick := norm.NFC.String(text)
	if !strings.Contains(quick, norm.GraphemeJoiner) {
		return quick
	}
	var out []rune
	starter := -1 // the index in out of the last character that is not a combining mark
	for _, r := range decompose(text) {
		last := len(out) - 1
		// A mark can combine with the starter unless another of the same or a higher class lies between them.
		if starter >= 0 && (starter == last || combiningClass(out[last]) < combiningClass(r)) {
			joined := []rune(norm.NFC.String(string([]rune{out[starter], r})))
			if len(joined) == 1 {
				out[starter] = joined[0]
				continue
			}
		}
		if combiningClass(r) == 0 {
			starter = len(out)
		}
		out = append(out, r)
	}
	return string(out)
}

// decompose returns NFD, with no limit on the length of a run of marks.
func decompose(text string) []rune {
	var runes []rune
	for _, r := range text {
		runes = append(runes, []rune(norm.NFD.String(string(r)))...)
	}
	for start := 0; start < len(runes); start++ {
		end := start
		for end < len(runes) && combiningClass(runes[end]) != 0 {
			end++
		}
		slices.SortStableFunc(runes[start:end], func(a, b rune) int {
			return cmp.Compare(combiningClass(a), combiningClass(b))
		})
		start = end
	}
	return runes
}

func combiningClass(r rune) uint8 { return norm.NFD.PropertiesString(string(r)).CCC() }

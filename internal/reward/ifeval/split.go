package ifeval

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

func inWord(r rune) bool {
	return r == '_' || unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
}

// words returns the runs of letters and digits, so "don't" is two.
func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !inWord(r) })
}

// hasWord reports whether word occurs in text other than inside a longer word.
func hasWord(text, word string) bool {
	for from := 0; ; from++ {
		at := strings.Index(text[from:], word)
		if at < 0 {
			return false
		}
		from += at
		before, _ := utf8.DecodeLastRuneInString(text[:from])
		after, _ := utf8.DecodeRuneInString(text[from+len(word):])
		if !inWord(before) && !inWord(after) {
			return true
		}
	}
}

func isUpper(text string) bool {
	return strings.ContainsFunc(text, unicode.IsUpper) && !strings.ContainsFunc(text, unicode.IsLower)
}

func isLower(text string) bool {
	return strings.ContainsFunc(text, unicode.IsLower) && !strings.ContainsFunc(text, unicode.IsUpper)
}

// countCapitalWords takes WELL-KNOWN, U.S. and AND/OR as one word each, and finds the I in I'm.
func countCapitalWords(text string) int {
	count := 0
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !inWord(r) && !strings.ContainsRune("-./", r) }) {
		if isUpper(word) {
			count++
		}
	}
	return count
}

var (
	// The word before a stop, the stop, and what closes on it.
	sentenceStop  = regexp.MustCompile(`([\pL\pN.]*?)([.?!]+)["'”’)\]}*_]*(?:\s+|$)`)
	dottedLetters = regexp.MustCompile(`^\pL(?:\.\pL)+$`)

	titles        = strings.Fields("mr mrs ms dr prof st mt gen col lt sen rep rev vs e.g i.e cf")
	abbreviations = strings.Fields("jr sr inc co corp ltd bros ph.d ave ft jan feb aug sept sep oct nov dec approx")
	starters      = strings.Fields("The He She It They We But However In This There These If When While Although")
)

// countSentences follows the rules of Punkt, the splitter of the reference, without its trained
// tables. As there, a line break ends no sentence, and the "1." of a list is one.
func countSentences(text string) int {
	count, start := 0, 0
	for _, match := range sentenceStop.FindAllStringSubmatchIndex(text, -1) {
		word, stop, rest := text[match[2]:match[3]], text[match[4]:match[5]], text[match[1]:]
		if endsSentence(word, stop, rest) && strings.ContainsFunc(text[start:match[1]], inWord) {
			count, start = count+1, match[1]
		}
	}
	if strings.ContainsFunc(text[start:], inWord) {
		count++
	}
	return count
}

func endsSentence(word, stop, rest string) bool {
	next, _ := utf8.DecodeRuneInString(rest)
	lower := strings.ToLower(word)
	switch {
	case strings.ContainsAny(stop, "?!"):
		return true
	case slices.Contains(titles, lower):
		return false
	case len(stop) > 1, slices.Contains(abbreviations, lower), dottedLetters.MatchString(word),
		len(word) == 1 && word != "I" && unicode.IsLetter(rune(word[0])) && unicode.IsLetter(next):
		return slices.ContainsFunc(starters, func(starter string) bool { return strings.HasPrefix(rest, starter+" ") })
	case word != "" && strings.Trim(word, "0123456789.") == "":
		return !unicode.IsLower(next)
	}
	return true
}

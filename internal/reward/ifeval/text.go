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

// words returns the runs of letters and digits, so "don't" is two words.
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

// countCapitalWords counts the words in capitals. WELL-KNOWN, U.S. and AND/OR count as one word each, as is the I in
// I'm.
func countCapitalWords(text string) int {
	separates := func(r rune) bool { return !inWord(r) && !strings.ContainsRune("-./", r) }
	count := 0
	for word := range strings.FieldsFuncSeq(text, separates) {
		if isUpper(word) {
			count++
		}
	}
	return count
}

var (
	// sentenceStop captures a word and the punctuation after it, and also takes any closing quotes and spaces.
	sentenceStop  = regexp.MustCompile(`([\pL\pN.]*?)([.?!]+)["'”’)\]}*_]*(?:\s+|$)`)
	dottedLetters = regexp.MustCompile(`^\pL(?:\.\pL)+$`)

	// titleAbbreviations never end a sentence. The other abbreviations do if one of sentenceStarters follows.
	titleAbbreviations = strings.Fields("mr mrs ms dr prof st mt gen col lt sen rep rev vs e.g i.e cf")
	abbreviations      = strings.Fields("jr sr inc co corp ltd bros ph.d ave ft jan feb aug sept sep oct nov dec approx")
	sentenceStarters   = strings.Fields("The He She It They We But However In This There These If When While Although")
)

// countSentences follows the rules of Punkt, the sentence splitter of the reference checker, without its
// trained tables. As in Punkt, a line break ends no sentence, and the "1." of a list counts as a sentence.
func countSentences(text string) int {
	count, start := 0, 0
	for _, match := range sentenceStop.FindAllStringSubmatchIndex(text, -1) {
		end := match[1]
		word := text[match[2]:match[3]]
		stop := text[match[4]:match[5]]
		if endsSentence(word, stop, text[end:]) && strings.ContainsFunc(text[start:end], inWord) {
			count++
			start = end
		}
	}
	if strings.ContainsFunc(text[start:], inWord) {
		count++
	}
	return count
}

// endsSentence reports whether the punctuation stop ends a sentence, between a word and the rest of the text.
func endsSentence(word, stop, rest string) bool {
	next, _ := utf8.DecodeRuneInString(rest)
	lower := strings.ToLower(word)
	isEllipsis := len(stop) > 1
	isInitial := len(word) == 1 && word != "I" && unicode.IsLetter(rune(word[0])) && unicode.IsLetter(next)
	isNumber := word != "" && strings.Trim(word, "0123456789.") == ""
	switch {
	case strings.ContainsAny(stop, "?!"):
		return true
	case slices.Contains(titleAbbreviations, lower):
		return false
	case isEllipsis, isInitial, slices.Contains(abbreviations, lower), dottedLetters.MatchString(word):
		startsRest := func(starter string) bool { return strings.HasPrefix(rest, starter+" ") }
		return slices.ContainsFunc(sentenceStarters, startsRest)
	case isNumber:
		return !unicode.IsLower(next)
	}
	return true
}

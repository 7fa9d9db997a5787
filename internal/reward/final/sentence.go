package final

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file splits text into sentences, and splits a sentence into its claim and its explanation.

// fullStops end a sentence with no space after them.
const fullStops = "。।！？؟"

// stopLength returns the length of the mark that ends a sentence at the start of text, or 0.
func stopLength(text string) int {
	c := text[0]
	switch {
	case c == '\n' || c == '\r':
		return 1
	case c == '.' || c == '!' || c == '?':
		after := strings.TrimLeft(text[1:], `*_")`)
		isFactorial := c == '!' && strings.HasPrefix(text[1:], ")")
		if (after == "" || after[0] <= ' ') && !isFactorial {
			return 1
		}
	case c >= utf8.RuneSelf:
		r, size := utf8.DecodeRuneInString(text)
		if r != utf8.RuneError && strings.ContainsRune(fullStops, r) {
			return size
		}
	}
	return 0
}

var abbreviations = NewVocabulary("approx, ca, rs, mr, mrs, dr, st, vs, i.e, e.g")

// isAbbreviated reports whether text[at] is the full stop of an abbreviation such as "Dr.", which ends no sentence.
func isAbbreviated(text string, at int) bool {
	if !strings.HasPrefix(text[at:], ". ") {
		return false
	}
	before, found := abbreviations.CutSuffix(text[:at])
	return found && (before == "" || strings.HasSuffix(before, " ") || strings.HasSuffix(before, "("))
}

// FirstSentence returns text up to its first full stop or line break.
func FirstSentence(text string) string {
	for at := range len(text) {
		if stopLength(text[at:]) > 0 && !isAbbreviated(text, at) {
			return text[:at]
		}
	}
	return text
}

// LastSentence returns the text after the last full stop or line break. It is empty if text ends in such a mark.
func LastSentence(text string) string {
	for at := len(text) - 1; at >= 0; at-- {
		size := stopLength(text[at:])
		if size > 0 && !isAbbreviated(text, at) {
			return text[at+size:]
		}
	}
	return text
}

var (
	markup = strings.NewReplacer(
		`\$`, `\$`, `\\`, `\\`, "$", "", `\(`, "", `\)`, "", `\[`, "", `\]`, "", "**", "", "__", "", "`", "",
		`\displaystyle`, "", `\qquad`, " ", `\quad`, " ", `\,`, " ", `\;`, " ", `\ `, " ")
	fontCommand = lazy.Regexp(`\\(?:text(?:bf|it|rm|tt|sf)?|math(?:rm|bf|it|sf)|mbox|emph)\s*\{([^{}]*)\}`)
)

// Plain returns text without Markdown's emphasis and LaTeX's delimiters, fonts and spacing.
func Plain(text string) string {
	if !strings.ContainsAny(text, "\\$*_`") {
		return text
	}
	// Two rounds undo \textbf{\text{...}}.
	for range 2 {
		if strings.Contains(text, `\text`) || strings.Contains(text, `\m`) || strings.Contains(text, `\emph`) {
			text = fontCommand().ReplaceAllString(text, "$1")
		}
	}
	return markup.Replace(text)
}

// Claim returns what a sentence states, without the words that lead up to it and the reasons that
// follow: "therefore 42, since 6 × 7 = 42" gives "42". The result is a part of the sentence.
func Claim(sentence string) string {
	sentence = strings.Trim(sentence, " \t*_")
	if !strings.ContainsFunc(sentence, unicode.IsLetter) {
		return sentence
	}
	claim := strings.TrimLeft(fillers.TrimLeft(strings.TrimLeft(sentence, ", ")), " *_")
	if claim == "" {
		return sentence
	}
	end := explanationStart(claim)
	if end > 0 {
		claim = claim[:end]
	}
	claim = strings.TrimRight(claim, " \t,，;；:(（-–—")
	return strings.TrimRight(trailers.TrimRight(claim), " \t*_,")
}

var copulas = NewVocabulary("is, are, was, were, be, equals, equal to, it's, called, 是, 为, は, ist, est, es, это")

// Predicate returns the words after the last "is", or the like, in the last sentence of text: "Lima", for "The capital
// is Lima."
func Predicate(text string) string {
	sentence := LastSentence(strings.TrimRight(text, " \t\r\n.。!"))
	if len(sentence) > MaxBytes {
		return ""
	}
	end := explanationStart(sentence)
	if end > 0 && copulas.In(sentence[:end]) && !Concludes(strings.Replace(sentence[end:], "which", "", 1)) {
		sentence = sentence[:end]
	}
	found := copulas.FindAll(sentence)
	if len(found) == 0 {
		return ""
	}
	return Claim(strings.TrimLeft(sentence[found[len(found)-1].End:], ":： "))
}

// explanationStart returns where the first clause or aside begins that explains a claim, or -1.
func explanationStart(claim string) int {
	depth := 0 // how many braces are open; words inside braces belong to a formula
	for at, r := range claim {
		switch {
		case r == '{':
			depth++
		case r == '}':
			depth--
		case at == 0 || depth > 0 || !strings.ContainsRune(" ,，;；(（—", r):
		case explains(r, claim[at+utf8.RuneLen(r):min(len(claim), at+contextBytes)]):
			return at
		}
	}
	return -1
}

// explains reports whether the text after a space or a punctuation mark is an explanation.
func explains(mark rune, after string) bool {
	switch {
	case reasons.Starts(after):
		return true
	case mark == ' ':
		return false
	case mark == '(' || mark == '（':
		aside, _, _ := strings.Cut(after, ")")
		return (hasWord(aside) || isYears(aside)) && !doubts.In(aside) && !or.In(aside) && !conditions.In(aside)
	case mark == '，' || mark == '；':
		first, _ := utf8.DecodeRuneInString(after)
		answerGoesOn := or.Starts(after) || and.Starts(after) || doubts.Starts(after) || conditions.Starts(after)
		return unicode.Is(unicode.Lo, first) && !answerGoesOn
	}
	return appositions.Starts(after) && !or.In(after)
}

// isYears reports whether text is a range of years, such as 1882–1935.
func isYears(text string) bool {
	from, to, found := strings.Cut(text, "–")
	return found && len(from) == 4 && len(to) == 4 && strings.Trim(from+to, "0123456789") == ""
}

// hasWord reports whether text has three letters in a row that are not a LaTeX command or the name of a function.
func hasWord(text string) bool {
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && r != '\\' }) {
		if len(field) >= 3 && !strings.Contains(field, `\`) && !functionNames.Starts(field) {
			return true
		}
	}
	return false
}

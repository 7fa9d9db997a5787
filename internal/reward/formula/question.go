package formula

import (
	"strings"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// A Question is the text of the problem, or empty if that is not known. It settles what two answers
// leave open, and is only read when they do.
type Question string

var (
	notVariables = lazy.Regexp(`\\(?:text[a-z]*|mathrm|mbox|begin|end) *\{[^{}]*\}|\\[A-Za-z]+|['’][a-z]\b|(?:\d|\bin) [A-Za-z]\b(?:/[a-z]\b)?`)
	mathSpan     = lazy.Regexp(`(?s)\$[^$]+\$|\\\(.+?\\\)|\\\[.+?\\\]`)
	commandName  = lazy.Regexp(`\\(?:text[a-z]*|mathrm|mbox|begin|end) *\{[^{}]*\}|\\[A-Za-z]+`)
	onlyPositive = lazy.Regexp(`(?i)positive (?:integer|whole)|natural number|non-?negative integer|\\mathbb *\{?N|ℕ|` +
		`Z\}?[\^_]\{?(?:\+|>)|正整数|自然数`)
	allWanted   = lazy.Regexp(`(?i)\b(?:find|determine|describe|characteri[sz]e) (?:all|every)\b|general (?:solution|form)|所有|通解`)
	orderWanted = lazy.Regexp(`(?i)\b(?:list|arrange|order|sort|write|enter|give)\b[^.?]*` +
		`(?:(?:in|de)creasing order|(?:a|de)scending order|from (?:the )?(?:least|smallest|greatest|largest) to)|` +
		`从(?:小到大|大到小)(?:的顺序)?(?:排|写)`)
)

// Gives reports whether the question uses a variable, which an answer then may not rename.
func (q Question) Gives(name string) bool {
	name, _, _ = strings.Cut(name, "_")
	text := string(q)
	if len(name) > 1 {
		return strings.Contains(text, name) || strings.ContainsFunc(text, func(r rune) bool {
			return r >= utf8.RuneSelf && greek[string(r)] == name
		})
	}
	for _, span := range mathSpan().FindAllString(text, -1) {
		if strings.Contains(commandName().ReplaceAllString(span, " "), name) {
			return true
		}
	}
	words := strings.FieldsFuncSeq(notVariables().ReplaceAllString(text, " "), func(r rune) bool { return !isLetter(r) })
	for word := range words {
		if word == name && word != "a" && word != "A" { // outside a formula, these are the article
			return true
		}
	}
	return false
}

func (q Question) isAboutPositiveIntegers() bool {
	return q != "" && onlyPositive().MatchString(string(q))
}

// asksForAll reports whether the answer is a family of solutions, whose parameters the solver names.
func (q Question) asksForAll() bool { return q != "" && allWanted().MatchString(string(q)) }

func (q Question) wantsOrder() bool { return q != "" && orderWanted().MatchString(string(q)) }

package formula

import (
	"strings"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// A Question is the text of the problem, or empty if that is unknown.
// It is consulted only where two answers alone leave the verdict open.
type Question string

// textOrCommand matches \text{...}, \begin{...} and the name of any other command. Their letters are not variables.
const textOrCommand = `\\(?:text[a-z]*|mathrm|mbox|begin|end) *\{[^{}]*\}|\\[A-Za-z]+`

var (
	commandName = lazy.Regexp(textOrCommand)
	// notVariables also matches the s of "Ada's", and the units of "3 m/s" and "in m".
	notVariables = lazy.Regexp(textOrCommand + `|['’][a-z]\b|(?:\d|\bin) [A-Za-z]\b(?:/[a-z]\b)?`)
	// $...$, \(...\) and \[...\]
	mathSpan = lazy.Regexp(`(?s)\$[^$]+\$|\\\(.+?\\\)|\\\[.+?\\\]`)
	// positive integers, ℕ, Z^+
	onlyPositive = lazy.Regexp(`(?i)positive (?:integer|whole)|natural number|non-?negative integer|` +
		`\\mathbb *\{?N|ℕ|Z\}?[\^_]\{?(?:\+|>)|正整数|自然数`)
	// find all, the general solution
	allWanted = lazy.Regexp(`(?i)\b(?:find|determine|describe|characteri[sz]e) (?:all|every)\b|` +
		`general (?:solution|form)|所有|通解`)
	// list them in increasing order
	orderWanted = lazy.Regexp(`(?i)\b(?:list|arrange|order|sort|write|enter|give)\b[^.?]*` +
		`(?:(?:in|de)creasing order|(?:a|de)scending order|from (?:the )?(?:least|smallest|greatest|largest) to)|` +
		`从(?:小到大|大到小)(?:的顺序)?(?:排|写)`)
)

// Gives reports whether the question uses a variable of this name. An answer may not rename such a variable.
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
	prose := notVariables().ReplaceAllString(text, " ")
	for word := range strings.FieldsFuncSeq(prose, func(r rune) bool { return !isLetter(r) }) {
		if word == name && word != "a" && word != "A" { // Outside a formula, "a" is the article.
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

package formula

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"
)

// This file is the lexer. It gives every spelling of a sign one token, so \cdot, × and * all become "*".

type tokenKind int

const (
	endToken      tokenKind = iota // after the last token
	numberToken                    // digits with an optional point
	symbolToken                    // an operator, a bracket or a keyword
	variableToken                  // x, alpha, AB
	constantToken                  // pi, infinity
	domainToken                    // the R of ℝ
	functionToken                  // sin
	wordToken                      // a word of prose
	unitToken                      // the words after a value
)

type token struct {
	kind   tokenKind
	text   string
	spaced bool // white space comes before it
	unit   *Unit
}

type lexer struct {
	rest       string // the text that is still to be read
	tokens     []token
	spaced     bool // white space came after the last token
	brackets   int  // how many brackets are open; inside them, a comma always separates items
	openBraces int  // how many braces are open; inside them, no unit is looked for
	vocabulary Vocabulary
	thousands  bool // outside brackets, 1,234 is one number
}

// lex cuts text into tokens. It panics with [parseError] at a sign or command that it does not know.
func lex(text string, vocabulary Vocabulary, thousands bool) []token {
	text = rewritten(strings.TrimSpace(width.Fold.String(text)))
	if utf8.RuneCountInString(text) < len(text) {
		text = withLaTeXScripts(text)
	}
	text = strings.TrimSuffix(text, ".")
	if !strings.HasSuffix(text, "^*") { // The star of ℕ^* is not Markdown.
		text = strings.TrimSuffix(strings.Trim(text, "* "), ".")
	}
	l := lexer{rest: text, vocabulary: vocabulary, thousands: thousands}
	for l.rest != "" {
		if l.spaced || !l.unit() {
			l.next(false)
		}
	}
	return l.tokens
}

// withLaTeXScripts rewrites x₁² as x_{1}^{2}.
func withLaTeXScripts(text string) string {
	text = raised().ReplaceAllStringFunc(text, func(s string) string { return "^{" + superscripts.Replace(s) + "}" })
	return lowered().ReplaceAllStringFunc(text, func(s string) string { return "_{" + subscripts.Replace(s) + "}" })
}

func (l *lexer) emit(kind tokenKind, text string) {
	if kind == symbolToken {
		switch text {
		case "(", "[", `\{`, "⟨":
			l.brackets++
		case ")", "]", `\}`, "⟩":
			l.brackets--
		case "{":
			l.openBraces++
		case "}":
			l.openBraces--
		}
	}
	l.tokens = append(l.tokens, token{kind: kind, text: text, spaced: l.spaced})
	l.spaced = false
}

// take consumes n bytes.
func (l *lexer) take(n int) string {
	taken := l.rest[:n]
	l.rest = l.rest[n:]
	return taken
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

// leadingLetters counts the ASCII letters that s starts with.
func leadingLetters(s string) int { return len(s) - len(strings.TrimLeftFunc(s, isLetter)) }

// next consumes the next piece of the text. With inText, which is set inside \text{...}, letters make words.
func (l *lexer) next(inText bool) {
	r, size := utf8.DecodeRuneInString(l.rest)
	switch {
	case unicode.IsSpace(r) || strings.ContainsRune("~$`€£¥₹", r) || strings.HasPrefix(l.rest, `\ `):
		l.take(size)
		l.spaced = true
	case isDigit(l.rest[0]) || r == '.' && len(l.rest) > 1 && isDigit(l.rest[1]):
		l.number()
	case isLetter(r) || isProse(r):
		afterWord := strings.TrimLeftFunc(l.rest, func(r rune) bool { return isLetter(r) || isProse(r) })
		word := l.rest[:len(l.rest)-len(afterWord)]
		if leadingLetters(word) < len(word) {
			l.emit(wordToken, l.take(len(word)))
		} else {
			l.letters(l.take(len(word)), inText)
		}
	case r == '\\' && leadingLetters(l.rest[1:]) > 0:
		l.command(l.take(1 + leadingLetters(l.rest[1:])))
	case '¼' <= r && r <= '¾' || '⅐' <= r && r <= '⅞':
		top, bottom, _ := strings.Cut(norm.NFKD.String(l.take(size)), "⁄")
		l.rest = `\frac{` + top + "}{" + bottom + "}" + l.rest
	case r == '.' && inText: // after an abbreviation
		l.take(size)
	default:
		l.mark(size)
	}
}

// mark reads a sign, given the size of its first character. The longest spelling wins, so <= is one token.
func (l *lexer) mark(size int) {
	const longestSign = len("+/-")
	for n := min(len(l.rest), max(size, longestSign)); n >= size; n-- {
		if l.emitKnown(l.rest[:n]) {
			l.take(n)
			return
		}
	}
	panic(parseError("it has the sign " + l.rest[:size]))
}

// emitKnown emits the token for a spelling from the tables of spellings.go, and reports whether the tables have that
// spelling.
func (l *lexer) emitKnown(spelling string) bool {
	name := strings.TrimPrefix(spelling, `\`)
	switch {
	case decorations[spelling] != "":
		l.spaced = true
	case symbols[spelling] != "" && (leadingLetters(spelling) == 0 || spelling == "or" || spelling == "and"):
		l.emit(symbolToken, symbols[spelling])
	case constants[spelling] != "":
		l.emit(constantToken, constants[spelling])
	case functions[name] != "":
		l.emit(functionToken, functions[name])
	case greek[name] != "" && (len(name) > 3 || leadingLetters(spelling) == 0):
		l.emit(variableToken, greek[name])
	case domains[spelling] != "" && leadingLetters(spelling) == 0:
		l.emit(domainToken, domains[spelling])
	default:
		return false
	}
	return true
}

var (
	// 1{,}340 and 1\,340
	markedThousands = regexp.MustCompile(`^\d{1,3}(?:(?:\{,\}|,\\! ?|\\,|\x{2009}|\x{202f})\d{3})+(?:\.\d+)?`)
	// 1,340
	bareThousands = regexp.MustCompile(`^[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?`)
	plainNumber   = regexp.MustCompile(`^(?:\d+(?:\.\d+)?|\.\d+)`)
	// what follows the 0 of 0.\overline{3}
	beforeRepeating = regexp.MustCompile(`^\.\\(?:overline|bar|dot)\b`)
	// e-3
	powerOfTen = regexp.MustCompile(`^[eE]([-+]?)(\d+)`)
	notDigits  = regexp.MustCompile(`[^\d.]`)
	moreDigits = regexp.MustCompile(`^,?\d`)
)

// number reads a number and drops its thousands separators. Scientific notation is put back as a product.
func (l *lexer) number() {
	text := markedThousands.FindString(l.rest)
	if text == "" && l.thousands && l.brackets == 0 {
		text = bareThousands.FindString(l.rest)
	}
	if text == "" || moreDigits.MatchString(l.rest[len(text):]) {
		text = plainNumber.FindString(l.rest)
	}
	text = notDigits.ReplaceAllString(l.take(len(text)), "")
	if beforeRepeating.MatchString(l.rest) {
		text += l.take(1)
	}
	if m := powerOfTen.FindStringSubmatch(l.rest); m != nil && isScientific(text, m[1], m[2]) {
		l.rest = "(" + text + "*10^{" + m[1] + m[2] + "})" + l.rest[len(m[0]):]
		return
	}
	l.emit(numberToken, text)
}

// isScientific reports whether the e between a mantissa and an exponent means a power of ten.
// It does in 2e3 and 1.5e-3, but 2e+1 far more often means twice Euler's number, plus one.
func isScientific(mantissa, sign, exponent string) bool {
	return sign == "" || mantissa == "1" || strings.Contains(mantissa, ".") || exponent[0] == '0'
}

// letters decides whether a run of letters is a known name, a word, or a product of variables.
func (l *lexer) letters(run string, inText bool) {
	lower := strings.ToLower(run)
	afterWord := len(l.tokens) > 0 && l.tokens[len(l.tokens)-1].kind == wordToken
	switch {
	case lower == "or" || lower == "and" || lower == "infinity":
		l.emitKnown(lower)
	case l.emitKnown(run): // It has emitted the token.
	case run == "U" && l.spaced && len(l.tokens) > 0 && l.tokens[len(l.tokens)-1].isOneOf(")", "]"):
		l.emit(symbolToken, "cup") // (0, 1) U (2, 3)
	case len(run) == 1:
		l.emit(variableToken, run)
	case inText || afterWord || len(run) <= 3 && l.isShortWord(run):
		l.emit(wordToken, run)
	case run == strings.ToUpper(run): // The letters of a segment or an ordering may not be reordered.
		l.emit(variableToken, run)
	case len(run) <= 3 || !strings.ContainsAny(lower, "aeiou") || slices.IsSorted([]byte(run)):
		for _, letter := range run {
			l.emit(variableToken, string(letter))
		}
	default:
		l.emit(wordToken, run)
	}
}

// braced consumes an argument in braces, provided that it has no braces inside it.
func (l *lexer) braced() (argument string, found bool) {
	rest := strings.TrimLeft(l.rest, " ")
	end := strings.IndexByte(rest, '}')
	if !strings.HasPrefix(rest, "{") || end < 0 || strings.Contains(rest[1:end], "{") {
		return "", false
	}
	l.rest = rest[end+1:]
	return rest[1:end], true
}

// command reads a LaTeX command whose name has been consumed.
func (l *lexer) command(name string) {
	switch {
	case textCommands[name] != "":
		text, found := l.braced()
		if !found { // The braces are then read as a plain group.
			return
		}
		after := l.rest
		l.rest = text
		for l.rest != "" {
			if l.spaced || !l.unit() {
				l.next(true)
			}
		}
		l.rest = after
	case name == `\mathbb`:
		letter, found := l.braced()
		if !found {
			l.rest = strings.TrimLeft(l.rest, " ")
			letter = l.take(min(1, len(l.rest)))
		}
		if letter == "" {
			panic(parseError("it has a set without a name"))
		}
		l.emit(domainToken, letter)
	case name == `\begin` || name == `\end`:
		environment, _ := l.braced()
		if matrices[environment] == "" {
			panic(parseError("it has the environment " + environment))
		}
		if name == `\begin` && environment == "array" {
			l.braced()
		}
		l.emit(symbolToken, name[1:])
	case name == `\color` || name == `\textcolor`:
		l.braced()
	case name == `\left` || name == `\right`:
		l.rest = strings.TrimPrefix(l.rest, ".")
	case !l.emitKnown(name):
		panic(parseError("it has the command " + name))
	}
}

package mathanswer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file removes what changes only the look of an answer: fonts, spacing and variants of signs.

var (
	spellings = strings.NewReplacer(
		"−", "-", "–", "-", "﹣", "-", "⁄", "/", "×", `\times `, "·", `\cdot `, "π", `\pi `,
		`\dfrac`, `\frac`, `\tfrac`, `\frac`, `\cfrac`, `\frac`, `\displaystyle`, "",
		`\left(`, "(", `\left[`, "[", `\left\{`, `\{`, `\left|`, "|",
		`\right)`, ")", `\right]`, "]", `\right\}`, `\}`, `\right|`, "|",
		`\\`, `\\`, `\%`, "%", `\$`, "$", "{,}", ",", "{:}", ":", `\!`, "",
		`\,`, thinSpace, "\u202f", thinSpace, `\;`, " ", `\:`, " ", `\ `, " ", "~", " ", "\u00a0", " ",
		"\x00", " ", "\n", " ", "\r", " ", "\t", " ", `\qquad`, " ", `\quad`, " ",
		`\(`, "", `\)`, "", `\[`, "", `\]`, "", "`", "",
		`^{\circ}`, "°", `^\circ`, "°", `\degree`, "°", `\textdegree`, "°",
	)
	// strongText matches Markdown's ** at either end of a word.
	strongText = lazy.Regexp(`\*\*( |$)|(^| )\*\*`)
	// isUprightFont has every font command. Letters in an upright font are not variables.
	isUprightFont = map[string]bool{
		"text": true, "textrm": true, "textnormal": true, "textbf": true, "textsf": true, "texttt": true,
		"mathrm": true, "mathsf": true, "mbox": true, "operatorname": true,
		"textit": false, "mathbf": false, "mathit": false, "bm": false, "boldsymbol": false,
	}
)

const (
	thinSpace = "\u2009"
	upright   = "\u2063" // an invisible mark, which normaliseMarked puts before a short word in an upright font
)

// normalise returns an answer without fonts, LaTeX spacing and math delimiters, and with one spelling of each sign.
func normalise(answer string) string { return normaliseWith(answer, "") }

// normaliseMarked is like normalise, but inserts the mark upright, which distinguishes the unit in 5\text{ m} from the
// variable in 5m.
func normaliseMarked(answer string) string { return normaliseWith(answer, upright) }

func normaliseWith(answer, mark string) string {
	if !isASCII(answer) {
		answer = strings.TrimSuffix(width.Fold.String(foldDigits(strings.ReplaceAll(answer, upright, ""))), "。")
	}
	s := spellings.Replace(answer)
	if strings.Contains(s, `\`) {
		s = withoutFonts(s, mark)
	}
	if strings.Contains(s, "**") {
		s = strongText().ReplaceAllString(s, " ")
	}
	return strings.Trim(strings.TrimSuffix(strings.Trim(s, " *"+thinSpace), "."), " *"+thinSpace)
}

// withoutFonts replaces each font command with a space, drops its braces, and puts mark before short upright words.
func withoutFonts(text, mark string) string {
	type group struct{ isFont, isUpright bool }
	var out strings.Builder
	groups := []group{{}} // the open braces, innermost last
	for i := 0; i < len(text); {
		inner := groups[len(groups)-1]
		length := 1
		c := text[i]
		switch {
		case c == '\\' || c == '{':
			opening, isUpright := fontOpening(text[i:])
			if opening > 0 {
				groups = append(groups, group{isFont: true, isUpright: isUpright || inner.isUpright})
				isFactor := !isUpright && i > 0 && isDigit(rune(text[i-1])) && leadingLetters(text[i+opening:]) == 1
				if !isFactor { // The vector in 5\mathbf{A} stays attached, or it would be read as amperes.
					out.WriteByte(' ')
				}
				i += opening
				continue
			}
			if c == '{' {
				groups = append(groups, group{isUpright: inner.isUpright})
			} else {
				length = min(len(text)-i, 1+max(1, leadingLetters(text[i+1:]))) // a command, or an escaped sign
			}
		case c == '}' && len(groups) > 1:
			groups = groups[:len(groups)-1]
			if inner.isFont {
				i++
				continue
			}
		case isLetter(rune(c)):
			length = leadingLetters(text[i:])
			previous, _ := utf8.DecodeLastRuneInString(text[:i])
			startsWord := !isWordRune(previous) && previous != '\'' && previous != '’'
			const longestSymbol = 3
			if inner.isUpright && length <= longestSymbol && startsWord {
				out.WriteString(mark)
			}
		}
		out.WriteString(text[i : i+length])
		i += length
	}
	return out.String()
}

// fontOpening returns the length of the "\text{" or "{\rm " that text starts with, or 0.
func fontOpening(text string) (length int, isUpright bool) {
	if strings.HasPrefix(text, `{\rm `) {
		return len(`{\rm `), true
	}
	end := 1 + leadingLetters(text[1:])
	isUpright, isFont := isUprightFont[text[1:end]]
	rest := strings.TrimPrefix(text[end:], " ")
	if text[0] != '\\' || !isFont || !strings.HasPrefix(rest, "{") {
		return 0, false
	}
	return len(text) - len(rest) + 1, isUpright
}

// asText returns the form in which answers are compared as text. It drops dollar signs, and every space that does
// not separate two digits. Words lose their case. Formulas keep it, since x and X differ.
func asText(s string) string {
	words := strings.Fields(strings.ReplaceAll(s, "$", ""))
	var text strings.Builder
	for i, word := range words {
		if i > 0 && isDigit(rune(word[0])) && isDigit(rune(words[i-1][len(words[i-1])-1])) {
			text.WriteByte(' ')
		}
		text.WriteString(word)
	}
	onlyLetters := !strings.ContainsFunc(text.String(), func(r rune) bool { return !unicode.IsLetter(r) })
	if onlyLetters && (text.Len() > 2 || strings.EqualFold(text.String(), "no")) {
		return strings.ToLower(text.String())
	}
	return text.String()
}

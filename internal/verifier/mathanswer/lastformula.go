package mathanswer

import (
	"regexp"
	"strings"
)

var mathSpan = regexp.MustCompile(`(?s)\$\$(.+?)\$\$|\\\[(.+?)\\\]|\\\((.+?)\\\)|\\\$|\$([^$\n]+)\$`)

// lastFormula returns the last text in math delimiters that can be read, unless a number comes
// after it. For a gold that is no number, the end of the last line may do without delimiters.
func lastFormula(text string, wantNumber bool) string {
	text = text[max(0, len(text)-2*maxAnswerBytes):]
	lastDigit := strings.LastIndexFunc(text, isNumeral)
	if strings.ContainsAny(text, `$\`) {
		spans := mathSpan.FindAllStringIndex(text, -1)
		for i := len(spans) - 1; i >= 0 && spans[i][1] > lastDigit; i-- {
			span := text[spans[i][0]:spans[i][1]]
			// "Twice $x$" after the result is no new answer.
			if (spans[i][0] < lastDigit || !wantNumber && len(span) > len(`\(x\)`)) && isReadable(span) {
				return span
			}
		}
	}
	if wantNumber {
		return ""
	}
	text = strings.TrimSpace(text)
	line := text[strings.LastIndex(text, "\n")+1:]
	if hedge.MatchString(strings.ReplaceAll(line, " or ", " ")) {
		return ""
	}
	line = line[len(copula.FindString(line)):]
	if words := plainWords.FindString(line); !changesValue(words) && isReadable(line[len(words):]) {
		return line[len(words):]
	}
	return ""
}

func isReadable(text string) bool { return len(text) <= maxAnswerBytes && parse(text, true) != nil }

// What may stand between the boxes of "\boxed{1} and \boxed{2}", and before the first.
var (
	betweenBoxes = regexp.MustCompile(`^(?:[\s$,;]|\\[()\[\],; ]|\\q?quad|\\text ?\{ *(?:and|or) *\}|\band\b|\bor\b|\pL(?:_\{?\w\}?)? *=)*$`)
	nameOfBox    = regexp.MustCompile(`\b\pL(?:_\{?\w\}?)? *= *$`)
)

// boxesInARow joins the boxes that end a completion side by side, for a gold that is a list.
func boxesInARow(text string) string {
	var parts []string
	for before := len(text); len(parts) < maxMarkers; {
		start := strings.LastIndex(text[:before], `\boxed`)
		if start < 0 {
			break
		}
		content, end, closed := commandArgument(text[:before], start)
		if !closed || parts != nil && !betweenBoxes.MatchString(text[end:before]) {
			break
		}
		parts, before = append([]string{nameOfBox.FindString(text[max(0, start-16):start]) + content}, parts...), start
	}
	if len(parts) < 2 || parts[0] == parts[1] {
		return ""
	}
	return strings.Join(parts, ", ")
}

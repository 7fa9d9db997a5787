package method

import (
	"errors"
	"strings"
)

// IsQuoted reports whether text begins with a quote.
func IsQuoted(text string) bool { return strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") }

// CutQuoted reads the quoted value that text begins with. Backslashes mean nothing in it, so a
// regular expression can stand as it is; the quote itself is written twice.
func CutQuoted(text string) (value, rest string, err error) {
	quote := text[:1]
	var pieces []string
	for rest = text; strings.HasPrefix(rest, quote); {
		piece, after, closed := strings.Cut(rest[1:], quote)
		if !closed {
			return "", "", errors.New("a quote is not closed")
		}
		pieces, rest = append(pieces, piece), after
	}
	return strings.Join(pieces, quote), rest, nil
}

// Quote returns value in the form that CutQuoted reads.
func Quote(value string) string { return `"` + strings.ReplaceAll(value, `"`, `""`) + `"` }

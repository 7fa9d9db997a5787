package mathanswer

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// isReadableAnswer reports whether the parser understands an answer, so that a mismatch means a wrong one.
// Any other can only be compared as text, and may be the gold in other words.
func isReadableAnswer(r reading) bool {
	if r.quantity != nil || r.result != nil || isNotation(r.text) {
		return true
	}
	text := strings.Trim(r.text, "$ ")
	isOneWord := text != "" && !strings.ContainsFunc(text, func(c rune) bool { return !isWordRune(c) || isUnspaced(c) })
	if isOneWord || formula.DescribesIntegers(r.source) {
		return true
	}
	f := parseRestated(r.source, true)
	// The parser takes "dog saw cat" for nine variables.
	isShortWords := isText(text) && slices.ContainsFunc(strings.Fields(text), func(word string) bool { return len(word) > 2 })
	return f != nil && (!isShortWords || !f.HasLetters())
}

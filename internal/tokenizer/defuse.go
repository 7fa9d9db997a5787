package tokenizer

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Defuser returns a function that puts a space into each special token of a text, into each added
// token that looks like markup, and into each of more. Encode then reads them as plain text.
func (t *Tokenizer) Defuser(more ...string) func(string) string {
	for _, set := range []addedTokens{t.rawAdded, t.normalizedAdded} {
		for _, content := range slices.Sorted(maps.Keys(set.byContent)) {
			if set.byContent[content].Special || strings.ContainsAny(content[:1], "<[") {
				more = append(more, content)
			}
		}
	}
	var pairs []string
	for _, marker := range more {
		if _, first := utf8.DecodeRuneInString(marker); first < len(marker) {
			pairs = append(pairs, marker, marker[:first]+" "+marker[first:])
		}
	}
	return strings.NewReplacer(pairs...).Replace
}

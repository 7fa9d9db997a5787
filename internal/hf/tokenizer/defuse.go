package tokenizer

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// turnMarker matches the tokens that frame turns in models which do not mark them as special, such as
// DeepSeek's <｜User｜>. It leaves out tags such as <think> and <tool_call>, which instructions name.
var turnMarker = regexp.MustCompile(
	`^(<[|｜]|<(start|end)_of_turn>|\[/?(INST|SYSTEM_PROMPT|TOOL_RESULTS|AVAILABLE_TOOLS)\])`)

// Defuser returns a function that makes untrusted text safe to put into a prompt. The function inserts a space
// into each special token, each added token that frames a turn, and each of more, so that Encode reads them
// as plain text.
func (t *Tokenizer) Defuser(more ...string) func(string) string {
	for _, set := range []addedTokens{t.rawAdded, t.normalizedAdded} {
		for _, content := range slices.Sorted(maps.Keys(set.byContent)) {
			if set.byContent[content].Special || turnMarker.MatchString(content) {
				more = append(more, content)
			}
		}
	}
	var pairs []string
	for _, marker := range more {
		_, first := utf8.DecodeRuneInString(marker)
		if first < len(marker) {
			pairs = append(pairs, marker, marker[:first]+" "+marker[first:])
		}
	}
	return strings.NewReplacer(pairs...).Replace
}

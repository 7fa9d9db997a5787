package tokenizer

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// turnMarker matches the tokens that frame turns in models which do not mark them as special, such as
// DeepSeek's <｜User｜>. It leaves out tags such as <think> and <tool_call>, because instructions to the model need to
// mention those.
var turnMarker = regexp.MustCompile(
	`^(<[|｜]|<\w+\|>|<(start|end)_of_turn>|\[/?(INST|SYSTEM_PROMPT|TOOL_RESULTS|AVAILABLE_TOOLS)\])`)

// Defuser returns a function that makes untrusted text safe to put into a prompt. The function inserts a space
// into each special token, each added token that frames a turn, and each of the strings in markers, so that Encode
// reads them as plain text.
func (t *Tokenizer) Defuser(markers ...string) func(string) string {
	for _, set := range []addedTokens{t.rawAdded, t.normalizedAdded} {
		for _, content := range slices.Sorted(maps.Keys(set.byContent)) {
			if set.byContent[content].Special || turnMarker.MatchString(content) {
				markers = append(markers, content)
			}
		}
	}
	var pairs []string
	for _, marker := range markers {
		_, firstRuneSize := utf8.DecodeRuneInString(marker)
		if firstRuneSize < len(marker) {
			pairs = append(pairs, marker, marker[:firstRuneSize]+" "+marker[firstRuneSize:])
		}
	}
	return strings.NewReplacer(pairs...).Replace
}

package stop

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// An answerDetector checks whether a completion has given its answer. Every rule embeds an answerDetector, which
// provides the setting "pattern" and the Init method.
type answerDetector struct {
	pattern  string
	compiled *regexp.Regexp // nil if there is no pattern
}

func (d *answerDetector) patternSetting() method.Setting {
	const help = `a regular expression that marks an answer ` +
		`(default: a closed \boxed{}, code fence or answer tag after the reasoning)`
	return method.String(&d.pattern, "pattern", "", help)
}

func afterSetting(tokens *int) method.Setting {
	return method.Int(tokens, "after", 0, "how many tokens pass before the rule looks for an answer").Min(0)
}

// Init compiles the pattern.
func (d *answerDetector) Init() (err error) {
	if d.pattern != "" {
		d.compiled, err = regexp.Compile(d.pattern)
	}
	return err
}

// hasAnswer reports whether the text so far matches the pattern or, if there is no pattern, has a marker after the
// reasoning. A marker inside the reasoning is not an answer, so a completion that was stopped there would earn nothing.
func (d *answerDetector) hasAnswer(progress *Progress) bool {
	if d.compiled != nil {
		return d.compiled.Match(progress.Text)
	}
	if !hasMarker(progress.Text) { // This check is much cheaper than finding the reply.
		return false
	}
	completion := final.Completion{Text: string(progress.Text), StartsInReasoning: progress.StartsInReasoning}
	reply, err := completion.Reply()
	return err == nil && hasMarker([]byte(reply.Text))
}

// hasMarker reports whether text has a closed answer tag, code fence or \boxed{}.
func hasMarker(text []byte) bool {
	return bytes.Contains(text, []byte("</answer>")) || bytes.Count(text, []byte("```")) >= 2 || HasBox(text)
}

// HasBox reports whether text has a closed \boxed{}.
func HasBox(text []byte) bool {
	afterEachOpening := bytes.Split(text, []byte(`\boxed{`))[1:]
	return slices.ContainsFunc(afterEachOpening, closesBrace)
}

// closesBrace reports whether text closes a brace that was opened just before it.
func closesBrace(text []byte) bool {
	depth := 1
	for i := 0; i < len(text) && depth > 0; i++ {
		switch text[i] {
		case '\\':
			i++ // An escaped brace does not count.
		case '{':
			depth++
		case '}':
			depth--
		}
	}
	return depth == 0
}

package verifier

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/verifier/mathanswer"
)

var exactEntry = method.Entry[Verifier]{
	Name:    "exact",
	Summary: "1 if the marked answer, or else the whole reply, is the text of the answer column",
	Settings: []method.Setting{
		method.Choice("ignore", []string{"nothing", "case", "style"}, "style is case, spacing, a leading article and punctuation around words"),
	},
	New: func(v method.Values) (Verifier, error) {
		ignore := v.String("ignore")
		return againstGold(func(completion, gold string) Verdict { return judgeExact(completion, gold, ignore) }), nil
	},
}

// fontCommand matches the LaTeX that puts words into a box.
var fontCommand = regexp.MustCompile(`\\(?:text|textbf|textit|textrm|texttt|mathrm|mathbf)\s*\{([^{}]*)\}`)

func judgeExact(completion, gold, ignore string) Verdict {
	want := comparisonForm(gold, ignore)
	answer, source := strings.TrimSpace(afterReasoning(completion)), "whole reply"
	// A gold may itself hold what looks like a marker.
	if comparisonForm(answer, ignore) != want {
		if marked, found := mathanswer.Final(answer); found {
			answer, source = strings.TrimSpace(marked), "marked answer"
		}
	}
	switch {
	case answer == "":
		return passOrFail(false, "", "no answer found")
	case comparisonForm(answer, ignore) == want, comparisonForm(fontCommand.ReplaceAllString(answer, "$1"), ignore) == want:
		return passOrFail(true, excerpt(answer), "the "+source+" equals the gold")
	}
	return passOrFail(false, excerpt(answer), "the "+source+" differs from the gold")
}

func comparisonForm(text, ignore string) string {
	text = norm.NFC.String(strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n"))
	if ignore == "nothing" {
		return text
	}
	if text = cases.Fold().String(text); ignore == "case" {
		return text
	}
	// Signs and points stay where they change a number: -5, .5 and 1.5.
	const wrapping = "\"'`*“”‘’"
	var words []string
	for word := range strings.FieldsSeq(text) {
		if word = strings.TrimRight(strings.TrimLeft(word, wrapping), wrapping+".,;:!?"); word != "" {
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		return text
	}
	// Only a leading article goes, so that "vitamin A" is not "vitamin".
	if len(words) > 1 && slices.Contains([]string{"a", "an", "the"}, words[0]) {
		words = words[1:]
	}
	return strings.Join(words, " ")
}

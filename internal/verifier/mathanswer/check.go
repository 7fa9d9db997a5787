// Package mathanswer finds the final answer in a completion and compares it with a gold answer.
//
// Finding (extract.go, lastnumber.go) and comparing (compare.go, number.go, unit.go) are separate
// steps. Where a text can be read two ways, both take the reading that cannot accept a wrong answer.
package mathanswer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// The limits keep the work on one completion linear in its length.
const (
	maxAnswerBytes = 4096 // a longer answer is wrong, a longer gold unusable
	maxDepth       = 32   // of brackets and fractions; deeper is compared as text
	maxExponent    = 4096 // in scientific notation; larger is compared as text
	maxMarkers     = 64   // markers without an answer that are passed over, from the end
)

// missing matches an empty gold, and what data frames and spreadsheets write for one.
var missing = regexp.MustCompile(`^(?i:|nan|null|n/a|<na>|#n/a|#[a-z/0]+[!?])$`)

// Result is the verdict on one completion.
type Result struct {
	Correct   bool
	Extracted string // empty when no answer was found
	Reason    string
}

// Check compares the final answer of completion with gold, which is a bare answer or a worked
// solution that marks its own. It returns an error only when gold is unusable.
func Check(completion, gold string) (Result, error) {
	if marked, ok := findMarked(gold, false); ok {
		gold = marked.text
	}
	if len(gold) > maxAnswerBytes {
		return Result{}, fmt.Errorf("the gold answer is longer than %d bytes", maxAnswerBytes)
	}
	want := read(gold)
	if missing.MatchString(asText(want.text)) {
		return Result{}, errors.New("no gold answer")
	}

	got := extract(completion, want)
	switch {
	case strings.TrimSpace(completion) == "":
		return Result{Reason: "the completion is empty"}, nil
	case got.text == "" && got.source != "":
		return Result{Reason: "the " + got.source + " is not closed"}, nil
	case got.text == "":
		return Result{Reason: "no answer found"}, nil
	case len(got.text) > maxAnswerBytes:
		return Result{Reason: fmt.Sprintf("the %s is longer than %d bytes", got.source, maxAnswerBytes)}, nil
	}
	correct, how := compare(read(got.text), want)
	return Result{Correct: correct, Extracted: got.text, Reason: "the " + got.source + " " + how}, nil
}

// Package final finds the final answer in a model's completion, for all the verifiers that want one.
//
// [Completion.Reply] takes off the reasoning and the tool calls. [Find] then goes through the
// reply's markers, such as boxes and answer phrases, and keeps the answers that still stand at its
// end. What an answer looks like is left to each verifier's [Reader].
//
// Where a reply can be read in two ways, Find takes the one that cannot pay a wrong answer.
package final

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxBytes bounds the text after a phrase that is read as its answer.
const MaxBytes = 4096

// A Source is the kind of place in which an answer was found, in words for the user.
type Source string

// The markers. A [Reader] names the sources of unmarked answers.
const (
	Box    Source = "box"
	Tag    Source = "answer tag"
	Field  Source = "answer field"
	Hashes Source = "#### line"
	Phrase Source = "answer phrase"
)

// Bold is the source of an unmarked answer that the reply sets in bold.
const Bold Source = "bold text"

// IsMarker reports whether the reply itself said that this is its answer.
func (s Source) IsMarker() bool { return s.encloses() || s == Hashes || s == Phrase }

func (s Source) encloses() bool { return s == Box || s == Tag || s == Field }

// A Reader knows what the answers of one verifier look like. Each method returns a part of its
// text, or "" if there is no such answer.
//
// Whether it finds an answer may depend on the gold's kind, and never on its value. Else a reply
// could list many guesses, and the gold would pick out the right one.
type Reader interface {
	// Stated returns the answer that a line starts with, after a phrase such as "The answer is".
	Stated(line string) string
	// Rival is a stricter Stated, for text after words such as "or maybe", which is seldom an answer.
	Rival(text string) string
	// Unmarked returns the answer of a text that has no marker.
	Unmarked(text string) (string, Source)
}

// An Answer is all that a reply offers. It has several parts if it offers them side by side.
type Answer struct {
	Parts  []Part
	Source Source // of the last marker
	// Statement is all of the tag or sentence that the last part was read from.
	Statement string
}

// A Part is one thing that is offered.
type Part struct {
	Text string
	Name string // x, for "x = \boxed{2}"
	Or   bool   // it is joined to the part before by "or"
}

// String gives the parts as one list.
func (a Answer) String() string {
	if len(a.Parts) == 1 {
		return a.Parts[0].Text
	}
	var list strings.Builder
	for i, part := range a.Parts {
		if i > 0 && part.Or {
			list.WriteString(" or ")
		} else if i > 0 {
			list.WriteString(", ")
		}
		if part.Name != "" {
			list.WriteString(part.Name + " = ")
		}
		list.WriteString(part.Text)
	}
	return list.String()
}

// The reasons why a reply has no answer.
var (
	ErrNoAnswer  = errors.New("no answer found")
	ErrCut       = errors.New("it was cut off before a complete answer")
	ErrWithdrawn = errors.New("the answer is denied or taken back")
	errTooMany   = fmt.Errorf("it has more than %d markers of an answer", maxMarkers)
)

// Find returns the final answer of a reply. Its error is the reason why there is none.
func Find(reply Reply, reader Reader) (Answer, error) {
	if isBareToolCall(reply.Text) {
		return Answer{}, ErrToolCall
	}
	reply.Text = withoutPrograms(reply.Text)
	markers, tooMany := findMarkers(reply.Text)
	if len(markers) > 0 {
		end := turnEnd(reply.Text, markers[0].End)
		if end < len(reply.Text) {
			reply = Reply{Text: reply.Text[:end]}
			markers, tooMany = findMarkers(reply.Text)
		}
	}
	s := search{Reply: reply, reader: reader, unmarkedEnd: len(reply.Text)}
	for i, m := range markers {
		o, found := s.read(m, markers[i+1:])
		if found {
			s.take(o)
		}
	}
	if tooMany && !s.startedAfresh {
		return Answer{}, errTooMany
	}
	return s.conclude()
}

// Boxes returns what is in the closed boxes of a worked solution, each once. A gold does not
// hedge, so all are parts of its answer, from the one that it calls final if there is one.
func Boxes(solution string) []Part {
	var parts []Part
	markers, _ := findMarkers(solution)
	for _, m := range markers {
		content := strings.TrimSpace(m.content)
		if m.source != Box || m.open || content == "" {
			continue
		}
		lead := leadIn(solution, m.Start)
		if corrections.Ends(lead) || finals.In(lead) && !strings.Contains(lead, `\boxed`) {
			parts = nil
		}
		parts = appendNew(parts, Part{Text: content, Name: nameBefore(lead)})
	}
	return parts
}

// appendNew leaves out a part that only repeats another. "x = 1, y = 1" are two.
func appendNew(parts []Part, part Part) []Part {
	repeats := func(earlier Part) bool {
		return earlier.Text == part.Text && (earlier.Name == part.Name || earlier.Name == "" || part.Name == "")
	}
	if slices.ContainsFunc(parts, repeats) {
		return parts
	}
	return append(parts, part)
}

// Package final finds the final answer in a model's completion, for every verifier that needs one.
//
// A marker is a place where the model says that an answer follows: \boxed{}, <answer>, "The answer is" and so on.
// A candidate is the answer at one marker. The way from a completion to its answer is:
//
//  1. [Completion.Reply] removes the reasoning and the tool calls (reply.go, channels.go, harmony.go),
//     which leaves the reply.
//  2. [Find] removes code blocks and any question that the model went on to ask itself (noise.go).
//  3. It locates the markers (markers.go, phrases.go), and reads a candidate at each (candidate.go).
//  4. It goes through the candidates in order (search.go), and drops any that the reply denies (denial.go).
//     Each other candidate replaces the earlier ones, joins them in a list, or is only a remark (relation.go).
//  5. If no candidate is left, it looks for an answer without a marker, before any closing remarks (remarks.go).
//  6. It reads the surrounding text, which may retract the answer (retraction.go) or hedge it with
//     a rival, that is, a competing answer (rivals.go).
//
// What an answer looks like is left to each verifier's [Reader]. [FindJSON] does the same job for JSON (json.go).
// The words that all these steps look for are in words.go.
//
// Where a reply can be read in two ways, Find takes the reading that cannot reward a wrong answer.
package final

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxBytes limits how much text after a phrase is read as its answer.
const MaxBytes = 4096

// A Source is the kind of place in which an answer was found, in words for the user.
type Source string

// The kinds of marker. Each [Reader] names the sources of its unmarked answers.
const (
	Box    Source = "box"
	Tag    Source = "answer tag"
	Field  Source = "answer field"
	Hashes Source = "#### line"
	Phrase Source = "answer phrase"
)

// Bold is the source of an unmarked answer that the reply sets in bold.
const Bold Source = "bold text"

// IsMarker reports whether the reply explicitly marked the answer, as opposed to a [Reader] inferring it.
func (s Source) IsMarker() bool { return s.encloses() || s == Hashes || s == Phrase }

// encloses reports whether this kind of marker has a closing delimiter, such as a brace.
func (s Source) encloses() bool { return s == Box || s == Tag || s == Field }

// A Reader knows what the answers of one verifier look like. Each method returns a substring of its
// argument, or "" if it finds no answer there.
//
// Whether it finds an answer may depend on what kind of answer the gold is, but never on the gold's value.
// Otherwise a reply could list many guesses, and the Reader would pick out the right guess.
type Reader interface {
	// Stated returns the answer that a line starts with. The line follows a phrase such as "The answer is".
	Stated(line string) string
	// Rival returns the competing answer that text starts with, after words such as "or maybe".
	// Such text is seldom an answer, so Rival should be stricter than Stated.
	Rival(text string) string
	// Unmarked returns the answer of a text that has no marker.
	Unmarked(text string) (string, Source)
}

// An Answer is everything that a reply gives as its answer. It has several parts if the reply gives
// several side by side, as in "\boxed{2} or \boxed{3}".
type Answer struct {
	Parts  []Part
	Source Source // the kind of place in which the last part was found
	// Statement is all of the tag or sentence that the last part was read from.
	Statement string
}

// A Part is one of the values in an [Answer].
type Part struct {
	Text string
	Name string // x, for "x = \boxed{2}"
	Or   bool   // "or" joins this part to the previous part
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

// Find returns the final answer of a reply, or an error that says why the reply has no answer.
func Find(reply Reply, reader Reader) (Answer, error) {
	if isBareToolCall(reply.Text) {
		return Answer{}, ErrToolCall
	}
	reply.Text = withoutPrograms(reply.Text)
	markers, tooMany := findMarkers(reply.Text)
	if len(markers) > 0 {
		end := turnEnd(reply.Text, markers[0].End)
		if end < len(reply.Text) {
			reply = Reply{Text: reply.Text[:end]} // The model went on past its answer, so the answer was not cut off.
			markers, tooMany = findMarkers(reply.Text)
		}
	}
	s := search{Reply: reply, reader: reader, unmarkedEnd: len(reply.Text)}
	for i, m := range markers {
		c, found := s.read(m, markers[i+1:])
		if found {
			s.consider(c)
		}
	}
	if tooMany && !s.replacedAll {
		return Answer{}, errTooMany
	}
	return s.conclude()
}

// Boxes returns the distinct contents of the closed boxes in a worked solution. A gold does not hedge, so every box is
// a part of its answer. If the solution calls a box final or corrected, the earlier boxes are dropped.
func Boxes(solution string) []Part {
	var parts []Part
	markers, _ := findMarkers(solution)
	for _, m := range markers {
		content := strings.TrimSpace(m.content)
		if m.source != Box || m.incomplete || content == "" {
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

// appendNew appends part, unless it repeats an earlier one. The two values of "x = 1, y = 1" are both kept.
func appendNew(parts []Part, part Part) []Part {
	repeats := func(earlier Part) bool {
		namesAgree := earlier.Name == part.Name || earlier.Name == "" || part.Name == ""
		return earlier.Text == part.Text && namesAgree
	}
	if slices.ContainsFunc(parts, repeats) {
		return parts
	}
	return append(parts, part)
}

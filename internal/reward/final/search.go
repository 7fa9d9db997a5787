package final

import (
	"fmt"
	"slices"
	"strings"
)

// This file goes through the candidates of a reply in order, and keeps those that nothing later denies or replaces.

// A candidate is a possible answer, at its place in the reply.
type candidate struct {
	Span
	answer     Answer
	lead       string // the plain text of its sentence, up to the answer
	rank       int
	incomplete bool // its marker is not closed, or the reply was cut off before the answer ended
}

// A rank says how explicitly an answer is marked. A later candidate replaces an earlier candidate of a lower rank,
// even without words such as "actually".
const (
	rankInProse  = iota // "####" inside a line, or words that are not the kind of answer that is wanted
	rankPhrase          // "The answer is", or no marker
	rankEnclosed        // a box, a tag or a JSON field
	rankFinal           // any of these after "final answer"
)

// A search holds the candidates that [Find] has kept and denied so far in one reply.
type search struct {
	Reply
	reader Reader

	kept        []candidate // the candidates that have not been denied or replaced
	unclosed    *candidate  // the last candidate, if it is incomplete
	denied      bool        // some marked answer was denied
	replacedAll bool        // some candidate replaced all earlier candidates

	// An answer without a marker is looked for between these two positions.
	unmarkedStart, unmarkedEnd int
	beforeDenials              int // where the sentence of the first denied answer starts
}

// consider updates the search with the next candidate.
func (s *search) consider(c candidate) {
	s.unclosed = nil
	switch {
	case c.incomplete:
		s.unclosed = &c
	case s.isDenied(c):
		s.withdraw(c)
	case len(s.kept) == 0:
		s.kept = []candidate{c}
	default:
		s.relate(c)
	}
}

// relate appends c to the kept candidates, replaces them with c, or ignores c, as [relationOf] decides.
func (s *search) relate(c candidate) {
	earlier := s.kept[len(s.kept)-1]
	gap := Plain(s.Text[min(earlier.End, c.Start):c.Start])
	switch relationOf(earlier, c, gap) {
	case replaces:
		s.kept = []candidate{c}
		s.replacedAll = true
	case alongside:
		c.answer.Parts[0].Or = or.In(gap)
		s.kept = append(s.kept, c)
	case remark:
	}
}

// withdraw records that c is denied, and drops the earlier candidates that equal c.
// An unmarked answer can then only come after the denial.
func (s *search) withdraw(c candidate) {
	if !s.denied {
		s.beforeDenials = c.Start - len(LastSentence(s.Text[:c.Start]))
	}
	s.denied = true
	s.unmarkedStart = c.End
	s.unmarkedEnd = len(s.Text)
	s.kept = slices.DeleteFunc(s.kept, func(earlier candidate) bool {
		return Plain(earlier.answer.String()) == Plain(c.answer.String())
	})
}

// conclude returns the answer that holds at the end of the reply.
func (s *search) conclude() (Answer, error) {
	if s.unclosed != nil && !s.wasRepeating() {
		if s.Cut {
			return Answer{}, ErrCut
		}
		return Answer{}, fmt.Errorf("the %s is not closed", s.unclosed.answer.Source)
	}
	if len(s.kept) == 0 {
		err := s.takeUnmarked()
		if err != nil {
			return Answer{}, err
		}
	}
	return s.withSurroundings()
}

// wasRepeating reports whether the token limit cut off one more copy of the answer, as when a model loops.
func (s *search) wasRepeating() bool {
	if !s.Cut || len(s.kept) == 0 {
		return false
	}
	last := s.kept[len(s.kept)-1]
	gap := Plain(s.Text[min(last.End, s.unclosed.Start):s.unclosed.Start])
	return strings.HasPrefix(last.answer.String(), s.unclosed.answer.String()) &&
		!or.In(gap) && !doubts.In(gap) && !suppositions.In(gap) && !corrections.In(gap) &&
		!admissions.In(gap) && !objections.In(gap)
}

// takeUnmarked keeps the answer of a reply that has no usable marker, or returns an error that says why the reply has
// no answer.
func (s *search) takeUnmarked() error {
	errNotFound := ErrNoAnswer
	if s.denied {
		errNotFound = ErrWithdrawn
	}
	if s.Cut {
		return ErrCut
	}
	if s.denied {
		// A bold answer is kept if the denied answer was someone else's: "It is **12**. Some say \boxed{14}, but ..."
		earlier, found := s.readUnmarked(Span{0, s.beforeDenials})
		isBold := found && earlier.answer.Source == Bold
		if isBold && !s.isDenied(earlier) && attributions.In(s.Text[s.beforeDenials:s.unmarkedStart]) {
			s.kept = []candidate{earlier}
			return nil
		}
	}
	within := Span{s.unmarkedStart, max(s.unmarkedStart, s.unmarkedEnd)}
	beforeRemarks := Span{within.Start, within.Start + remarksStart(s.Text[within.Start:within.End])}
	c, found := s.readUnmarked(beforeRemarks)
	if !found {
		c, found = s.readUnmarked(within)
	}
	if !found {
		return errNotFound
	}
	if s.isDenied(c) {
		return ErrWithdrawn
	}
	s.kept = []candidate{c}
	return nil
}

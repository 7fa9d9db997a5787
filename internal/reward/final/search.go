package final

import (
	"fmt"
	"slices"
	"strings"
)

// This file goes through the candidates of a reply in order, and keeps those that still hold at its end.

// A candidate is a possible answer, at its place in the reply.
type candidate struct {
	Span
	answer Answer
	lead   string // the plain text of its sentence, up to the answer
	rank   int
	open   bool // its marker is not closed, or the reply was cut off before the answer ended
}

// A rank says how deliberately an answer is marked. A later candidate replaces an earlier one of a lower rank,
// even if no words say so.
const (
	rankInProse  = iota // "####" inside a line, or words that are not the kind of answer that is wanted
	rankPhrase          // "The answer is", or no marker
	rankEnclosed        // a box, a tag or a JSON field
	rankFinal           // any of these after "final answer"
)

// A search is the state of [Find] on one reply.
type search struct {
	Reply
	reader Reader

	kept        []candidate // the candidates that hold so far
	unclosed    *candidate  // the last candidate, if it is open
	denied      bool        // some marked answer was denied
	replacedAll bool        // some candidate replaced all before it

	// An answer without a marker is looked for between these two positions.
	unmarkedStart, unmarkedEnd int
	beforeDenials              int // where the sentence of the first denied answer starts
}

// consider takes the next candidate.
func (s *search) consider(c candidate) {
	s.unclosed = nil
	switch {
	case c.open:
		s.unclosed = &c
	case s.isDenied(c):
		s.withdraw(c)
	case len(s.kept) == 0:
		s.kept = []candidate{c}
	default:
		s.relate(c)
	}
}

// relate adds a candidate to those that are kept, puts it in their place, or passes over it.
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

// withdraw drops the earlier candidates that equal a denied one.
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

// takeUnmarked keeps the answer of a reply that has no usable marker. The error says why there is none.
func (s *search) takeUnmarked() error {
	none := ErrNoAnswer
	if s.denied {
		none = ErrWithdrawn
	}
	if s.Cut {
		return ErrCut
	}
	if s.denied {
		// A bold answer survives the denial of someone else's: "It is **12**. Some say \boxed{14}, but ..."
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
		return none
	}
	if s.isDenied(c) {
		return ErrWithdrawn
	}
	s.kept = []candidate{c}
	return nil
}

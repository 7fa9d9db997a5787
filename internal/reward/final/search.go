package final

import (
	"fmt"
	"slices"
	"strings"
)

// An offer is an answer at its place in the reply.
type offer struct {
	Span
	answer Answer
	lead   string // the plain text of its sentence, up to it
	rank   int
	open   bool // its marker is not closed, or the reply was cut before it ended
}

// A later offer replaces an earlier one of a lower rank, even if nothing says so.
const (
	rankInProse = iota // "####" inside a line, or words that are no answer of this kind
	rankPhrase
	rankEnclosed
	rankFinal
)

// A search goes through the markers of a reply from first to last.
type search struct {
	Reply
	reader Reader

	standing      []offer // the answers that hold so far
	unfinished    *offer  // the last marker, if it is open
	denied        bool    // some marked answer was denied
	startedAfresh bool    // some answer replaced all before it

	// An answer without a marker is looked for between these.
	unmarkedStart, unmarkedEnd int
	beforeDenials              int // where the sentence of the first denied answer starts
}

// take considers the next offer.
func (s *search) take(o offer) {
	s.unfinished = nil
	switch {
	case o.open:
		s.unfinished = &o
	case s.isDenied(o):
		s.withdraw(o)
	case len(s.standing) == 0:
		s.standing = []offer{o}
	default:
		s.relate(o)
	}
}

// relate adds an offer to those that stand, puts it in their place, or passes it over.
func (s *search) relate(o offer) {
	earlier := s.standing[len(s.standing)-1]
	gap := Plain(s.Text[min(earlier.End, o.Start):o.Start])
	switch relationOf(earlier, o, gap) {
	case replaces:
		s.standing, s.startedAfresh = []offer{o}, true
	case sideBySide:
		o.answer.Parts[0].Or = or.In(gap)
		s.standing = append(s.standing, o)
	case remark:
	}
}

func (s *search) withdraw(o offer) {
	if !s.denied {
		s.beforeDenials = o.Start - len(LastSentence(s.Text[:o.Start]))
	}
	s.denied, s.unmarkedStart, s.unmarkedEnd = true, o.End, len(s.Text)
	s.standing = slices.DeleteFunc(s.standing, func(earlier offer) bool {
		return Plain(earlier.answer.String()) == Plain(o.answer.String())
	})
}

// conclude returns the answer that stands at the end of the reply.
func (s *search) conclude() (Answer, error) {
	if s.unfinished != nil && !s.wasRepeating() {
		if s.Cut {
			return Answer{}, ErrCut
		}
		return Answer{}, fmt.Errorf("the %s is not closed", s.unfinished.answer.Source)
	}
	if len(s.standing) == 0 {
		err := s.takeUnmarked()
		if err != nil {
			return Answer{}, err
		}
	}
	return s.withAfterthoughts()
}

// wasRepeating reports whether the limit cut off one more copy of the answer, as in a model's loop.
func (s *search) wasRepeating() bool {
	if !s.Cut || len(s.standing) == 0 {
		return false
	}
	last := s.standing[len(s.standing)-1]
	gap := Plain(s.Text[min(last.End, s.unfinished.Start):s.unfinished.Start])
	return strings.HasPrefix(last.answer.String(), s.unfinished.answer.String()) &&
		!or.In(gap) && !doubts.In(gap) && !suppositions.In(gap) && !corrections.In(gap) &&
		!confessions.In(gap) && !objections.In(gap)
}

func (s *search) takeUnmarked() error {
	none := ErrNoAnswer
	if s.denied {
		none = ErrWithdrawn
	}
	if s.Cut {
		return ErrCut
	}
	if s.denied {
		// "It is **12**. Some say \boxed{14}, but ..."
		earlier, found := s.readUnmarked(Span{0, s.beforeDenials})
		if found && earlier.answer.Source == Bold && !s.isDenied(earlier) && attributions.In(s.Text[s.beforeDenials:s.unmarkedStart]) {
			s.standing = []offer{earlier}
			return nil
		}
	}
	within := Span{s.unmarkedStart, max(s.unmarkedStart, s.unmarkedEnd)}
	o, found := s.readUnmarked(Span{within.Start, within.Start + remarksStart(s.Text[within.Start:within.End])})
	if !found {
		o, found = s.readUnmarked(within)
	}
	if !found {
		return none
	}
	if s.isDenied(o) {
		return ErrWithdrawn
	}
	s.standing = []offer{o}
	return nil
}

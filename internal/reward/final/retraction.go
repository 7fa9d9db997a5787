package final

import (
	"strings"
	"unicode"
)

// This file reads the tail, the text after the last answer, to see whether the reply retracts that answer.

// maxFollowUps limits how many places of each kind, such as corrections, are examined in the tail.
const maxFollowUps = 64

// withSurroundings returns the kept answers, as changed by the unmarked text around them:
// with any rivals added, or replaced if the reply retracts them.
func (s *search) withSurroundings() (Answer, error) {
	first := s.kept[0]
	last := s.kept[len(s.kept)-1]
	answer := Answer{Source: last.answer.Source, Statement: last.answer.Statement}
	tail := Plain(s.Text[last.End:])
	for _, rival := range s.rivalsBefore(first, tail) {
		answer.Parts = appendNew(answer.Parts, Part{Text: rival, Or: true})
	}
	for _, c := range s.kept {
		for _, part := range c.answer.Parts {
			answer.Parts = appendNew(answer.Parts, part)
		}
	}
	if strings.Trim(tail, " .。*\r\n") == "" {
		return answer, nil
	}
	if s.Cut && isUnfinishedList(tail) {
		return Answer{}, ErrCut
	}
	from, withdrawn := s.retraction(last, tail)
	if withdrawn {
		return s.answerAfterRetraction(tail[from:])
	}
	for _, rival := range s.rivalsAfter(last, tail) {
		answer.Parts = appendNew(answer.Parts, Part{Text: rival, Or: true})
	}
	return answer, nil
}

// isUnfinishedList reports whether a tail, such as ", or", shows that another answer was about to follow.
func isUnfinishedList(tail string) bool {
	rest := strings.Trim(tail, ", ")
	return rest == "" || or.Ends(rest) && len(strings.Fields(rest)) <= 2 || and.TrimRight(rest) == ""
}

// retraction returns the position in tail at which the reply has taken its answer back.
func (s *search) retraction(last candidate, tail string) (from int, found bool) {
	if admitted := admissions.FindAll(tail); len(admitted) > 0 {
		return admitted[0].End, true
	}
	for _, span := range firstFew(objections.FindAll(tail)) {
		if isObjectionToAnswer(tail[:span.Start]) {
			return span.End, true
		}
	}
	from, found = s.revision(tail)
	if found {
		return from, true
	}
	// The tail may name the answer again, to reject it.
	own := Plain(last.answer.String())
	for _, at := range firstFew(indexAll(tail, own)) {
		mention := Span{at, at + len(own)}
		if isWhole(tail, mention) && deniesAgain(tail, mention) && s.reader.Rival(tail[at:]) == own {
			return mention.End, true
		}
	}
	return 0, false
}

// isObjectionToAnswer reports whether an objection such as "that is wrong" is about the answer. It is if the text
// between the answer and the objection has no words, or ends in an interjection such as "Wait".
func isObjectionToAnswer(between string) bool {
	between = determiners.TrimRight(between)
	if !strings.ContainsFunc(between, isAlphanumeric) {
		return true
	}
	sentence := strings.TrimLeft(LastSentence(strings.TrimRight(between, " .!")), ",，—– ")
	return sentence != "" && interjections.TrimLeft(sentence) == ""
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// revision returns the position of a new answer that has no marker, as in "Actually, it is 12".
func (s *search) revision(tail string) (from int, found bool) {
	for _, span := range firstFew(append(corrections.FindAll(tail), bareRefusals.FindAll(tail)...)) {
		after := strings.TrimLeft(tail[span.End:], ",，:：.!—– ")
		rest := revisionLinks.TrimLeft(after)
		if hasWord(interjections.TrimLeft(lastClause(tail[:span.Start]))) {
			continue // The word does not open its clause, as in "we actually used 12".
		}
		rival := s.reader.Rival(rest)
		if rival != "" && (len(rest) < len(after) || isAlone(rival, rest)) {
			return len(tail) - len(rest), true
		}
	}
	// The working may also simply go on: "Then add 2 to get 14."
	for _, span := range firstFew(resultLinks.FindAll(tail)) {
		sentence := LastSentence(tail[:span.Start])
		rest := strings.TrimLeft(tail[span.End:], " ")
		if !continuations.Starts(sentence) || suppositions.In(sentence) || remarkOpeners.In(tail[:span.Start]) {
			continue
		}
		rival := s.reader.Rival(rest)
		if rival != "" && isAlone(rival, rest) {
			return len(tail) - len(rest), true
		}
	}
	return 0, false
}

// bareRefusals include their punctuation, which sets them apart from the "no" of "no other".
var bareRefusals = Vocabulary{"no,", "no."}

// deniesAgain reports whether a later mention of the answer rejects it, as in "It is not 14" or "14 is wrong".
func deniesAgain(tail string, mention Span) bool {
	subject, negated := cutNegation(leadIn(tail, mention.Start))
	// The subject must be the answer, since "x is not 14" and "15, not 14" may be about anything.
	if negated && answerSubjects.Ends(subject) {
		return true
	}
	after := tail[mention.End:]
	return rejections.Starts(after) && !strings.HasPrefix(after, "?")
}

var answerSubjects = NewVocabulary(`it, it's, it is, that's, that is,
	answer, answer is, answer is certainly, answer is definitely, 答案`)

// answerAfterRetraction returns the new answer in text, which follows a retraction.
func (s *search) answerAfterRetraction(text string) (Answer, error) {
	text = strings.TrimLeft(text, ",，:：.。!—– ")
	if s.Cut {
		return Answer{}, ErrWithdrawn
	}
	rest := search{Reply: Reply{Text: text}, reader: s.reader, unmarkedEnd: len(text)}
	if rest.takeUnmarked() != nil {
		return Answer{}, ErrWithdrawn
	}
	last := rest.kept[0]
	tail := Plain(text[last.End:])
	// A reply that changes its mind a second time, or hedges, has no answer.
	_, withdrawn := rest.retraction(last, tail)
	if withdrawn || len(rest.rivalsBefore(last, tail))+len(rest.rivalsAfter(last, tail)) > 0 {
		return Answer{}, ErrWithdrawn
	}
	return last.answer, nil
}

// firstFew returns at most maxFollowUps items.
func firstFew[T any](items []T) []T { return items[:min(len(items), maxFollowUps)] }

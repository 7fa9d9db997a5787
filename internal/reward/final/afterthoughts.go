package final

import (
	"strings"
	"unicode"
)

// maxAfterthoughts bounds the doubts and corrections that are followed up after the last answer.
const maxAfterthoughts = 64

// withAfterthoughts returns the answers that stand, with what the unmarked text around them adds or takes back.
func (s *search) withAfterthoughts() (Answer, error) {
	first, last := s.standing[0], s.standing[len(s.standing)-1]
	answer := Answer{Source: last.answer.Source, Statement: last.answer.Statement}
	tail := Plain(s.Text[last.End:])
	for _, rival := range s.rivalsBefore(first, tail) {
		answer.Parts = appendNew(answer.Parts, Part{Text: rival, Or: true})
	}
	for _, o := range s.standing {
		for _, part := range o.answer.Parts {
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
		return s.secondThought(tail[from:])
	}
	for _, rival := range s.rivalsAfter(last, tail) {
		answer.Parts = appendNew(answer.Parts, Part{Text: rival, Or: true})
	}
	return answer, nil
}

func isUnfinishedList(tail string) bool {
	rest := strings.Trim(tail, ", ")
	return rest == "" || or.Ends(rest) && len(strings.Fields(rest)) <= 2 || and.TrimRight(rest) == ""
}

// retraction returns the place in tail from which the answer no longer holds.
func (s *search) retraction(last offer, tail string) (from int, found bool) {
	confessed := confessions.FindAll(tail)
	if len(confessed) > 0 {
		return confessed[0].End, true
	}
	for _, span := range limited(objections.FindAll(tail)) {
		if isObjectionToAnswer(tail[:span.Start]) {
			return span.End, true
		}
	}
	from, found = s.revision(tail)
	if found {
		return from, true
	}
	own := Plain(last.answer.String())
	for _, at := range limited(placesOf(tail, own)) {
		mention := Span{at, at + len(own)}
		if isWhole(tail, mention) && deniesAgain(tail, mention) && s.reader.Rival(tail[at:]) == own {
			return mention.End, true
		}
	}
	return 0, false
}

// isObjectionToAnswer decides by the text between an answer and words such as "that is wrong".
func isObjectionToAnswer(between string) bool {
	between = determiners.TrimRight(between)
	if !strings.ContainsFunc(between, isAlphanumeric) {
		return true
	}
	sentence := strings.TrimLeft(LastSentence(strings.TrimRight(between, " .!")), ",，—– ")
	return sentence != "" && interjections.TrimLeft(sentence) == ""
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// revision returns the place of a new answer that has no marker, as in "Actually, it is 12".
func (s *search) revision(tail string) (from int, found bool) {
	for _, span := range limited(append(corrections.FindAll(tail), refusals.FindAll(tail)...)) {
		after := strings.TrimLeft(tail[span.End:], ",，:：.!—– ")
		rest := revisionLinks.TrimLeft(after)
		if hasWord(interjections.TrimLeft(lastClause(tail[:span.Start]))) {
			continue
		}
		rival := s.reader.Rival(rest)
		if rival != "" && (len(rest) < len(after) || isAlone(rival, rest)) {
			return len(tail) - len(rest), true
		}
	}
	for _, span := range limited(resultLinks.FindAll(tail)) {
		sentence, rest := LastSentence(tail[:span.Start]), strings.TrimLeft(tail[span.End:], " ")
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

// refusals have their comma, which sets them apart from the "no" of "no other".
var refusals = Vocabulary{"no,", "no."}

// deniesAgain reports whether a later mention of the answer rejects it, as in "It is not 14" or "14 is wrong".
func deniesAgain(tail string, mention Span) bool {
	lead := leadIn(tail, mention.Start)
	subject, negated := cutNegation(lead)
	// "x is not 14" or "15, not 14" may be about anything.
	return negated && answerSubjects.Ends(subject) || rejections.Starts(tail[mention.End:]) && !strings.HasPrefix(tail[mention.End:], "?")
}

var answerSubjects = NewVocabulary(`it, it's, it is, that's, that is, answer, answer is, answer is certainly, answer is definitely, 答案`)

// secondThought returns the answer that a reply gives after it has taken one back.
func (s *search) secondThought(text string) (Answer, error) {
	text = strings.TrimLeft(text, ",，:：.。!—– ")
	if s.Cut {
		return Answer{}, ErrWithdrawn
	}
	rest := search{Reply: Reply{Text: text}, reader: s.reader, unmarkedEnd: len(text)}
	if rest.takeUnmarked() != nil {
		return Answer{}, ErrWithdrawn
	}
	last := rest.standing[0]
	tail := Plain(text[last.End:])
	// It is not followed further: a reply that changes its mind again has no answer.
	_, withdrawn := rest.retraction(last, tail)
	if withdrawn || len(rest.rivalsBefore(last, tail))+len(rest.rivalsAfter(last, tail)) > 0 {
		return Answer{}, ErrWithdrawn
	}
	return last.answer, nil
}

// rivalsBefore returns the answer that the text before the first one offers beside it: the 13 of "13 or 14".
func (s *search) rivalsBefore(first offer, tail string) []string {
	lead := strings.TrimSuffix(first.lead, nameSuffix(first.lead))
	lead = links.TrimRight(lead)
	before, doubted := doubts.CutSuffix(lead)
	before, joined := or.CutSuffix(links.TrimRight(before))
	doubted = doubted && (joined || first.answer.Source != Box)
	if !joined && !doubted {
		return nil
	}
	before = strings.TrimRight(before, " (")
	if strings.TrimSpace(links.TrimLeft(before)) == "" || doubted {
		// "It may be 13. Or it may be 14."
		earlier := plainBefore(s.Text, first.Start)
		earlier = strings.TrimRight(earlier[:max(0, len(earlier)-len(first.lead)+len(before))], " .。?\n")
		rival, _ := s.reader.Unmarked(LastSentence(earlier))
		if !joined && !doubts.In(earlier) && !strings.Contains(first.lead, "also") {
			rival = ""
		}
		return unlessEmpty(rival)
	}
	// "72 inches, or 6 feet" says one thing twice.
	word := lastWord(strings.TrimRight(before, ",，"))
	unit := firstWord(tail)
	if word == unit && unit != "" {
		word = lastWord(strings.TrimSuffix(strings.TrimRight(before, ",，"), unit))
	} else if first.answer.Source == Box && (strings.HasSuffix(before, ",") || !endsClause(tail)) && !either.In(before) {
		return nil
	}
	return unlessEmpty(s.reader.Rival(word))
}

var either = NewVocabulary("either, 要么")

// rivalsAfter returns the answers that the text after the last one offers beside it.
func (s *search) rivalsAfter(last offer, tail string) (rivals []string) {
	unit := firstWord(tail)
	for _, span := range limited(or.FindAll(tail)) {
		before := strings.Trim(lastClause(strings.TrimRight(tail[:span.Start], ",，(（ \n")), " .")
		rest := links.TrimLeft(tail[span.End:])
		rival := s.reader.Rival(rest)
		// With another unit, it is the same amount again.
		rivalUnit := unitOf(rival, rest)
		followsAnswer := before == "" || before == unit && span.Start <= len(unit)+4
		if rival != "" && followsAnswer && (rivalUnit == unit || before == "" && (rivalUnit == "" || !hasWord(last.answer.String()))) {
			rivals = append(rivals, rival)
		}
	}
	for _, span := range limited(doubts.FindAll(tail)) {
		rest := links.TrimLeft(strings.TrimLeft(tail[span.End:], ",，:： "))
		rival := s.reader.Rival(rest)
		if rival != "" && !strings.Contains(rival, "=") && endsGuess(strings.TrimPrefix(rest, rival), unit) {
			rivals = append(rivals, rival)
		}
	}
	for _, span := range limited(concessions.FindAll(tail)) {
		rivals = append(rivals, unlessEmpty(s.reader.Rival(lastWord(tail[:span.Start])))...)
	}
	return append(rivals, s.nextInList(last, tail)...)
}

var guessEndings = NewVocabulary("instead, too, as well, also, though, because, since, when, with, under, in that case")

// endsGuess reports whether the words after a value leave it a guess. In "Alternatively, 2 groups of 7" they go on about it.
func endsGuess(after, unit string) bool {
	after = strings.TrimPrefix(strings.TrimLeft(after, " "), unit)
	return endsClause(after) || guessEndings.Starts(after) || suppositions.Starts(after) || or.Starts(after)
}

// nextInList returns the answers that follow with nothing but a comma, a full stop or a line break before each.
func (s *search) nextInList(last offer, tail string) (rivals []string) {
	for last.answer.Source.IsMarker() && len(rivals) < maxAfterthoughts {
		line := strings.TrimPrefix(strings.TrimLeft(tail, ",，;. \r"), "\n")
		rest := withoutBullet(line)
		isBulleted := rest != line
		rest, _ = and.CutPrefix(rest)
		rest = strings.TrimLeft(rest, " ")
		separator := tail[:len(tail)-len(rest)]
		if strings.Trim(separator, " ") == "" || pleasantries.Starts(rest) {
			break
		}
		rival := s.reader.Rival(rest)
		isStep := strings.HasPrefix(rest, rival+". ") && strings.Contains(separator, "\n")
		isSentence := strings.ContainsAny(rival, "= ") && !isBulleted
		if rival == "" || !isAlone(rival, rest) || isStep || isSentence {
			break
		}
		rivals, tail = append(rivals, rival), rest[len(FirstSentence(rest)):]
	}
	return rivals
}

// unitOf returns the word that a rival ends with or is followed by, if it has a number before that.
func unitOf(rival, text string) string {
	if !strings.ContainsFunc(rival, unicode.IsDigit) {
		return ""
	}
	fields := strings.Fields(FirstSentence(text))
	if len(fields) < 2 || or.Starts(fields[1]) || doubts.Starts(fields[1]) || suppositions.Starts(fields[1]) || strings.HasSuffix(fields[0], ",") {
		return ""
	}
	return firstWord(fields[1])
}

// isAlone reports whether an answer is all of the sentence that text starts with.
func isAlone(answer, text string) bool {
	return strings.Trim(FirstSentence(text), " *_)") == strings.TrimRight(answer, ")")
}

func endsClause(tail string) bool {
	tail = strings.TrimLeft(tail, " ")
	return tail == "" || stopLength(tail) > 0 || strings.ContainsAny(tail[:1], ",;)")
}

func lastClause(text string) string {
	text = LastSentence(text)
	return text[strings.LastIndexAny(text, ",;(")+1:]
}

// firstWord returns the letters that text starts with, on its line.
func firstWord(text string) string {
	text = strings.TrimLeft(text, " ")
	if or.Starts(text) {
		return ""
	}
	return text[:len(text)-len(strings.TrimLeftFunc(text, unicode.IsLetter))]
}

// lastWord returns what follows the last space, or the last word of a script that has none.
func lastWord(text string) string {
	text = strings.TrimRight(text, " ")
	rest := strings.TrimRightFunc(text, func(r rune) bool { return !unicode.IsSpace(r) && !unicode.Is(unicode.Lo, r) && r != '=' })
	return text[len(rest):]
}

func unlessEmpty(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}

func limited[T any](items []T) []T { return items[:min(len(items), maxAfterthoughts)] }

package final

import (
	"strings"
	"unicode"
)

// This file finds rivals: answers that a reply offers beside its marked answer, such as 15 in "\boxed{14}, or maybe
// 15".
// They become parts of the answer, so that a hedge is compared as a list and cannot match a single gold.

// rivalsBefore returns the rival in the text before the first answer: the 13 of "13 or 14".
func (s *search) rivalsBefore(first candidate, tail string) []string {
	lead := links.TrimRight(strings.TrimSuffix(first.lead, nameSuffix(first.lead)))
	before, afterDoubt := doubts.CutSuffix(lead)
	before, afterOr := or.CutSuffix(links.TrimRight(before))
	// "Perhaps" without an "or" does not make a boxed answer a hedge.
	afterDoubt = afterDoubt && (afterOr || first.answer.Source != Box)
	if !afterOr && !afterDoubt {
		return nil
	}
	before = strings.TrimRight(before, " (")
	opensSentence := strings.TrimSpace(links.TrimLeft(before)) == ""
	if opensSentence || afterDoubt {
		// The rival is the last value of the text so far: "It may be 13. Or it may be 14."
		earlier := plainBefore(s.Text, first.Start)
		joiningBytes := len(first.lead) - len(before)
		earlier = strings.TrimRight(earlier[:max(0, len(earlier)-joiningBytes)], " .。?\n")
		if !afterOr && !doubts.In(earlier) && !strings.Contains(first.lead, "also") {
			return nil
		}
		rival, _ := s.reader.Unmarked(LastSentence(earlier))
		return unlessEmpty(rival)
	}
	// The rival is the word before "or". If that word is the answer's unit, as in "13 cm or 14 cm", the rival precedes
	// the unit.
	clause := strings.TrimRight(before, ",，")
	unit := firstWord(tail)
	if unit != "" && lastWord(clause) == unit {
		return unlessEmpty(s.reader.Rival(lastWord(strings.TrimSuffix(clause, unit))))
	}
	// "72 inches, or \boxed{6} feet" restates one amount, and is not a hedge.
	mayRestate := strings.HasSuffix(before, ",") || !endsClause(tail)
	if first.answer.Source == Box && mayRestate && !either.In(before) {
		return nil
	}
	return unlessEmpty(s.reader.Rival(lastWord(clause)))
}

var either = NewVocabulary("either, 要么")

// rivalsAfter returns the rivals in the text after the last answer.
func (s *search) rivalsAfter(last candidate, tail string) (rivals []string) {
	unit := firstWord(tail)
	// "14 or 15"
	for _, span := range firstFew(or.FindAll(tail)) {
		before := strings.Trim(lastClause(strings.TrimRight(tail[:span.Start], ",，(（ \n")), " .")
		rest := links.TrimLeft(tail[span.End:])
		rival := s.reader.Rival(rest)
		const punctuationBytes = 4 // around the unit
		followsAnswer := before == "" || before == unit && span.Start <= len(unit)+punctuationBytes
		if rival == "" || !followsAnswer {
			continue
		}
		// With another unit it is the same amount again, as in "72 inches, or 6 feet".
		rivalUnit := unitOf(rival, rest)
		if rivalUnit == unit || before == "" && (rivalUnit == "" || !hasWord(last.answer.String())) {
			rivals = append(rivals, rival)
		}
	}
	// "14. Maybe 15."
	for _, span := range firstFew(doubts.FindAll(tail)) {
		rest := links.TrimLeft(strings.TrimLeft(tail[span.End:], ",，:： "))
		rival := s.reader.Rival(rest)
		if rival != "" && !strings.Contains(rival, "=") && endsGuess(strings.TrimPrefix(rest, rival), unit) {
			rivals = append(rivals, rival)
		}
	}
	// "14. 15 is also possible."
	for _, span := range firstFew(concessions.FindAll(tail)) {
		rivals = append(rivals, unlessEmpty(s.reader.Rival(lastWord(tail[:span.Start])))...)
	}
	return append(rivals, s.nextInList(last, tail)...)
}

var guessEndings = NewVocabulary("instead, too, as well, also, though, because, since, when, with, under, in that case")

// endsGuess reports whether the words after a value show that the value is a guess. In "Alternatively, 2 groups of 7",
// the 2 is not a guess, and only starts another explanation.
func endsGuess(after, unit string) bool {
	after = strings.TrimPrefix(strings.TrimLeft(after, " "), unit)
	return endsClause(after) || guessEndings.Starts(after) || suppositions.Starts(after) || or.Starts(after)
}

// nextInList returns the answers that follow with nothing but a comma, a full stop or a line break before each.
func (s *search) nextInList(last candidate, tail string) (rivals []string) {
	for last.answer.Source.IsMarker() && len(rivals) < maxFollowUps {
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
		isStep := strings.HasPrefix(rest, rival+". ") && strings.Contains(separator, "\n") // "1. Add the tens"
		isSentence := strings.ContainsAny(rival, "= ") && !isBulleted
		if rival == "" || !isAlone(rival, rest) || isStep || isSentence {
			break
		}
		rivals = append(rivals, rival)
		tail = rest[len(FirstSentence(rest)):]
	}
	return rivals
}

// unitOf returns the word after a rival's number in text, or "".
func unitOf(rival, text string) string {
	if !strings.ContainsFunc(rival, unicode.IsDigit) {
		return ""
	}
	fields := strings.Fields(FirstSentence(text))
	if len(fields) < 2 || strings.HasSuffix(fields[0], ",") {
		return ""
	}
	word := fields[1]
	if or.Starts(word) || doubts.Starts(word) || suppositions.Starts(word) {
		return ""
	}
	return firstWord(word)
}

// isAlone reports whether an answer is all of the sentence that text starts with.
func isAlone(answer, text string) bool {
	return strings.Trim(FirstSentence(text), " *_)") == strings.TrimRight(answer, ")")
}

// endsClause reports whether tail is empty, or starts with punctuation that ends a clause.
func endsClause(tail string) bool {
	tail = strings.TrimLeft(tail, " ")
	return tail == "" || stopLength(tail) > 0 || strings.ContainsAny(tail[:1], ",;)")
}

// lastClause returns the last sentence of text from its last comma, semicolon or open bracket on.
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

// lastWord returns the end of text from its last space, equals sign or Chinese character on.
func lastWord(text string) string {
	text = strings.TrimRight(text, " ")
	isInWord := func(r rune) bool { return !unicode.IsSpace(r) && !unicode.Is(unicode.Lo, r) && r != '=' }
	return text[len(strings.TrimRightFunc(text, isInWord)):]
}

// unlessEmpty returns text as a list of one, or nil if it is empty.
func unlessEmpty(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}

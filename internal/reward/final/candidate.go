package final

import (
	"strings"
	"unicode"
)

// This file reads the candidate at each marker. search.go decides which candidates are kept.

// read returns the candidate at a marker. It reports false for an empty box, a heading or a comment on the answer.
func (s *search) read(m marker, later []marker) (candidate, bool) {
	if m.source.encloses() {
		return s.readEnclosed(m)
	}
	line := lineAfter(s.Text, m.End)
	sentence := FirstSentence(s.Text[line.Start:line.End])
	if len(later) > 0 && later[0].Start < line.Start+len(sentence) {
		return s.readBefore(m, later[0], Span{line.Start, max(line.Start, later[0].Start)})
	}
	if m.source == Hashes && s.isHeading(m, line) {
		return candidate{}, false
	}
	c, found := s.readStatement(m, line)
	if found {
		c.incomplete = s.Cut && !isComplete(s.Text, c.Span, line.Start+len(sentence))
	}
	return c, found
}

// readBefore reads a sentence that contains the next marker too. Usually only the next marker has an answer. Marker m
// has its own only if the two stand side by side, as in "Answer: 12 or \boxed{14}" and "#### 12 #### 14".
func (s *search) readBefore(m, next marker, words Span) (candidate, bool) {
	first := s.Text[words.Start:words.End]
	ors := or.FindAll(first)
	if len(ors) > 0 {
		first = first[:ors[0].Start]
	} else if next.source != m.source || hasWord(first) {
		return candidate{}, false
	}
	first = strings.TrimRight(first, " *,;")
	if first == "" || s.reader.Rival(first) != first {
		return candidate{}, false
	}
	return s.candidate(Span{words.Start, words.Start + len(first)}, singleAnswer(first, m.source), rankPhrase), true
}

// placeholders are what instructions put in a box, and what models then copy.
var placeholders = NewVocabulary(`answer, your answer, final answer, your final answer, the answer,
	answer here, your answer here, ..., …, \dots, \ldots, \cdots`)

// readEnclosed reads the candidate in a box, a tag or a JSON field.
func (s *search) readEnclosed(m marker) (candidate, bool) {
	content := strings.TrimSpace(m.content)
	answer := singleAnswer(content, m.source)
	if m.incomplete {
		return candidate{Span: m.Span, answer: answer, incomplete: true}, true
	}
	rest, _ := placeholders.CutPrefix(strings.Trim(Plain(content), "<>[] "))
	if rest == "" && !strings.ContainsAny(content, "[]") {
		return candidate{}, false
	}
	rank := rankEnclosed
	if m.source != Box {
		// A tag may hold a whole sentence, and markers of its own.
		inner, err := Find(Reply{Text: content}, s.reader)
		if err == nil {
			answer.Parts = inner.Parts
		}
		// A <solution> tag holds the model's working, unless it contains only an answer, or a marker.
		const (
			tagBytes    = 20 // enough for the name of any tag
			answerWords = 3
		)
		isSolutionTag := strings.Contains(lowerCase(s.Text[m.Start:min(m.End, m.Start+tagBytes)]), "solution")
		isWorking := isSolutionTag && len(strings.Fields(content)) > answerWords
		if isWorking && !inner.Source.IsMarker() {
			rank = rankInProse
		}
	}
	c := s.candidate(m.Span, answer, rank)
	if m.source == Box {
		c.answer.Parts[0].Name = nameBefore(c.lead)
	}
	return c, true
}

// readStatement reads the answer after a phrase or "####".
func (s *search) readStatement(m marker, line Span) (candidate, bool) {
	text := s.Text[line.Start:line.End]
	sentence := FirstSentence(text)
	rank := rankPhrase
	if m.source == Hashes && !startsLine(s.Text, m.Start) {
		rank = rankInProse
	}
	// at returns a part of the line as the candidate.
	at := func(answer string) (candidate, bool) {
		start := line.Start + max(0, strings.Index(text, answer))
		c := s.candidate(Span{start, min(line.End, start+len(answer))}, singleAnswer(answer, m.source), rank)
		c.answer.Statement = sentence
		return c, true
	}

	isComment := !m.isLabel && m.source == Phrase && comments.Starts(Claim(sentence))
	hasAnswer := len(s.kept) > 0
	lead := leadIn(s.Text, m.Start)
	// "If order mattered, the answer would be 28" is about another problem.
	saysWould := strings.Contains(s.Text[m.Start:m.End], "would")
	isCounterfactual := saysWould && counterfactuals.In(lead) || variations.In(lead)
	if hasAnswer && (isComment || isCounterfactual) {
		return candidate{}, false
	}
	// After an answer, "the answer is" mostly starts a comment.
	isAside := hasAnswer && !m.isLabel && m.source == Phrase && !corrections.In(lead)
	if isAside && s.reader.Rival(text) == "" {
		return candidate{}, false
	}
	if denied := s.deniedNumber(sentence); denied != "" {
		return at(denied)
	}
	stated := s.reader.Stated(text)
	switch {
	case stated != "":
		return at(stated)
	case isComment: // In "The answer is correct", the answer came earlier, so the search for it stops here.
		s.unmarkedEnd = min(s.unmarkedEnd, m.Start-len(LastSentence(s.Text[:m.Start])))
		return candidate{}, false
	case isDisbelieved(lead): // Return the candidate, so that consider records it as denied.
		return at(Claim(sentence))
	case hasAnswer && !m.isLabel && !corrections.In(lead):
		return candidate{}, false
	case m.isLabel && headsWholeSolution(s.Text, m, line.Start+len(sentence)):
		return candidate{}, false
	}
	if or.In(Claim(sentence)) { // Keep all of a hedge such as "12 or 14", and not only its last value.
		return at(Claim(sentence))
	}
	// The answer may come later in the sentence: "Answer: She has 42 apples."
	c, found := s.readUnmarked(Span{line.Start, line.Start + mainClauseEnd(sentence)})
	if found {
		c.answer.Source = m.source
		c.rank = max(rank, c.rank)
		return c, true
	}
	// "The answer is anyone's guess" is a wrong answer. It becomes the candidate, so that no number from the working
	// is taken instead.
	if !hasAnswer && sentence != "" && !strings.ContainsFunc(s.Text[line.Start:], unicode.IsDigit) {
		rank = rankInProse
		return at(Claim(sentence))
	}
	return candidate{}, false
}

// deniedNumber returns the 183 of "not 183, though half of 365 is tempting", or "".
// It becomes the candidate, to be dropped as denied, so that no later number of the sentence is taken instead.
func (s *search) deniedNumber(sentence string) string {
	rest, isNegated := negations.CutPrefix(sentence)
	if !isNegated || strings.Contains(rest, " but ") {
		return ""
	}
	denied := s.reader.Rival(strings.TrimLeft(rest, " "))
	if !strings.ContainsFunc(denied, unicode.IsDigit) {
		return ""
	}
	return denied
}

// readUnmarked asks the reader for the answer in a part of the reply. For "14, not 15" it returns 14.
func (s *search) readUnmarked(within Span) (candidate, bool) {
	find := func(within Span) (candidate, bool) {
		text := s.Text[within.Start:within.End]
		answer, source := s.reader.Unmarked(text)
		if answer == "" {
			return candidate{}, false
		}
		start := within.Start + max(0, lastWhole(text, answer))
		c := s.candidate(Span{start, min(within.End, start+len(answer))}, singleAnswer(answer, source), rankPhrase)
		c.answer.Statement = strings.TrimSpace(text)
		return c, true
	}
	c, found := find(within)
	if !found || !isNegated(c.lead) {
		return c, found
	}
	// The last value is negated, so the answer may be the previous value in the same sentence.
	sentence := Span{max(within.Start, c.Start-len(LastSentence(s.Text[:c.Start]))), c.Start}
	earlier, found := find(sentence)
	if found && isOnlyContrast(Plain(s.Text[earlier.End:c.Start])) {
		return earlier, true
	}
	return c, true
}

// candidate returns an answer as a candidate, with its lead. Words such as "final answer" raise its rank.
func (s *search) candidate(span Span, answer Answer, rank int) candidate {
	lead := leadIn(s.Text, span.Start)
	if finals.In(lead) || lead == "" && finals.In(lineBefore(s.Text, span.Start)) {
		rank = rankFinal
	}
	return candidate{Span: span, answer: answer, lead: lead, rank: rank}
}

func singleAnswer(text string, source Source) Answer {
	return Answer{Parts: []Part{{Text: text}}, Source: source, Statement: text}
}

// lineAfter returns the first non-empty line at or after from. If a displayed formula starts there, it returns the
// formula's content, which may span several lines.
func lineAfter(text string, from int) Span {
	rest := strings.TrimLeft(text[from:], " \t\r\n*_")
	if strings.Contains(text[from:len(text)-len(rest)], "\n") {
		rest = withoutBullet(rest)
	}
	start := len(text) - len(rest)
	// Keep one byte more than MaxBytes, so that a verifier can see that the answer is too long.
	rest = rest[:min(len(rest), MaxBytes+1)]
	for _, display := range []delimiter{{"$$", "$$"}, {`\[`, `\]`}} {
		inside, opens := strings.CutPrefix(rest, display.open)
		length := strings.Index(inside, display.close)
		if opens && length >= 0 {
			formula := strings.TrimSpace(inside[:length])
			start += len(display.open) + strings.Index(inside, formula)
			return Span{start, start + len(formula)}
		}
	}
	for _, end := range []string{"\n", "\r", "</", "<|"} {
		rest, _, _ = strings.Cut(rest, end)
	}
	return Span{start, start + len(rest)}
}

func withoutBullet(line string) string {
	for _, bullet := range []string{"- ", "* ", "• ", "> "} {
		line = strings.TrimPrefix(line, bullet)
	}
	return line
}

var headings = NewVocabulary(`step, part, case, method, approach, solution, analysis, explanation, reasoning,
	conclusion, summary, result, final, answer, problem, question, given, verification, check, example, note`)

// isHeading reports whether "####" starts a Markdown heading, as in "#### Step 2", and not an answer, as in "#### 42".
// A heading has words that are not an answer, and more text follows it.
func (s *search) isHeading(m marker, line Span) bool {
	if !startsLine(s.Text, m.Start) || strings.TrimSpace(s.Text[line.End:]) == "" {
		return false
	}
	title := s.Text[line.Start:line.End]
	afterNumber := strings.TrimLeft(title, "0123456789")
	if strings.HasPrefix(afterNumber, ". ") || strings.HasPrefix(afterNumber, ") ") {
		return hasWord(afterNumber)
	}
	startsWithWord := strings.IndexFunc(title, unicode.IsLetter) == 0 && hasWord(title)
	return startsWithWord && (headings.Starts(title) || s.reader.Rival(title) != title)
}

// headsWholeSolution reports whether a label heads a whole solution, as in "A: She has 12 eggs. She buys 30. ...".
func headsWholeSolution(text string, m marker, sentenceEnd int) bool {
	before := strings.TrimSpace(text[:m.Start])
	startsReply := !hasWord(before) && !finals.In(text[:m.End])
	return startsReply && strings.ContainsFunc(text[sentenceEnd:], unicode.IsDigit)
}

// isComplete reports whether a stated answer had ended before the reply was truncated. A final "14." is incomplete,
// since it might have continued as 14.5.
func isComplete(text string, answer Span, sentenceEnd int) bool {
	after := text[sentenceEnd:]
	if after == "." {
		return !unicode.IsDigit(rune(text[sentenceEnd-1]))
	}
	if after != "" {
		return true
	}
	line := text[strings.LastIndex(text[:answer.Start], "\n")+1:]
	closes := func(mark string) bool { return strings.HasSuffix(line, mark) && strings.Count(line, mark)%2 == 0 }
	return closes("**") || closes("$") || strings.HasSuffix(line, `\)`)
}

// lastWhole returns the last position at which part is a whole word or number in text. Failing that, it returns the
// last position of part, or -1.
func lastWhole(text, part string) int {
	last := strings.LastIndex(text, part)
	at := last
	for tries := 0; at >= 0 && tries < maxFollowUps; tries++ {
		if isWhole(text, Span{at, at + len(part)}) {
			return at
		}
		at = strings.LastIndex(text[:at+len(part)-1], part)
	}
	return last
}

// isWhole reports whether a span is not part of a longer word or number.
func isWhole(text string, span Span) bool {
	isDigit := func(at int) bool { return at >= 0 && at < len(text) && '0' <= text[at] && text[at] <= '9' }
	touchesDigit := isDigit(span.Start-1) || isDigit(span.End)
	return !touchesDigit && isBoundary(text, span.Start) && isBoundary(text, span.End)
}

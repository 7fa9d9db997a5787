package final

import (
	"strings"
	"unicode"
)

// This file reads what each marker offers. search.go decides which offers stand.

// read returns what a marker offers. An empty box, a heading and a comment on the answer offer nothing.
func (s *search) read(m marker, later []marker) (offer, bool) {
	if m.source.encloses() {
		return s.readEnclosed(m)
	}
	line := lineAfter(s.Text, m.End)
	sentence := FirstSentence(s.Text[line.Start:line.End])
	if len(later) > 0 && later[0].Start < line.Start+len(sentence) {
		return s.readBefore(m, later[0], Span{line.Start, max(line.Start, later[0].Start)})
	}
	if m.source == Hashes && s.isHeading(m, line) {
		return offer{}, false
	}
	o, found := s.readStatement(m, line)
	if found {
		o.open = s.Cut && !isComplete(s.Text, o.Span, line.Start+len(sentence))
	}
	return o, found
}

// readBefore reads a sentence up to the next marker in it. That one has the answer, unless the two
// stand side by side, as in "Answer: 12 or \boxed{14}" and "#### 12 #### 14".
func (s *search) readBefore(m, next marker, words Span) (offer, bool) {
	first := s.Text[words.Start:words.End]
	joints := or.FindAll(first)
	if len(joints) > 0 {
		first = first[:joints[0].Start]
	} else if next.source != m.source || hasWord(first) {
		return offer{}, false
	}
	first = strings.TrimRight(first, " *,;")
	if first == "" || s.reader.Rival(first) != first {
		return offer{}, false
	}
	return s.offer(Span{words.Start, words.Start + len(first)}, single(first, m.source), rankPhrase), true
}

// placeholders are what instructions put in a box, and models repeat.
var placeholders = NewVocabulary(`answer, your answer, final answer, your final answer, the answer, answer here, your answer here, ..., …, \dots, \ldots, \cdots`)

func (s *search) readEnclosed(m marker) (offer, bool) {
	content := strings.TrimSpace(m.content)
	answer := single(content, m.source)
	if m.open {
		return offer{Span: m.Span, answer: answer, open: true}, true
	}
	rest, _ := placeholders.CutPrefix(strings.Trim(Plain(content), "<>[] "))
	if rest == "" && !strings.ContainsAny(content, "[]") {
		return offer{}, false
	}
	rank := rankEnclosed
	if m.source != Box {
		// A tag may hold a whole sentence, and markers of its own.
		inner, err := Find(Reply{Text: content}, s.reader)
		if err == nil {
			answer.Parts = inner.Parts
		}
		// A solution is the working, unless it is nothing but an answer or marks one.
		isWorking := strings.Contains(fold(s.Text[m.Start:min(m.End, m.Start+20)]), "solution") && len(strings.Fields(content)) > 3
		if isWorking && !inner.Source.IsMarker() {
			rank = rankInProse
		}
	}
	o := s.offer(m.Span, answer, rank)
	if m.source == Box {
		o.answer.Parts[0].Name = nameBefore(o.lead)
	}
	return o, true
}

// readStatement reads the answer after a phrase or "####".
func (s *search) readStatement(m marker, line Span) (offer, bool) {
	text := s.Text[line.Start:line.End]
	sentence := FirstSentence(text)
	rank := rankPhrase
	if m.source == Hashes && !startsLine(s.Text, m.Start) {
		rank = rankInProse
	}
	at := func(answer string) (offer, bool) {
		start := line.Start + max(0, strings.Index(text, answer))
		o := s.offer(Span{start, min(line.End, start+len(answer))}, single(answer, m.source), rank)
		o.answer.Statement = sentence
		return o, true
	}

	isComment := !m.isLabel && m.source == Phrase && comments.Starts(Claim(sentence))
	hasAnswer := len(s.standing) > 0
	lead := leadIn(s.Text, m.Start)
	// "If order mattered, the answer would be 28" is about another problem.
	isCounterfactual := strings.Contains(s.Text[m.Start:m.End], "would") && counterfactuals.In(lead) || variations.In(lead)
	if hasAnswer && (isComment || isCounterfactual) {
		return offer{}, false
	}
	// After an answer, "the answer is" mostly starts a comment.
	isAside := hasAnswer && !m.isLabel && m.source == Phrase && !corrections.In(lead)
	if isAside && s.reader.Rival(text) == "" {
		return offer{}, false
	}
	// Of "not 183, though half of 365 is tempting", the number is taken, to be denied.
	rest, isNegated := negations.CutPrefix(sentence)
	denied := ""
	if isNegated && !strings.Contains(rest, " but ") {
		denied = s.reader.Rival(strings.TrimLeft(rest, " "))
	}
	if strings.ContainsFunc(denied, unicode.IsDigit) {
		return at(denied)
	}
	stated := s.reader.Stated(text)
	switch {
	case stated != "":
		return at(stated)
	case isComment:
		s.unmarkedEnd = min(s.unmarkedEnd, m.Start-len(LastSentence(s.Text[:m.Start])))
		return offer{}, false
	case isDisbelieved(lead):
		return at(Claim(sentence))
	case hasAnswer && !m.isLabel && !corrections.In(lead):
		return offer{}, false
	case m.isLabel && opensWorking(s.Text, m, line.Start+len(sentence)):
		return offer{}, false
	}
	if or.In(Claim(sentence)) { // its last value would be one of several
		return at(Claim(sentence))
	}
	o, found := s.readUnmarked(Span{line.Start, line.Start + mainClauseEnd(sentence)})
	if found {
		o.answer.Source, o.rank = m.source, max(rank, o.rank)
		return o, true
	}
	// "The answer is anyone's guess" is wrong, and the numbers in the working do not stand in for it.
	if !hasAnswer && sentence != "" && !strings.ContainsFunc(s.Text[line.Start:], unicode.IsDigit) {
		rank = rankInProse
		return at(Claim(sentence))
	}
	return offer{}, false
}

// readUnmarked asks the reader for the answer in a part of the reply. Of "14, not 15" it gives 14.
func (s *search) readUnmarked(within Span) (offer, bool) {
	find := func(within Span) (offer, bool) {
		text := s.Text[within.Start:within.End]
		answer, source := s.reader.Unmarked(text)
		if answer == "" {
			return offer{}, false
		}
		start := within.Start + max(0, lastWhole(text, answer))
		o := s.offer(Span{start, min(within.End, start+len(answer))}, single(answer, source), rankPhrase)
		o.answer.Statement = strings.TrimSpace(text)
		return o, true
	}
	o, found := find(within)
	if !found || !isNegated(o.lead) {
		return o, found
	}
	sentence := Span{max(within.Start, o.Start-len(LastSentence(s.Text[:o.Start]))), o.Start}
	earlier, found := find(sentence)
	if found && setsAgainst(Plain(s.Text[earlier.End:o.Start])) {
		return earlier, true
	}
	return o, true
}

func (s *search) offer(span Span, answer Answer, rank int) offer {
	lead := leadIn(s.Text, span.Start)
	if finals.In(lead) || lead == "" && finals.In(lineBefore(s.Text, span.Start)) {
		rank = rankFinal
	}
	return offer{Span: span, answer: answer, lead: lead, rank: rank}
}

func single(text string, source Source) Answer {
	return Answer{Parts: []Part{{Text: text}}, Source: source, Statement: text}
}

// lineAfter returns the line that starts at or after from, or the displayed formula that does.
func lineAfter(text string, from int) Span {
	rest := strings.TrimLeft(text[from:], " \t\r\n*_")
	if strings.Contains(text[from:len(text)-len(rest)], "\n") {
		rest = withoutBullet(rest)
	}
	start := len(text) - len(rest)
	// One byte over the limit is enough for a verifier to refuse it.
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

var headings = NewVocabulary(`step, part, case, method, approach, solution, analysis, explanation, reasoning, conclusion,
	summary, result, final, answer, problem, question, given, verification, check, example, note`)

// isHeading tells "#### Step 2" from "#### 42": a heading has words that are no answer, and more text follows it.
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

// opensWorking reports whether a label heads a whole solution, as in "A: She has 12 eggs. She buys 30. ...".
func opensWorking(text string, m marker, sentenceEnd int) bool {
	before := strings.TrimSpace(text[:m.Start])
	startsReply := !hasWord(before) && !finals.In(text[:m.End])
	return startsReply && strings.ContainsFunc(text[sentenceEnd:], unicode.IsDigit)
}

// isComplete reports whether a cut reply shows that a stated answer had ended. "14." may go on as 14.5.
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

// lastWhole returns the last place of part in text, if possible one where it stands whole, or -1.
func lastWhole(text, part string) int {
	last := strings.LastIndex(text, part)
	for at, tries := last, 0; at >= 0 && tries < maxAfterthoughts; tries++ {
		if isWhole(text, Span{at, at + len(part)}) {
			return at
		}
		at = strings.LastIndex(text[:at+len(part)-1], part)
	}
	return last
}

// isWhole reports whether a span is no piece of a longer word or number.
func isWhole(text string, span Span) bool {
	isDigit := func(at int) bool { return at >= 0 && at < len(text) && '0' <= text[at] && text[at] <= '9' }
	return isBoundary(text, span.Start) && isBoundary(text, span.End) && !isDigit(span.Start-1) && !isDigit(span.End)
}

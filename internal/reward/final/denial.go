package final

import (
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file reads the sentence around a candidate, to see whether the reply really asserts it.
// The lead of a candidate is the part of its sentence that precedes it: "It is not", in "It is not 14".

// contextBytes is how much text before and after an answer is searched for words that deny or qualify it.
const contextBytes = 320

// leadIn returns the lead of the answer at a position, as plain text. The lead may be on an earlier line.
func leadIn(text string, at int) string {
	// Plain is slow, so the text before the sentence is cut off first.
	before := text[max(0, at-contextBytes):at]
	words := strings.TrimSuffix(strings.TrimRight(before, " "), `\displaystyle`)
	words = strings.TrimRight(words, " \t\r\n*_$`\\[(")
	sentence := before[len(words)-len(LastSentence(words)):]
	return strings.TrimSpace(LastSentence(strings.TrimRight(Plain(sentence), " \t\r\n*_")))
}

// lineBefore returns the last line with any text before a place.
func lineBefore(text string, at int) string {
	before := plainBefore(text, at)
	return before[strings.LastIndex(before, "\n")+1:]
}

// plainBefore returns the plain text that comes before a position.
func plainBefore(text string, at int) string {
	return strings.TrimRight(Plain(text[max(0, at-contextBytes):at]), " \t\r\n*_")
}

// textAfter returns the plain text that follows a position.
func textAfter(text string, at int) string {
	return strings.TrimLeft(Plain(text[at:min(len(text), at+contextBytes)]), " \t*_")
}

// isDenied reports whether the sentence around a candidate says that it is not the answer.
func (s *search) isDenied(c candidate) bool {
	if isNegated(c.lead) || isBounded(c.lead) || isDisbelieved(c.lead) || isSupposed(c.lead) {
		return true
	}
	if c.answer.Source == Box && isInFormula(s.Text[max(0, c.Start-contextBytes):c.Start], c.lead) {
		return true
	}
	after, _, _ := strings.Cut(textAfter(s.Text, c.End), "\n")
	if after == "" || after == "." {
		return false
	}
	isRejected := rejections.Starts(asides.TrimLeft(strings.TrimLeft(after, ",，)—– ")))
	return isRejected || c.answer.Source == Box && isOperand(after)
}

// isNegated reports whether a lead ends in a negation, as "It is not" and "x ≠" do.
func isNegated(lead string) bool {
	lead = strings.TrimSuffix(strings.TrimRight(lead, ` *_"'`), nameSuffix(lead))
	if strings.HasSuffix(lead, "~~") { // An odd number of these leaves the answer struck out.
		return strings.Count(lead, "~~")%2 == 1
	}
	_, found := cutNegation(lead)
	return found || strings.HasSuffix(lead, " !=") // Without the space, "2!=" ends in a factorial.
}

// cutNegation returns text without the "not" or "cannot be equal to" that it ends in.
func cutNegation(text string) (before string, found bool) {
	for linked := true; linked; {
		before, found = negations.CutSuffix(text)
		if found {
			return before, true
		}
		text, linked = negationLinks.CutSuffix(text)
	}
	return text, false
}

// isBounded reports whether a lead makes the value a bound, as "It is more than" does.
func isBounded(lead string) bool {
	if strings.HasSuffix(lead, "answer is at most") || strings.HasSuffix(lead, "answer is at least") {
		return true
	}
	before, found := bounds.CutSuffix(lead)
	return found && !looseBounds.Ends(before)
}

// isDisbelieved reports whether a lead doubts the value or attributes it to others, as "I don't think it is" and "Some
// say" do.
func isDisbelieved(lead string) bool {
	found := disbeliefs.FindAll(lead)
	if len(found) == 0 {
		found = attributions.FindAll(lead)
	}
	return len(found) > 0 && !clauseBreaks.In(lead[found[len(found)-1].End:])
}

// isSupposed reports whether a lead makes the value a hypothesis, as "Suppose the answer is" does.
func isSupposed(lead string) bool { return supposers.Ends(supposerLinks.TrimRight(lead)) }

var (
	// \sqrt{, "2 +", "x <", "between 3 and"
	operationBefore = lazy.Regexp(`(?:\\sqrt\{|\\[dt]?frac\{|\}\{|\\(?:pm|times|cdot)|[\d)}] *[+×]|` +
		`(?:=|\bis) *-|\b[a-z] [<>]|\bis (?:negative|minus)|\bbetween \S+ and)$`)
	// "+ 2", "- 2 =", "or more"
	operationAfter = lazy.Regexp(`^(?:(?:[+/×^]|\\div|\\times|\\cdot) *\{?\d|- *\d+ *(?:$|[=.])|` +
		`\\sqrt|or (?:more|less|fewer|so)\b)`)
)

// isInFormula reports whether a box is an operand in a larger formula, as in "2 \times \boxed{14}".
func isInFormula(before, lead string) bool {
	if strings.HasSuffix(before, "-") {
		return true
	}
	const operationBytes = 32
	end := lead[max(0, len(lead)-operationBytes):]
	// Nearly every box follows "=", "is", a colon or nothing, so the regexp is seldom needed.
	isUsual := end == "" || strings.HasSuffix(end, "=") || strings.HasSuffix(end, " is") || strings.HasSuffix(end, ":")
	return !isUsual && operationBefore().MatchString(end)
}

// isOperand reports whether the text after a box continues a calculation, as "+ 2" does. A following power of ten
// counts as a unit, and not as a calculation.
func isOperand(after string) bool {
	start := after[:min(len(after), len(` \times 10^{`))]
	return operationAfter().MatchString(after) && !strings.Contains(start, "10^")
}

// isOnlyContrast reports whether the words between two values are only ", not" or the like, as in "14, not 15".
func isOnlyContrast(gap string) bool {
	before, found := cutNegation(gap)
	before = strings.TrimSpace(before)
	const mostWords = 3
	if !found || len(strings.Fields(before)) > mostWords {
		return false
	}
	return before == "" || strings.ContainsAny(before, ",，(—") || and.Ends(before) || contrasts.Ends(before)
}

// namePattern matches the "x =", "x_1 =" or "f(x) =" that a lead ends in, with the name as a group.
var namePattern = lazy.Regexp(`(?:^|[\s,，;:(])((?:[A-Za-z]|\\[a-z]+)(?:_\{?\w+\}?)?(?:\([a-z]\))?) *= *$`)

// nameBefore returns the variable of a lead-in that ends in "x =".
func nameBefore(lead string) string {
	if !strings.HasSuffix(lead, "=") {
		return ""
	}
	const nameBytes = 24
	match := namePattern().FindStringSubmatch(lead[max(0, len(lead)-nameBytes):])
	if match == nil {
		return ""
	}
	return match[1]
}

// nameSuffix returns the "x =" that lead ends in, if it does.
func nameSuffix(lead string) string {
	name := nameBefore(lead)
	if name == "" {
		return ""
	}
	return lead[strings.LastIndex(lead, name):]
}

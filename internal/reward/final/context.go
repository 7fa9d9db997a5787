package final

import (
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// contextBytes is how much text before and after an answer may say what is meant by it.
const contextBytes = 320

// leadIn returns the plain text of the sentence that leads up to a place, which may be on an earlier line.
func leadIn(text string, at int) string {
	// Making text plain is dear, so what precedes the sentence is cut off first.
	before := text[max(0, at-contextBytes):at]
	words := strings.TrimRight(strings.TrimSuffix(strings.TrimRight(before, " "), `\displaystyle`), " \t\r\n*_$`\\[(")
	sentence := before[len(words)-len(LastSentence(words)):]
	return strings.TrimSpace(LastSentence(strings.TrimRight(Plain(sentence), " \t\r\n*_")))
}

// lineBefore returns the last line with any text before a place.
func lineBefore(text string, at int) string {
	before := plainBefore(text, at)
	return before[strings.LastIndex(before, "\n")+1:]
}

func plainBefore(text string, at int) string {
	return strings.TrimRight(Plain(text[max(0, at-contextBytes):at]), " \t\r\n*_")
}

// sequel returns the plain text that follows a place.
func sequel(text string, at int) string {
	return strings.TrimLeft(Plain(text[at:min(len(text), at+contextBytes)]), " \t*_")
}

// isDenied reports whether the sentence around an offer says that it is not the answer.
func (s *search) isDenied(o offer) bool {
	if isNegated(o.lead) || isBounded(o.lead) || isDisbelieved(o.lead) || isSupposed(o.lead) {
		return true
	}
	if o.answer.Source == Box && isInFormula(s.Text[max(0, o.Start-contextBytes):o.Start], o.lead) {
		return true
	}
	after, _, _ := strings.Cut(sequel(s.Text, o.End), "\n")
	if after == "" || after == "." {
		return false
	}
	return rejections.Starts(asides.TrimLeft(strings.TrimLeft(after, ",，)—– "))) || o.answer.Source == Box && isOperand(after)
}

func isNegated(lead string) bool {
	lead = strings.TrimSuffix(strings.TrimRight(lead, ` *_"'`), nameSuffix(lead))
	if strings.HasSuffix(lead, "~~") { // it closes a struck-out text, if it does not open one
		return strings.Count(lead, "~~")%2 == 1
	}
	_, found := cutNegation(lead)
	return found || strings.HasSuffix(lead, " !=") // but "2!=" ends in a factorial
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

func isBounded(lead string) bool {
	if strings.HasSuffix(lead, "answer is at most") || strings.HasSuffix(lead, "answer is at least") {
		return true
	}
	before, found := bounds.CutSuffix(lead)
	return found && !looseBounds.Ends(before)
}

func isDisbelieved(lead string) bool {
	found := disbeliefs.FindAll(lead)
	if len(found) == 0 {
		found = attributions.FindAll(lead)
	}
	return len(found) > 0 && !clauseBreaks.In(lead[found[len(found)-1].End:])
}

// isSupposed reports whether a lead-in only tries an answer out, or reports another's.
func isSupposed(lead string) bool { return supposers.Ends(supposerLinks.TrimRight(lead)) }

var (
	operationBefore = lazy.Regexp(`(?:\\sqrt\{|\\[dt]?frac\{|\}\{|\\(?:pm|times|cdot)|[\d)}] *[+×]|(?:=|\bis) *-|\b[a-z] [<>]|` +
		`\bis (?:negative|minus)|\bbetween \S+ and)$`)
	operationAfter = lazy.Regexp(`^(?:(?:[+/×^]|\\div|\\times|\\cdot) *\{?\d|- *\d+ *(?:$|[=.])|\\sqrt|or (?:more|less|fewer|so)\b)`)
)

// isInFormula reports whether a box is only a part of what the text before it began, as in "2 \times \boxed{14}".
func isInFormula(before, lead string) bool {
	if strings.HasSuffix(before, "-") {
		return true
	}
	end := lead[max(0, len(lead)-32):]
	// Nearly every box follows one of these, and is spared the pattern.
	return end != "" && !strings.HasSuffix(end, "=") && !strings.HasSuffix(end, " is") && !strings.HasSuffix(end, ":") &&
		operationBefore().MatchString(end)
}

// isOperand reports whether the text after a box goes on to calculate with it. A power of ten is a unit's.
func isOperand(after string) bool {
	return operationAfter().MatchString(after) && !strings.Contains(after[:min(len(after), 12)], "10^")
}

// setsAgainst reports whether the words between two answers are only ", not" or the like.
func setsAgainst(gap string) bool {
	before, found := cutNegation(gap)
	before = strings.TrimSpace(before)
	return found && len(strings.Fields(before)) <= 3 &&
		(before == "" || strings.ContainsAny(before, ",，(—") || and.Ends(before) || contrasts.Ends(before))
}

var namePattern = lazy.Regexp(`(?:^|[\s,，;:(])((?:[A-Za-z]|\\[a-z]+)(?:_\{?\w+\}?)?(?:\([a-z]\))?) *= *$`)

// nameBefore returns the variable of a lead-in that ends in "x =".
func nameBefore(lead string) string {
	if !strings.HasSuffix(lead, "=") {
		return ""
	}
	match := namePattern().FindStringSubmatch(lead[max(0, len(lead)-24):])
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

// A relation is how a later answer bears on an earlier one.
type relation int

const (
	replaces   relation = iota // it corrects the earlier one, or concludes from it
	sideBySide                 // both are offered
	remark                     // it only comments, and the earlier one stands
)

// maxLabelWords is the most words between two answers that still stand side by side.
const maxLabelWords = 16

var (
	calculation = lazy.Regexp(`[\d)}] *(?:[-+*/×÷^]|\\times|\\cdot|\\div) *[\d({\\]|= *-?\d`)
	bareNo      = lazy.Regexp(`(?i)\bno[,.!:—]`)
)

// relationOf decides by the plain text between the two.
func relationOf(earlier, later offer, gap string) relation {
	lead := later.lead[max(0, len(later.lead)-len(strings.TrimSpace(gap))):]
	switch {
	case confessions.In(gap) || objections.In(gap):
		return replaces
	case offersAlternative(lead):
		return sideBySide
	case corrections.In(lead) || bareNo().MatchString(gap):
		return replaces
	case later.rank <= earlier.rank && later.rank != rankFinal && isRemark(lead, gap):
		return remark
	case later.rank > earlier.rank || corrections.In(gap):
		return replaces
	case isListItem(gap) || startsPart(gap):
		return sideBySide
	case conclusions.In(gap) && (later.rank == earlier.rank || conclusions.In(lead)) && later.rank != rankFinal:
		return replaces
	case later.rank < earlier.rank:
		return sideBySide
	case len(strings.Fields(gap)) > maxLabelWords || calculation().MatchString(gap):
		return replaces
	}
	return sideBySide
}

// offersAlternative reports whether a sentence puts its answer beside an earlier one.
func offersAlternative(lead string) bool {
	opening := contrasts.TrimLeft(strings.TrimLeft(lead, ",，;；.}(（-—– "))
	closing := links.TrimRight(strings.TrimSuffix(lead, nameSuffix(lead)))
	return or.Starts(opening) || or.Ends(closing) || suppositions.Starts(opening) || doubts.In(lead)
}

func isRemark(lead, gap string) bool {
	sentence := strings.TrimLeft(lead, "-#>*_ ")
	if isPartLabel(sentence) || strings.HasPrefix(sentence, "(") && !hasWord(sentence) {
		return false
	}
	paragraph := gap[strings.LastIndex(strings.TrimSpace(gap), "\n\n")+1:]
	return !conclusions.Starts(sentence) && (remarkOpeners.Starts(sentence) || remarkOpeners.Starts(strings.TrimLeft(paragraph, ".\n-#>*_ ")) && hasWord(paragraph))
}

// HasAlternatives reports whether text has an "or", in any language.
func HasAlternatives(text string) bool { return or.In(text) }

// startsPart reports whether a gap goes on to the next part of a question, such as (b).
func startsPart(gap string) bool {
	for line := range strings.Lines(gap) {
		if isPartLabel(strings.TrimLeft(line, ".,;；。-#* ")) {
			return true
		}
	}
	return false
}

// isListItem reports whether a gap ends in "and", as the last item of a list has it.
func isListItem(gap string) bool {
	gap = strings.TrimSpace(gap)
	return and.Ends(strings.TrimSuffix(gap, nameSuffix(gap)))
}

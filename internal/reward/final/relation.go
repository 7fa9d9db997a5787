package final

import (
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file decides how a later candidate relates to an earlier candidate, from the text between them (the gap).

// A relation is the effect of a later candidate on an earlier candidate.
type relation int

const (
	replaces  relation = iota // the later candidate corrects the earlier, or is concluded from it
	alongside                 // both candidates are parts of the answer
	remark                    // the later candidate is only a comment, and the earlier is kept
)

// maxLabelWords is the most words between two candidates that are still parts of one answer.
const maxLabelWords = 16

var (
	// "2 + 3" and "= 5"
	calculation = lazy.Regexp(`[\d)}] *(?:[-+*/×÷^]|\\times|\\cdot|\\div) *[\d({\\]|= *-?\d`)
	// "No,"
	bareNo = lazy.Regexp(`(?i)\bno[,.!:—]`)
)

// relationOf applies the first rule that fits. Without a sign that the later candidate supersedes the earlier,
// both are kept, so that a list of guesses is never rewarded for its last member.
func relationOf(earlier, later candidate, gap string) relation {
	// The later candidate's lead, cut so that it does not reach back past the earlier candidate.
	lead := later.lead[max(0, len(later.lead)-len(strings.TrimSpace(gap))):]
	isFinal := later.rank == rankFinal
	switch {
	case admissions.In(gap) || objections.In(gap): // "I made a mistake. It is 15."
		return replaces
	case offersAlternative(lead): // "Or maybe 15."
		return alongside
	case corrections.In(lead) || bareNo().MatchString(gap): // "Wait, it is 15."
		return replaces
	case later.rank <= earlier.rank && !isFinal && isRemark(lead, gap): // "Note that for n = 3 it is 15."
		return remark
	case later.rank > earlier.rank || corrections.In(gap):
		return replaces
	case isListItem(gap) || startsPart(gap): // "and 15", "(b) 15"
		return alongside
	case conclusions.In(gap) && (later.rank == earlier.rank || conclusions.In(lead)) && !isFinal: // "So it is 15."
		return replaces
	case later.rank < earlier.rank:
		return alongside
	case len(strings.Fields(gap)) > maxLabelWords || calculation().MatchString(gap): // The working went on.
		return replaces
	}
	return alongside
}

// offersAlternative reports whether a lead offers its answer as an alternative, as "or" and "maybe" do.
func offersAlternative(lead string) bool {
	opening := contrasts.TrimLeft(strings.TrimLeft(lead, ",，;；.}(（-—– "))
	closing := links.TrimRight(strings.TrimSuffix(lead, nameSuffix(lead)))
	return or.Starts(opening) || or.Ends(closing) || suppositions.Starts(opening) || doubts.In(lead)
}

// isRemark reports whether the later candidate is in a sentence or paragraph that opens with "Note" or the like.
func isRemark(lead, gap string) bool {
	sentence := strings.TrimLeft(lead, "-#>*_ ")
	opensBracket := strings.HasPrefix(sentence, "(") && !hasWord(sentence)
	if isPartLabel(sentence) || opensBracket || conclusions.Starts(sentence) {
		return false
	}
	if remarkOpeners.Starts(sentence) {
		return true
	}
	paragraph := gap[strings.LastIndex(strings.TrimSpace(gap), "\n\n")+1:]
	return remarkOpeners.Starts(strings.TrimLeft(paragraph, ".\n-#>*_ ")) && hasWord(paragraph)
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

// isListItem reports whether a gap ends in "and", as it does before the last item of a list.
func isListItem(gap string) bool {
	gap = strings.TrimSpace(gap)
	return and.Ends(strings.TrimSuffix(gap, nameSuffix(gap)))
}

package choice

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// This file tells package final where a choice is in a reply.

// Stated returns the choice that a line starts with.
func (r Reader) Stated(line string) string {
	sentence := final.FirstSentence(line)
	// The full stop after a label ends no sentence: "C. The mitochondrion".
	rest := strings.TrimLeft(line[len(sentence):], ".*")
	withText := line[:len(line)-len(rest)+len(final.FirstSentence(rest))]
	if len(withoutMarkup(sentence)) == 1 && r.letterOfText(withoutMarkup(final.FirstSentence(rest))) != "" {
		return withText
	}
	for _, candidate := range []string{final.Claim(sentence), sentence} {
		if r.letters(candidate) != "" {
			return candidate
		}
	}
	return ""
}

// Rival returns the choice that text starts with, without what follows it.
func (r Reader) Rival(text string) string {
	claim := final.Claim(final.FirstSentence(text[:min(len(text), final.MaxBytes)]))
	switch {
	case r.letterOfText(withoutMarkup(claim)) == "" && dismissal().MatchString(claim):
		return ""
	case r.letters(claim) != "":
		return claim
	}
	return bareRival().FindString(claim)
}

var (
	bareRival = lazy.Regexp(`^(?i:option )?[B-H]\b`)
	dismissal = lazy.Regexp(`(?i)\b(?:wrong|incorrect|not|false|too|fails?|eliminated|ruled)\b|n't|错`)
)

// The sources of a choice that has no marker.
const (
	wholeReply final.Source = "reply"
	pickSource final.Source = "last pick"
)

// Parts of the patterns below. The comment on each shows what it matches.
const (
	// "the option "
	optionWord = `(?:(?i:the )?(?i:option|choice|letter|statement) )`
	// B, (B), **B**
	anyLetter = `[*$(\[]*[A-Z]\b[*$)\]]*`
	// option B or C
	letterList = optionWord + `?` + anyLetter +
		`(?:(?:,? (?:or|and|or maybe|or possibly) |, ?|/)` + optionWord + `?` + anyLetter + `)*`
	// go with, points to, therefore
	pickingWords = `(?i:go(?:ing)? (?:for|with)|choose|choosing|pick|select|say|guess|it's|it is|is|are|be|` +
		`leaves|leaving|matches|answer to|corresponds to|corresponding to|points to|so|therefore,?|thus,?|hence,?)`
	// the end of a sentence or a clause
	endOfPick = `(?:[.,:;!)]|\s*$|\s*\n| [-–—(]| (?:because|since|as|here|then)\b)`
	// ", the mitochondrion," or " (neon)", if it is there
	optionText = `(?:, [^.,\n]{1,60},| \([^.()\n]{1,60}\))?`
	// " is clearly the best"
	calledRight = ` (?:is|are|must be|seems) (?:also |the |my |clearly |therefore )*` +
		`(?:correct|right|best|answer|true|only)\b`
)

// picks are the ways to choose in a sentence. Each has the choice as its group.
var picks = []func() *regexp.Regexp{
	// I go with B.
	lazy.Regexp(`\b` + pickingWords + `:? (` + letterList + `)(?:` + endOfPick + `|\) )`),
	// B is correct.
	lazy.Regexp(`(?:^|[\s,])(` + letterList + `)` + optionText + calledRight),
	// This makes option B the best.
	lazy.Regexp(`\bmakes (` + optionWord + anyLetter + `) the (?:correct|right|best)\b`),
	// 选B。
	lazy.Regexp(`(?:[选是为]择?|选项) *([(（*]*[A-H](?:[、或和,，]?[A-H])*[)）*]*)(?:[。，.]|正确|$)`),
	// A line with nothing but "B", or "**B. neon**"
	lazy.Regexp(`(?m)^[ \t#]*(\*\*` + optionWord + `?\(?[A-Z](?:[.):][^*\n]*)?\*\*|` +
		optionWord + `?\(?[A-Z]\)?)\.?[ \t\r]*$`),
}

// Unmarked returns the choice that a text starts with, unless a conclusion or correction follows. Otherwise it prefers
// the last choice that the text makes in words, such as "I go with B".
func (r Reader) Unmarked(text string) (string, final.Source) {
	text = strings.TrimSpace(text[max(0, len(text)-4*final.MaxBytes):])
	opening := r.opening(text)
	if opening != "" && !final.Concludes(text[len(opening):]) {
		return opening, wholeReply
	}
	pick := lastPick(text)
	if pick != "" {
		return pick, pickSource
	}
	if opening != "" {
		return opening, wholeReply
	}
	for _, bold := range slices.Backward(final.BoldSpans(text)) {
		content := text[bold.Start:bold.End]
		if r.letters(content) != "" && r.isOnlyBoldChoice(text, bold) {
			return content, pickSource
		}
	}
	predicate := final.Predicate(text)
	if r.letterOfText(withoutMarkup(predicate)) != "" {
		return predicate, pickSource
	}
	return "", ""
}

// isOnlyBoldChoice reports whether bold is the only option in bold. It is not in a reply with a bold heading for each
// option.
func (r Reader) isOnlyBoldChoice(text string, bold final.Span) bool {
	own := r.letters(text[bold.Start:bold.End])
	return !slices.ContainsFunc(final.BoldSpans(text), func(other final.Span) bool {
		letters := r.letters(text[other.Start:other.End])
		return letters != "" && letters != own
	})
}

// labelledLine matches a line that starts with an option's letter.
var labelledLine = lazy.Regexp(`(?m)^[ \t*-]*\(?[A-Z](?:[.):]|[ \t\r]*$)`)

// opening returns the choice that a reply starts with. It returns "" for a reply that discusses the options in turn.
func (r Reader) opening(text string) string {
	paragraph, _, _ := strings.Cut(text, "\n\n")
	if len(labelledLine().FindAllStringIndex(paragraph, 2)) > 1 || goesThroughOptions(text) {
		return ""
	}
	line, _, _ := strings.Cut(text, "\n")
	if len(labelsInLine().FindAllStringIndex(line, 2)) > 1 {
		return ""
	}
	if dismissal().MatchString(line) && dismissedAtOnce().MatchString(line) {
		// "A is wrong" picks nothing, unless those are the words of an option.
		bare := withoutMarkup(line)
		if len(bare) > 1 && r.letterOfText(bare) == "" {
			return ""
		}
	}
	return r.Stated(line)
}

var (
	// "The wrong option is "
	calledOther = lazy.Regexp(`(?i)\b(?:(?:wrong|incorrect|false|other) \w+|trap|distractors?) (?:is|are):? $`)
	// each label of "A. neon B. argon"
	labelsInLine = lazy.Regexp(`(?:^|\s)[A-Z]\. `)
	// a first sentence with "is wrong"
	dismissedAtOnce = lazy.Regexp(`^[^.]*\b(?:is|are|was) (?:wrong|incorrect|not|false|too)\b`)
)

// goesThroughOptions reports whether a text starts with option A and has B at the start of a later line.
func goesThroughOptions(text string) bool {
	labels := labelledLine().FindAllString(text, 2)
	if len(labels) < 2 || !strings.HasPrefix(text, labels[0]) {
		return false
	}
	return strings.Contains(labels[0], "A") && strings.Contains(labels[1], "B")
}

// lastPick returns the last choice that text makes. It returns "" if text made a different choice earlier, with no
// correction or conclusion between the two.
func lastPick(text string) string {
	var found []final.Span
	for _, pick := range picks {
		for _, at := range pick().FindAllStringSubmatchIndex(text, -1) {
			if !calledOther().MatchString(final.LastSentence(text[:at[2]])) {
				found = append(found, final.Span{Start: at[2], End: at[3]})
			}
		}
	}
	if found == nil {
		return ""
	}
	slices.SortFunc(found, func(a, b final.Span) int { return a.Start - b.Start })
	last := found[len(found)-1]
	own := Reader{}.letters(text[last.Start:last.End])
	for _, earlier := range slices.Backward(found) {
		if earlier.End > last.Start || (Reader{}).letters(text[earlier.Start:earlier.End]) == own {
			continue
		}
		between := text[earlier.End:last.Start]
		if !final.Concludes(between) && !dismissal().MatchString(between) {
			return ""
		}
		break
	}
	return text[last.Start:last.End]
}

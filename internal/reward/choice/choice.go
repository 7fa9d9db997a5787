// Package choice reads which options of a multiple-choice question a reply picks.
package choice

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// A Reader is the [final.Reader] for one question.
type Reader struct {
	Options []string // their texts from A on, if they are known
}

var (
	brackets = strings.NewReplacer("*", "", `"`, "", "'", "", "“", "", "”", "", "[", "(", "]", ")", "【", "(", "】", ")", "{", "", "}", "", "~", " ")
	leadIns  = final.NewVocabulary("the, option, options, choice, choices, letter, statement, answer, 选项, 选, вариант, la opción, l'option")

	// A letter is a choice if it is in brackets, stands alone, or is set off from what follows. So
	// "A dog" and "I think" are none.
	firstLetter = lazy.Regexp(`^(?:\( *([A-Za-z]) *\)|([A-Za-z])(?:\)|\.?$)|([A-Z])(?:[.:,;、/&。!]|[ \t]*\r?\n|\s*[-–—(]|[\p{Han}\p{Hiragana}\p{Hangul}]|` +
		`\s+(?:or|and|because|since|as|only|is (?:the |my )?(?:correct|right|best|answer|final))\b|\s+\(?[A-Z]\b))`)
	// Several letters in a row, as Chinese examinations write them, are in the alphabet's order.
	letterRun = lazy.Regexp(`^A?B?C?D?E?F?G?$`)
	// A letter in the rest is a further choice if it is a label, or joined on.
	furtherLetter = lazy.Regexp(`(?:^|[\s),])\(([A-Za-h])\)|(?:^|\s)([A-Z])\)|^-([B-H])$|` +
		`(?:\b(?i:or|and|but|though|although|maybe|perhaps|possibly|also|else|be)|[,;/&、或和]|^)\s*(?i:option |choice )?([A-HJ]\b|I\.?$|[a-h]\.?$)|(?m:^\s*(?:[-*] )?([A-J])(?:[.:,]|\s*$))`)
	calledWrong = lazy.Regexp(`^is (?:wrong|incorrect|not (?:it|correct|right|the answer))\b`)
	// Such an option's own text names other options.
	compoundOption = lazy.Regexp(`^\s*(?i:both|neither|all of|none of) `)
)

// tidy leaves a text's letters and punctuation, in ASCII where that has them.
func tidy(text string) string {
	return strings.TrimSpace(leadIns.TrimLeft(strings.TrimSpace(brackets.Replace(width.Fold.String(final.Plain(text))))))
}

// letters returns the options that an answer names, in order and each once. It must start with one, or be one's text.
func (r Reader) letters(answer string) string {
	text := tidy(answer)
	if len(text) > 1 && letterRun().MatchString(text) && r.letterOfText(text) == "" {
		return text
	}
	match := firstLetter().FindStringSubmatch(text)
	if match == nil || len(text) > len("(A)") && r.letterOfText(text) != "" {
		return r.letterOfText(text)
	}
	letter := strings.Join(match[1:], "")
	_, rest, _ := strings.Cut(text, letter)
	rest = strings.TrimLeft(rest, " ).:")
	letter = strings.ToUpper(letter)
	if calledWrong().MatchString(rest) {
		return ""
	}

	// "(B) neon" names two options if neon is A.
	byText := r.letterOfText(strings.TrimLeft(rest, "-–—( "))
	if byText != "" || compoundOption().MatchString(rest) {
		return sorted(letter + byText)
	}
	for _, further := range furtherLetter().FindAllStringSubmatchIndex(rest, -1) {
		if !isWordOrUnit(rest, further[1]) && !dismissedAtOnce().MatchString(rest[further[1]:]) {
			letter += strings.ToUpper(firstGroup(rest, further)[:1])
		}
	}
	return sorted(letter)
}

// isWordOrUnit reports whether the letter that ends at a place goes on, as in "A dog" and "B-cells".
func isWordOrUnit(text string, end int) bool {
	return goesOn().MatchString(text[end-1:]) && !joiners.Starts(text[end:])
}

var (
	goesOn  = lazy.Regexp(`^(?:A [a-z]|[A-Z]-\pL)`)
	joiners = final.NewVocabulary("or, and, is, too, as well")
)

func firstGroup(text string, places []int) string {
	for i := 2; i < len(places); i += 2 {
		if places[i] >= 0 {
			return text[places[i]:places[i+1]]
		}
	}
	return ""
}

func sorted(letters string) string {
	all := []byte(letters)
	slices.Sort(all)
	return string(slices.Compact(all))
}

// letterOfText returns the letter of the one option that has this text, or "".
func (r Reader) letterOfText(text string) string {
	text = comparisonForm(text)
	letter := ""
	for i, option := range r.Options {
		if text != "" && i < 26 && comparisonForm(tidy(option)) == text {
			letter += string(rune('A' + i))
		}
	}
	if len(letter) != 1 {
		return ""
	}
	return letter
}

func comparisonForm(text string) string {
	text = strings.ToLower(strings.Join(strings.Fields(strings.TrimRight(text, ".。) ")), " "))
	return strings.TrimPrefix(text, "the ")
}

// Picked returns the letters of all options that an answer names, in order. Hedged says that it
// offers one or another of them, and not all together.
func (r Reader) Picked(answer final.Answer) (picked string, hedged bool) {
	for _, part := range answer.Parts {
		letters := r.letters(part.Text)
		// A value in a box of its own may only be the option's text, but after "or" it is another guess.
		if letters == "" && part.Or {
			return "", false
		}
		picked += letters
	}
	picked = sorted(picked)
	return picked, len(picked) > 1 && final.HasAlternatives(answer.String())
}

// GoldLetters returns the options that a gold answer names, as "B", "(B) 12", "A, C" or "AC" do.
func GoldLetters(gold string) string {
	if final.HasAlternatives(gold) {
		return ""
	}
	return Reader{}.letters(strings.Trim(gold, "[] "))
}

// Stated returns the choice that a line starts with.
func (r Reader) Stated(line string) string {
	sentence := final.FirstSentence(line)
	// The full stop after a label ends no sentence: "C. The mitochondrion".
	rest := strings.TrimLeft(line[len(sentence):], ".*")
	withText := line[:len(line)-len(rest)+len(final.FirstSentence(rest))]
	if len(tidy(sentence)) == 1 && r.letterOfText(tidy(final.FirstSentence(rest))) != "" {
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
	case r.letterOfText(tidy(claim)) == "" && dismissal().MatchString(claim):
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

const (
	optionWord = `(?:(?i:the )?(?i:option|choice|letter|statement) )`
	anyLetter  = `[*$(\[]*[A-Z]\b[*$)\]]*`
	letterList = optionWord + `?` + anyLetter + `(?:(?:,? (?:or|and|or maybe|or possibly) |, ?|/)` + optionWord + `?` + anyLetter + `)*`
	endOfPick  = `(?:[.,:;!)]|\s*$|\s*\n| [-–—(]| (?:because|since|as|here|then)\b)`
)

// picks are the ways to choose in a sentence. Each has the choice as its group.
var picks = []func() *regexp.Regexp{
	lazy.Regexp(`\b(?i:go(?:ing)? (?:for|with)|choose|choosing|pick|select|say|guess|it's|it is|is|are|be|leaves|leaving|matches|` +
		`answer to|corresponds to|corresponding to|points to|so|therefore,?|thus,?|hence,?):? (` + letterList + `)(?:` + endOfPick + `|\) )`),
	lazy.Regexp(`(?:^|[\s,])(` + letterList + `)(?:, [^.,\n]{1,60},| \([^.()\n]{1,60}\))? (?:is|are|must be|seems) (?:also |the |my |clearly |therefore )*(?:correct|right|best|answer|true|only)\b`),
	lazy.Regexp(`\bmakes (` + optionWord + anyLetter + `) the (?:correct|right|best)\b`),
	lazy.Regexp(`(?:[选是为]择?|选项) *([(（*]*[A-H](?:[、或和,，]?[A-H])*[)）*]*)(?:[。，.]|正确|$)`),
	lazy.Regexp(`(?m)^[ \t#]*(\*\*` + optionWord + `?\(?[A-Z](?:[.):][^*\n]*)?\*\*|` + optionWord + `?\(?[A-Z]\)?)\.?[ \t\r]*$`),
}

// Unmarked returns the last choice that a text makes in words, or else the one that it starts with.
func (r Reader) Unmarked(text string) (string, final.Source) {
	text = strings.TrimSpace(text[max(0, len(text)-4*final.MaxBytes):])
	opening := r.opening(text)
	if opening != "" && !final.Concludes(text[len(opening):]) {
		return opening, wholeReply
	}
	pick := lastPicks(text)
	if pick != "" {
		return pick, pickSource
	}
	if opening != "" {
		return opening, wholeReply
	}
	for _, bold := range slices.Backward(final.BoldSpans(text)) {
		content := text[bold.Start:bold.End]
		if r.letters(content) != "" && isOnly(text, bold, r) {
			return content, pickSource
		}
	}
	predicate := final.Predicate(text)
	if r.letterOfText(tidy(predicate)) != "" {
		return predicate, pickSource
	}
	return "", ""
}

// isOnly reports whether no other bold text names another option, as the headings of a survey of them would.
func isOnly(text string, bold final.Span, r Reader) bool {
	own := r.letters(text[bold.Start:bold.End])
	return !slices.ContainsFunc(final.BoldSpans(text), func(other final.Span) bool {
		letters := r.letters(text[other.Start:other.End])
		return letters != "" && letters != own
	})
}

var labelledLine = lazy.Regexp(`(?m)^[ \t*-]*\(?[A-Z](?:[.):]|[ \t\r]*$)`)

// opening returns the choice that a reply starts with. A reply that goes through the options starts with none.
func (r Reader) opening(text string) string {
	paragraph, _, _ := strings.Cut(text, "\n\n")
	if len(labelledLine().FindAllStringIndex(paragraph, 2)) > 1 || isSurvey(text) {
		return ""
	}
	line, _, _ := strings.Cut(text, "\n")
	if len(labelsInLine().FindAllStringIndex(line, 2)) > 1 {
		return ""
	}
	stated := r.Stated(line)
	if dismissal().MatchString(line) && len(tidy(line)) > 1 && r.letterOfText(tidy(line)) == "" && dismissedAtOnce().MatchString(line) {
		return ""
	}
	return stated
}

var (
	calledOther     = lazy.Regexp(`(?i)\b(?:(?:wrong|incorrect|false|other) \w+|trap|distractors?) (?:is|are):? $`)
	labelsInLine    = lazy.Regexp(`(?:^|\s)[A-Z]\. `)
	dismissedAtOnce = lazy.Regexp(`^[^.]*\b(?:is|are|was) (?:wrong|incorrect|not|false|too)\b`)
)

// isSurvey reports whether a text starts with option A and has B at the start of a later line.
func isSurvey(text string) bool {
	labels := labelledLine().FindAllString(text, 2)
	return len(labels) == 2 && strings.Contains(labels[0], "A") && strings.Contains(labels[1], "B") && strings.HasPrefix(text, labels[0])
}

// lastPicks returns the last choice that text makes, or "" if it has made another with no
// correction or conclusion between them.
func lastPicks(text string) string {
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

// Package choice reads which options of a multiple-choice question a reply picks.
//
// Package final finds the answer in the reply, and [Reader] tells it what a choice looks like (reader.go).
// [Reader.Picked] then turns that answer into option letters (choice.go), and the verifier compares them with the
// letters from [GoldLetters].
package choice

import (
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// A Reader is the [final.Reader] for one question.
type Reader struct {
	Options []string // the texts of options A, B and so on, if they are known
}

// A bare capital is a choice only if one of these patterns follows it. "A dog" and "I think" are not choices.
const (
	// "B.", "B - ", "B正确", or the end of the line
	punctuationAfterLetter = `[.:,;、/&。!]|[ \t]*\r?\n|\s*[-–—(]|[\p{Han}\p{Hiragana}\p{Hangul}]`
	// "B because", "B is the best"
	wordsAfterLetter = `\s+(?:or|and|because|since|as|only|is (?:the |my )?(?:correct|right|best|answer|final))\b`
	// "B C"
	letterAfterLetter = `\s+\(?[A-Z]\b`
)

// joinsLetter matches what may lead from one choice to another.
const joinsLetter = `(?:\b(?i:or|and|but|though|although|maybe|perhaps|possibly|also|else|be)|[,;/&、或和]|^)`

var (
	// brackets drops quotes and emphasis, and makes all brackets round.
	brackets = strings.NewReplacer(
		"*", "", `"`, "", "'", "", "“", "", "”", "",
		"[", "(", "]", ")", "【", "(", "】", ")", "{", "", "}", "", "~", " ")
	leadIns = final.NewVocabulary(`the, option, options, choice, choices, letter, statement, answer,
		选项, 选, вариант, la opción, l'option`)

	// firstLetter matches the choice that an answer starts with. The letter is in one of its groups.
	firstLetter = lazy.Regexp(`^(?:` +
		`\( *([A-Za-z]) *\)|` + // (b)
		`([A-Za-z])(?:\)|\.?$)|` + // b), or b alone
		`([A-Z])(?:` + punctuationAfterLetter + `|` + wordsAfterLetter + `|` + letterAfterLetter + `))`)
	// letterRun matches several choices in alphabetical order, such as ACD, as Chinese examinations write them.
	letterRun = lazy.Regexp(`^A?B?C?D?E?F?G?$`)
	// furtherLetter matches another choice in the text after the first. The letter starts one of its groups.
	furtherLetter = lazy.Regexp(`(?:^|[\s),])\(([A-Za-h])\)|` + // (c)
		`(?:^|\s)([A-Z])\)|` + // C)
		`^-([B-H])$|` + // the end of B-C
		joinsLetter + `\s*(?i:option |choice )?([A-HJ]\b|I\.?$|[a-h]\.?$)|` + // or C
		`(?m:^\s*(?:[-*] )?([A-J])(?:[.:,]|\s*$))`) // C at the start of a line
	calledWrong = lazy.Regexp(`^is (?:wrong|incorrect|not (?:it|correct|right|the answer))\b`)
	// compoundOption matches an option such as "both A and B", whose own text names other options.
	compoundOption = lazy.Regexp(`^\s*(?i:both|neither|all of|none of) `)
)

// withoutMarkup removes markup, quotes and leading words such as "option", and converts full-width signs to ASCII.
func withoutMarkup(text string) string {
	text = brackets.Replace(width.Fold.String(final.Plain(text)))
	return strings.TrimSpace(leadIns.TrimLeft(strings.TrimSpace(text)))
}

// letters returns the letters of the options that an answer names, sorted and each once.
// The answer must start with an option's letter, or be an option's text.
func (r Reader) letters(answer string) string {
	text := withoutMarkup(answer)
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
		return sortedSet(letter + byText)
	}
	for _, further := range furtherLetter().FindAllStringSubmatchIndex(rest, -1) {
		if !isWordOrUnit(rest, further[1]) && !dismissedAtOnce().MatchString(rest[further[1]:]) {
			letter += strings.ToUpper(firstGroup(rest, further)[:1])
		}
	}
	return sortedSet(letter)
}

// isWordOrUnit reports whether the letter just before end belongs to a phrase or word, as in "A dog" and "B-cells".
func isWordOrUnit(text string, end int) bool {
	return goesOn().MatchString(text[end-1:]) && !joiners.Starts(text[end:])
}

var (
	goesOn  = lazy.Regexp(`^(?:A [a-z]|[A-Z]-\pL)`)
	joiners = final.NewVocabulary("or, and, is, too, as well")
)

// firstGroup returns the first group that took part in a match.
func firstGroup(text string, places []int) string {
	for i := 2; i < len(places); i += 2 {
		if places[i] >= 0 {
			return text[places[i]:places[i+1]]
		}
	}
	return ""
}

// sortedSet sorts letters and drops repeats.
func sortedSet(letters string) string {
	all := []byte(letters)
	slices.Sort(all)
	return string(slices.Compact(all))
}

// letterOfText returns the letter of the one option that has this text, or "".
func (r Reader) letterOfText(text string) string {
	text = comparisonForm(text)
	const alphabet = 26
	letter := ""
	for i, option := range r.Options {
		if text != "" && i < alphabet && comparisonForm(withoutMarkup(option)) == text {
			letter += string(rune('A' + i))
		}
	}
	if len(letter) != 1 {
		return ""
	}
	return letter
}

// comparisonForm ignores case, spacing, a full stop and a leading "the".
func comparisonForm(text string) string {
	text = strings.ToLower(strings.Join(strings.Fields(strings.TrimRight(text, ".。) ")), " "))
	return strings.TrimPrefix(text, "the ")
}

// Picked returns the sorted letters of all options that an answer names.
// hedged means that the answer offers the options as alternatives ("A or C"), and not together ("A and C").
func (r Reader) Picked(answer final.Answer) (picked string, hedged bool) {
	for _, part := range answer.Parts {
		letters := r.letters(part.Text)
		// A part that names no option may only restate the chosen option's value, so it is ignored. After "or", it is
		// a second guess.
		if letters == "" && part.Or {
			return "", false
		}
		picked += letters
	}
	picked = sortedSet(picked)
	return picked, len(picked) > 1 && final.HasAlternatives(answer.String())
}

// GoldLetters returns the options that a gold answer names, as "B", "(B) 12", "A, C" or "AC" do.
func GoldLetters(gold string) string {
	if final.HasAlternatives(gold) {
		return ""
	}
	return Reader{}.letters(strings.Trim(gold, "[] "))
}

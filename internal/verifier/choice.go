package verifier

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/verifier/mathanswer"
)

var choiceEntry = method.Entry[Verifier]{
	Name:    "choice",
	Summary: "1 if the completion picks one letter, and that is the letter of the answer column",
	Settings: []method.Setting{
		method.Choice("gold", []string{"letter", "from-0", "from-1"}, "the answer column has a letter, or an option's number"),
	},
	New: func(v method.Values) (Verifier, error) {
		form := v.String("gold")
		return againstGold(func(completion, gold string) Verdict { return judgeChoice(completion, gold, form) }), nil
	},
}

var (
	choiceMarkup = strings.NewReplacer("*", "", "$", "", "`", "", `"`, "", `\(`, "", `\)`, "", `\ `, " ", "[", "(", "]", ")", "（", "(", "）", ")")
	choiceLeadIn = regexp.MustCompile(`(?i)^(?:option|choice|letter)\s+`)
	choicePhrase = regexp.MustCompile(`(?i)\b(?:correct|right|best|final) (?:option|choice)(?: is\b:?|:)`)

	// A letter is a choice if it is in brackets, stands alone, or is set off from what follows. So
	// "A dog" and "I think" are none.
	chosenLetter = regexp.MustCompile(`^(?:\(([A-Za-z])\)|([A-Za-z])(?:\)|\.?$)|([A-Z])(?:[.:,](?:\s|$)|[ \t]*\n|\s+[-–—(]|\s+(?:because|since|as|is (?:the )?(?:correct|right|best))\b))`)
	// A letter in the rest is a second choice if it is a label, or joined on.
	furtherLetter   = regexp.MustCompile(`\(([A-Z])\)|(?:^|\s)([A-Z])\)|(?:\b(?i:or|and|maybe|perhaps|possibly|also)|[,;/&])\s*(?i:option |choice )?([A-HJ-Z]\b|I\.?$)|(?m:^\s*([A-Z])(?:[.:,]|\s*$))`)
	lowerCaseChoice = regexp.MustCompile(`(?:^|[\s)])\([a-z]\)|(?:\bor|\band|,)\s*\(?\b[a-z](?:\)|\.?$)`)
	// Such an option's own text names other options.
	compoundOption = regexp.MustCompile(`^\s*(?i:both|neither) \(?[A-Z]\)? n?(?:and|or) \(?[A-Z]\)?\.?\s*$`)
)

func judgeChoice(completion, gold, form string) Verdict {
	want := goldLetter(gold, form)
	if want == "" {
		return Verdict{Reason: fmt.Sprintf("the gold answer %.40q names no option (choice:gold=%s)", gold, form)}
	}
	answer := afterReasoning(completion)
	if marked, found := mathanswer.Final(answer); found {
		answer = marked
	} else if phrases := choicePhrase.FindAllStringIndex(answer, -1); phrases != nil {
		answer, _, _ = strings.Cut(strings.TrimSpace(answer[phrases[len(phrases)-1][1]:]), "\n")
	}
	letter, hedged := readChoice(answer)
	switch {
	case letter == "":
		return passOrFail(false, "", "no choice found")
	case hedged:
		return passOrFail(false, excerpt(strings.TrimSpace(answer)), "it names more than one choice")
	case letter == want:
		return passOrFail(true, letter, "the choice equals the gold")
	}
	return passOrFail(false, letter, "the choice differs from the gold")
}

// goldLetter returns "" if gold names no single option.
func goldLetter(gold, form string) string {
	if form == "letter" {
		if letter, hedged := readChoice(gold); !hedged {
			return letter
		}
		return ""
	}
	place, err := strconv.Atoi(gold)
	if form == "from-1" {
		place--
	}
	if err != nil || place < 0 || place > 'Z'-'A' {
		return ""
	}
	return string(rune('A' + place))
}

// readChoice returns the letter that text begins with, and whether it goes on to name another.
func readChoice(text string) (letter string, hedged bool) {
	text = strings.TrimSpace(choiceMarkup.Replace(fontCommand.ReplaceAllString(text, "$1")))
	text = choiceLeadIn.ReplaceAllString(text, "")
	match := chosenLetter.FindStringSubmatch(text)
	if match == nil {
		return "", false
	}
	letter = strings.Join(match[1:], "")
	_, rest, _ := strings.Cut(text, letter)
	letter = strings.ToUpper(letter)
	if compoundOption.MatchString(strings.TrimLeft(rest, ").:")) {
		return letter, false
	}
	for _, further := range furtherLetter.FindAllStringSubmatch(strings.TrimLeft(rest, ").:"), -1) {
		if strings.Join(further[1:], "")[:1] != letter {
			return letter, true
		}
	}
	return letter, lowerCaseChoice.MatchString(rest)
}

package verifier

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/choice"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

var choiceMethod = method.Entry[Verifier]{
	Name:    "choice",
	Summary: "1 if the reply picks the option whose letter is in the answer column, and no other",
	New:     func() Verifier { return &choiceVerifier{} },
}

// choiceVerifier checks the answer to a multiple-choice question.
type choiceVerifier struct {
	goldForm string
}

func (v *choiceVerifier) Settings() []method.Setting {
	return []method.Setting{
		method.Choice(&v.goldForm, "gold", []string{"letter", "from-0", "from-1"},
			"whether the answer column holds a letter or an option's number"),
	}
}

func (v *choiceVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	return eachRow(rows, v.check, format.Answer.Name())
}

func (v *choiceVerifier) check(row Row) Verdict {
	gold := strings.TrimSpace(row.Gold())
	if gold == "" {
		return Unscorable(noGold)
	}
	wanted := v.goldLetters(gold)
	if wanted == "" {
		return Unscorable(fmt.Sprintf("the gold answer %.40q names no option (choice:gold=%s)", gold, v.goldForm))
	}
	reply, err := row.Reply()
	if err != nil {
		return noAnswer(err)
	}
	reader := choice.Reader{Options: optionTexts(row)}
	answer, err := final.Find(reply, reader)
	if err != nil {
		return noAnswer(err)
	}
	picked, hedged := reader.Picked(answer)
	extracted := strings.Join(strings.Split(picked, ""), ", ")
	switch {
	case picked == "":
		return unparsed("", "no choice found")
	case hedged:
		return fail(extracted, "it wavers between choices")
	case picked == wanted:
		return pass(extracted, "the choice equals the gold")
	case len(picked) > len(wanted):
		return fail(extracted, "it names more choices than the gold has")
	}
	return fail(extracted, "the choice differs from the gold")
}

// goldLetters returns the letters of the right options, such as "AC", or "" if gold names no option.
func (v *choiceVerifier) goldLetters(gold string) string {
	if v.goldForm == "letter" {
		return choice.GoldLetters(gold)
	}
	index, err := strconv.Atoi(gold)
	if v.goldForm == "from-1" {
		index--
	}
	if err != nil || index < 0 || index > 'Z'-'A' {
		return ""
	}
	return string(rune('A' + index))
}

// optionTexts returns the texts of a row's options, or nil if the row has no list of them.
func optionTexts(row Row) []string {
	for _, column := range []string{"options", "choices"} {
		var texts []string
		err := json.Unmarshal([]byte(row.JSON(column)), &texts)
		if err == nil && texts != nil {
			return texts
		}
	}
	return nil
}

package verifier

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/reward/choice"
)

var choiceEntry = method.Entry[Verifier]{
	Name:    "choice",
	Summary: "1 if the reply picks the option whose letter is in the answer column, and no other",
	Settings: []method.Setting{
		method.Choice("gold", []string{"letter", "from-0", "from-1"}, "the answer column has a letter, or an option's number"),
	},
	New: func(v method.Values) (Verifier, error) {
		form := v.String("gold")
		return againstGold(func(rows *format.Batch, row int, gold string) Verdict {
			return judgeChoice(rows, row, gold, form)
		}), nil
	},
}

func judgeChoice(rows *format.Batch, row int, gold, form string) Verdict {
	want := goldLetters(gold, form)
	if want == "" {
		return Verdict{Reason: fmt.Sprintf("the gold answer %.40q names no option (choice:gold=%s)", gold, form)}
	}
	reader := choice.Reader{Options: optionsOf(rows, row)}
	answer, err := findAnswer(rows, row, reader)
	if err != nil {
		return noAnswer(err)
	}
	got, hedged := reader.Picked(answer)
	extracted := strings.Join(strings.Split(got, ""), ", ")
	switch {
	case got == "":
		return passOrFail(false, "", "no choice found").unread()
	case hedged:
		return passOrFail(false, extracted, "it wavers between choices")
	case got == want:
		return passOrFail(true, extracted, "the choice equals the gold")
	case len(got) > len(want):
		return passOrFail(false, extracted, "it names more choices than the gold has")
	}
	return passOrFail(false, extracted, "the choice differs from the gold")
}

// goldLetters returns "" if gold names no option.
func goldLetters(gold, form string) string {
	if form == "letter" {
		return choice.GoldLetters(gold)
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

// optionsOf returns the texts of a row's options, if it has them as a list.
func optionsOf(rows *format.Batch, row int) []string {
	for _, column := range []string{"options", "choices"} {
		var texts []string
		if json.Unmarshal([]byte(jsonText(rows.Value(column, row))), &texts) == nil && texts != nil {
			return texts
		}
	}
	return nil
}

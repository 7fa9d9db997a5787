package verifier

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/reward/exact"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

var exactEntry = method.Entry[Verifier]{
	Name:    "exact",
	Summary: "1 if the final answer is the text of the answer column, or one in its list of aliases",
	Settings: []method.Setting{
		method.Choice("ignore", []string{"nothing", "case", "style"}, "style is case, spacing, a leading article and punctuation around words"),
	},
	New: func(v method.Values) (Verifier, error) {
		ignore := v.String("ignore")
		return againstGold(func(rows *format.Batch, row int, gold string) Verdict {
			return judgeExact(rows, row, exact.NewGold(gold, ignore))
		}), nil
	},
}

func judgeExact(rows *format.Batch, row int, gold exact.Gold) Verdict {
	if gold.IsEmpty() {
		return Verdict{Reason: "no gold answer"}
	}
	reply, err := ReplyOf(rows, row)
	if err != nil {
		return noAnswer(err)
	}
	// A gold may itself hold what looks like a marker.
	if !reply.Cut && gold.Is(reply.Text) {
		return passOrFail(true, excerpt(strings.TrimSpace(reply.Text)), "the whole reply equals the gold")
	}
	answer, err := final.Find(reply, gold)
	if err != nil {
		return noAnswer(err)
	}
	isWrong := func(part final.Part) bool { return !gold.Accepts(part.Text) }
	extracted := excerpt(answer.String())
	switch {
	case !slices.ContainsFunc(answer.Parts, isWrong):
		return passOrFail(true, excerpt(answer.Parts[0].Text), "the "+string(answer.Source)+" equals the gold")
	case len(answer.Parts) > 1:
		return passOrFail(gold.Is(answer.String()), extracted, "it offers several answers")
	}
	// Other words may say the same, which only a judge can tell.
	return passOrFail(false, extracted, "the "+string(answer.Source)+" differs from the gold").unread()
}

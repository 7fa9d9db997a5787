package verifier

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/exact"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

var exactMethod = method.Entry[Verifier]{
	Name:    "exact",
	Summary: "1 if the final answer is the text of the answer column, or one in its list of aliases",
	New:     func() Verifier { return &exactVerifier{} },
}

// exactVerifier compares the final answer with the gold as text.
type exactVerifier struct {
	ignore string
}

func (v *exactVerifier) Settings() []method.Setting {
	return []method.Setting{
		method.Choice(&v.ignore, "ignore", []string{"nothing", "case", "style"},
			"what may differ; style is case, spacing, a leading article and punctuation around words"),
	}
}

func (v *exactVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	return eachRow(rows, v.check, format.Answer.Name())
}

func (v *exactVerifier) check(row Row) Verdict {
	goldText := strings.TrimSpace(row.Gold())
	gold := exact.NewGold(goldText, v.ignore)
	if goldText == "" || gold.IsEmpty() {
		return Unscorable(noGold)
	}
	reply, err := row.Reply()
	if err != nil {
		return noAnswer(err)
	}
	// The whole reply is tried first, because a gold may itself contain what looks like an answer marker.
	if !reply.Cut && gold.Is(reply.Text) {
		return pass(excerpt(strings.TrimSpace(reply.Text)), "the whole reply equals the gold")
	}
	answer, err := final.Find(reply, gold)
	if err != nil {
		return noAnswer(err)
	}
	isWrong := func(part final.Part) bool { return !gold.Accepts(part.Text) }
	if !slices.ContainsFunc(answer.Parts, isWrong) {
		return pass(excerpt(answer.Parts[0].Text), "the "+string(answer.Source)+" equals the gold")
	}
	extracted := excerpt(answer.String())
	if len(answer.Parts) > 1 {
		return PassOrFail(gold.Is(answer.String()), extracted, "it offers several answers")
	}
	// The answer may be the gold in other words, so "exact else judge" should pass the row to the judge.
	return unparsed(extracted, "the "+string(answer.Source)+" differs from the gold")
}

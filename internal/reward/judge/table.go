package judge

import (
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

type (
	settings = []method.Setting
	verdict  = verifier.Verdict
)

// A judge is a model with the settings that all the verifiers here share.
type judge struct {
	*seat
	method.Values
}

// Table holds the verifiers that ask a model of the bench. They take one batch at a time.
func (b *Bench) Table() *method.Registry[verifier.Verifier] {
	entry := func(name, summary string, own settings, verify func(judge, *format.Batch) ([]verdict, error)) method.Entry[verifier.Verifier] {
		all := slices.Concat(own, settings{
			method.String("model", "", "in place of --judge"), method.String("server", "", "in place of --server"),
			method.String("reference", "reference or passage or answer", "the column that only the judge sees"),
			method.Float("least", 0.01, "the probability that yes and no must have together").Min(0).Max(1),
			method.Int("thinking-tokens", 8192, "the most that a judge which always reasons may spend on that").Min(1).Max(1 << 20),
		})
		return method.Entry[verifier.Verifier]{Name: name, Summary: summary, Settings: all, New: func(v method.Values) (verifier.Verifier, error) {
			m, err := b.seat(v.String("model"), v.String("server"))
			if err == nil && m.model == (absent{}) && name != "rubric" {
				err = errNoJudge
			}
			return func(rows *format.Batch) ([]verdict, error) { return verify(judge{m, v}, rows) }, err
		}}
	}
	return method.NewRegistry("verifier",
		entry("judge", "a model's probability of yes", settings{
			method.String("question", "Is the response correct?", "what it is asked"),
		}, judge.yes),
		entry("rubric", "a model's scores on the weighted criteria of the column rubric", settings{
			method.Choice("form", []string{"json", "yes"}, "all scores in one reply, or each as a probability of yes"),
			method.Int("retries", 2, "after a reply that cannot be read").Min(0).Max(100), method.Int("tokens", 256, "the most in a reply").Min(1),
			method.String("as", "rubric", "the scores go to the column NAME_scores"),
		}, judge.rubric),
		entry("prefer", "a model's probability that the completion is better than another, in both orders", settings{
			method.String("against", "base_completion", "the other's column"), method.Bool("rubric", false, "show it the row's criteria"),
			method.String("as", "prefer", "whether it wins goes to the column NAME_wins"),
		}, judge.prefer),
		entry("tracelift", "TraceLift's reward for the rows of that rule, with a model's view of the plan", nil, judge.traceLift),
	)
}

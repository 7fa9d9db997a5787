package verifier

import (
	"cmp"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
)

var envEntry = method.Fixed[Verifier]("env", "the reward that the environment gave the episode", func(rows *format.Batch) ([]Verdict, error) {
	rewards, noReward, rewardsErr := format.EnvReward.Optional(rows)
	correct, noVerdict, correctErr := format.EnvCorrect.Optional(rows)
	reasons, _, reasonsErr := format.EnvReason.Optional(rows)
	_, _, turnsErr := format.Turns.Nullable(rows)
	if err := cmp.Or(turnsErr, rewardsErr, correctErr, reasonsErr); err != nil {
		return nil, err
	}
	verdicts := make([]Verdict, rows.Len())
	for i := range verdicts {
		if verdicts[i].Reason = "the environment gave no reward"; !noReward[i] {
			verdicts[i] = Verdict{Reward: &rewards[i], Reason: reasons[i]}
		}
		if !noReward[i] && !noVerdict[i] {
			verdicts[i].Correct = &correct[i]
		}
	}
	return verdicts, nil
})

// ExceptBroken leaves unscored the episodes whose environment failed, whatever the verifier would make of their text.
func ExceptBroken(verify Verifier) Verifier {
	return func(rows *format.Batch) ([]Verdict, error) {
		if !rows.Has(format.EnvError.Name()) {
			return verify(rows)
		}
		failures, sound, err := format.EnvError.Optional(rows)
		verdicts := make([]Verdict, rows.Len())
		var places []int
		for i, failure := range failures {
			if verdicts[i] = (Verdict{Reason: failure, Failed: true}); sound[i] {
				places = append(places, i)
			}
		}
		if places == nil {
			return verdicts, err
		}
		others, err := verify(rows.Take(places))
		for i, verdict := range others {
			verdicts[places[i]] = verdict
		}
		return verdicts, err
	}
}

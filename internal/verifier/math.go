package verifier

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/verifier/mathanswer"
)

var mathEntry = method.Entry[Verifier]{
	Name:    "math",
	Summary: "1 if the final answer equals the answer column, as an exact number or else as text",
	New:     func(method.Values) (Verifier, error) { return verifyMath, nil },
}

func verifyMath(rows *format.Batch) ([]Verdict, error) {
	completions, absent, err := format.Completion.Nullable(rows)
	if err != nil {
		return nil, err
	}
	golds, _, err := format.Answer.Nullable(rows)
	if err != nil {
		return nil, err
	}
	verdicts := make([]Verdict, rows.Len())
	for i := range verdicts {
		if absent[i] {
			verdicts[i].Reason = "no completion"
			continue
		}
		result, err := mathanswer.Check(completions[i], golds[i])
		if err != nil {
			verdicts[i].Reason = err.Error()
			continue
		}
		reward := 0.0
		if result.Correct {
			reward = 1
		}
		verdicts[i] = Verdict{Reward: &reward, Correct: &result.Correct, Extracted: result.Extracted, Reason: result.Reason}
	}
	return verdicts, nil
}

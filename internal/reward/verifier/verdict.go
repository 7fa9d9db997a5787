package verifier

import (
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A Verdict is a verifier's result for one row.
type Verdict struct {
	// Reward is nil if the row could not be scored, which is not the same as a wrong answer.
	Reward *float64
	// RewardBeforePenalties is set by a combination of verifiers. It leaves out the parts that are a [Penalty].
	RewardBeforePenalties *float64
	// Correct is nil if Reward is nil, and also if the verifier has no notion of a correct answer.
	Correct *bool
	// Extracted is the answer that was found in the completion.
	Extracted string
	// Reason tells a person why the row got this result.
	Reason string

	// Crashed means that the verifier crashed or timed out, not that the answer is wrong. Such rows count towards
	// --max-failures.
	Crashed bool
	// Abstained says that a user's checker does not apply to the row, as when a TRL function returns None.
	Abstained bool
	// Unparsed says that there is a final answer, but the verifier cannot parse it or the gold answer.
	// In "A else B", such a row goes on to B.
	Unparsed bool

	// Columns are extra output columns, such as pass_rate. A row whose verdict omits such a column gets a null in it.
	Columns format.Object
}

// Unscorable returns a verdict without a reward, for a row whose data cannot be checked, as when it has no gold.
func Unscorable(reason string) Verdict { return Verdict{Reason: reason} }

// Crashed returns a verdict without a reward, for a row on which the verifier crashed or timed out. For a wrong
// answer, use [PassOrFail].
func Crashed(reason string) Verdict { return Verdict{Reason: reason, Crashed: true} }

// PassOrFail returns a reward of 1 for a correct answer, and of 0 for any other.
func PassOrFail(correct bool, extracted, reason string) Verdict {
	return Verdict{Reward: new(Indicator(correct)), Correct: &correct, Extracted: extracted, Reason: reason}
}

// Indicator is 1 for true and 0 for false.
func Indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func pass(extracted, reason string) Verdict { return PassOrFail(true, extracted, reason) }

func fail(extracted, reason string) Verdict { return PassOrFail(false, extracted, reason) }

// noAnswer gives 0 to a completion in which no final answer was found.
func noAnswer(why error) Verdict { return fail("", why.Error()) }

// unparsed gives 0 to an answer that the verifier does not understand, and lets a judge overrule that.
func unparsed(extracted, reason string) Verdict {
	verdict := fail(extracted, reason)
	verdict.Unparsed = true
	return verdict
}

// The reasons that several verifiers give for an unscorable row.
const (
	noCompletion = "no completion"
	noGold       = "no gold answer"
)

// passRate returns the column pass_rate, the share of a row's tests or instructions that were met.
func passRate(rate float64) format.Object { return format.Object{{Name: "pass_rate", Value: rate}} }

// nullPassRate is a typed null, so that pass_rate is a float column even if the first rows are all unscorable.
var nullPassRate = format.Object{{Name: "pass_rate", Value: (*float64)(nil)}}

// excerpt shortens a text for the extracted or the reason column.
func excerpt(text string) string {
	const maxBytes = 1024
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}

// Store returns rows with the columns of their verdicts.
func Store(rows *format.Batch, verdicts []Verdict) *format.Batch {
	extraColumns := make([]format.Object, len(verdicts))
	rewards := format.NullCells[float64](len(verdicts))
	correct := format.NullCells[bool](len(verdicts))
	extracted := format.NullCells[string](len(verdicts))
	reasons := format.NullCells[string](len(verdicts))
	failed := format.NullCells[bool](len(verdicts))
	anyFailed := false
	for i, verdict := range verdicts {
		extraColumns[i] = verdict.Columns
		if verdict.Reward != nil {
			rewards.Put(i, *verdict.Reward)
		}
		if verdict.Correct != nil {
			correct.Put(i, *verdict.Correct)
		}
		if verdict.Extracted != "" {
			extracted.Put(i, verdict.Extracted)
		}
		if verdict.Reason != "" {
			reasons.Put(i, verdict.Reason)
		}
		if verdict.Crashed && verdict.Reward == nil {
			failed.Put(i, true)
			anyFailed = true
		}
	}
	rows = format.SetFields(rows, extraColumns)
	rows = format.Reward.Store(rows, rewards)
	rows = format.Correct.Store(rows, correct)
	rows = format.Extracted.Store(rows, extracted)
	rows = format.Reason.Store(rows, reasons)
	if !anyFailed {
		// Drop any check_failed column that an earlier run of verify left, since it describes the old verdicts.
		return rows.Without(format.CheckFailed.Name())
	}
	return format.CheckFailed.Store(rows, failed)
}

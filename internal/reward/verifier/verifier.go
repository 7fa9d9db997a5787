// Package verifier gives completions their rewards.
package verifier

import (
	"cmp"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
)

// A Verifier returns a Verdict for each row. Trouble with one row goes into its Verdict; an error
// ends the stage.
type Verifier func(rows *format.Batch) ([]Verdict, error)

// Table holds the built-in verifiers. They judge each row alone, and are safe for concurrent use.
var Table = method.NewRegistry("verifier",
	mathEntry, codeEntry, ifevalEntry, exactEntry, choiceEntry, regexEntry, jsonEntry,
	formatEntry, overlongEntry, lengthEntry, countdownEntry, sequenceEntry, optBenchEntry, envEntry, noneEntry)

// A Verdict is the result for one row.
type Verdict struct {
	Reward    *float64 // nil if the row could not be scored, which is not the same as wrong
	Merit     *float64 // a combination's Reward without its length penalties
	Correct   *bool    // nil also if the verifier has a reward but no notion of correct
	Extracted string
	Reason    string
	Failed    bool          // the checker itself went wrong, as Reason says
	Abstained bool          // a user's checker says that it does not apply to the row
	Unread    bool          // there is a final answer, but it or the gold is beyond the verifier's parser
	More      format.Object // further columns, such as a pass rate; rows that lack one get null
}

// Set returns rows with the columns of their verdicts.
func Set(rows *format.Batch, verdicts []Verdict) *format.Batch {
	more := make([]format.Object, len(verdicts))
	for i, verdict := range verdicts {
		more[i] = verdict.More
	}
	rows = format.SetFields(rows, more)
	rows = setColumn(rows, format.Reward, verdicts, func(v Verdict) *float64 { return v.Reward })
	rows = setColumn(rows, format.Correct, verdicts, func(v Verdict) *bool { return v.Correct })
	rows = setColumn(rows, format.Extracted, verdicts, func(v Verdict) *string { return unlessEmpty(v.Extracted) })
	rows = setColumn(rows, format.Reason, verdicts, func(v Verdict) *string { return unlessEmpty(v.Reason) })
	return markFailedChecks(rows, verdicts)
}

// markFailedChecks sets check_failed on the rows that have no reward because the checker failed.
// Rows among which there is none get no such column, and lose one from an earlier check.
func markFailedChecks(rows *format.Batch, verdicts []Verdict) *format.Batch {
	unmarked := make([]bool, len(verdicts))
	for i, verdict := range verdicts {
		unmarked[i] = verdict.Reward != nil || !verdict.Failed
	}
	if !slices.Contains(unmarked, false) {
		return rows.Without(format.CheckFailed.Name())
	}
	return format.CheckFailed.Set(rows, slices.Repeat([]bool{true}, len(verdicts)), unmarked)
}

func setColumn[T format.Type](rows *format.Batch, column format.Column[T], verdicts []Verdict, field func(Verdict) *T) *format.Batch {
	values, nulls := make([]T, len(verdicts)), make([]bool, len(verdicts))
	for i, verdict := range verdicts {
		if value := field(verdict); value != nil {
			values[i] = *value
		} else {
			nulls[i] = true
		}
	}
	return column.Set(rows, values, nulls)
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Partition returns the rows of each distinct key, in order of first appearance.
func Partition(keys []string) [][]int {
	var parts [][]int
	place := map[string]int{}
	for row, key := range keys {
		if _, seen := place[key]; !seen {
			place[key] = len(parts)
			parts = append(parts, nil)
		}
		parts[place[key]] = append(parts[place[key]], row)
	}
	return parts
}

// CorrectAt calls a row correct when its reward, before any length penalty, is at least threshold.
func CorrectAt(verify Verifier, threshold float64) Verifier {
	return func(rows *format.Batch) ([]Verdict, error) {
		verdicts, err := verify(rows)
		for i, verdict := range verdicts {
			if verdict.Reward != nil {
				verdicts[i].Correct = new(*cmp.Or(verdict.Merit, verdict.Reward) >= threshold)
			}
		}
		return verdicts, err
	}
}

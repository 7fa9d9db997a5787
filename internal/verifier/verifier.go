// Package verifier gives completions their rewards.
package verifier

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
)

// A Verifier returns a Verdict for each row. Trouble with one row goes into its Verdict; an error
// ends the stage.
type Verifier func(rows *format.Batch) ([]Verdict, error)

// Table holds the built-in verifiers. They judge each row alone, and are safe for concurrent use.
var Table = method.NewRegistry("verifier", mathEntry)

// A Verdict is the result for one row.
type Verdict struct {
	Reward    *float64 // nil if the row could not be scored, which is not the same as wrong
	Correct   *bool    // nil also if the verifier has a reward but no notion of correct
	Extracted string
	Reason    string
	Failed    bool // the checker itself went wrong, as Reason says
}

// Set returns rows with the columns of their verdicts.
func Set(rows *format.Batch, verdicts []Verdict) *format.Batch {
	rows = setColumn(rows, format.Reward, verdicts, func(v Verdict) *float64 { return v.Reward })
	rows = setColumn(rows, format.Correct, verdicts, func(v Verdict) *bool { return v.Correct })
	rows = setColumn(rows, format.Extracted, verdicts, func(v Verdict) *string { return unlessEmpty(v.Extracted) })
	return setColumn(rows, format.Reason, verdicts, func(v Verdict) *string { return unlessEmpty(v.Reason) })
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

// RowsOwn checks each row with the verifier that its verifier column names, or else with math.
func RowsOwn(rows *format.Batch) ([]Verdict, error) {
	specs, _, err := format.Verifier.Optional(rows)
	if err != nil {
		return nil, err
	}
	verdicts := make([]Verdict, rows.Len())
	for _, part := range partition(specs) {
		verify, err := Table.New(cmp.Or(specs[part[0]], mathEntry.Name))
		if err != nil {
			return nil, fmt.Errorf("%s: %w; --verifier overrides the row's own", rows.Where(part[0]), err)
		}
		results, err := verify(rows.Take(part))
		if err != nil {
			return nil, err
		}
		for j, row := range part {
			verdicts[row] = results[j]
		}
	}
	return verdicts, nil
}

// partition returns the rows of each distinct key, in order of first appearance.
func partition(keys []string) [][]int {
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

// Parallel shares the rows of each batch among jobs concurrent calls of a built-in verifier.
func Parallel(verify Verifier, jobs int) Verifier {
	return func(rows *format.Batch) ([]Verdict, error) {
		shares := min(jobs, rows.Len())
		verdicts, errs := make([][]Verdict, shares), make([]error, shares)
		var running sync.WaitGroup
		for i := range shares {
			running.Go(func() {
				verdicts[i], errs[i] = verify(rows.Slice(i*rows.Len()/shares, (i+1)*rows.Len()/shares))
			})
		}
		running.Wait()
		return slices.Concat(verdicts...), cmp.Or(errs...)
	}
}

// CorrectAt calls a row correct when its reward is at least threshold.
func CorrectAt(verify Verifier, threshold float64) Verifier {
	return func(rows *format.Batch) ([]Verdict, error) {
		verdicts, err := verify(rows)
		for i, verdict := range verdicts {
			if verdict.Reward != nil {
				verdicts[i].Correct = new(*verdict.Reward >= threshold)
			}
		}
		return verdicts, err
	}
}

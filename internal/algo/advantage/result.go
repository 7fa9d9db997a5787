package advantage

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// Result returns the step's rows with the advantages, the diagnostics and the keep flags that the estimator set.
func (s *Step) Result() (*format.Batch, error) {
	advantages := make([]float64, s.Rows.Len())
	leftOut := make([]bool, s.Rows.Len())
	for _, r := range s.scored {
		advantages[r.Row] = r.Advantage
		leftOut[r.Row] = r.LeftOut
	}

	// Drop an earlier estimator's token_advantages, because update would prefer them to the new advantage.
	// Drop the per-token hidden states too: no later stage reads them, and they would fill the run's disk.
	rows := s.Rows.Without(format.TokenAdvantages.Name(), format.Hidden.Name())
	rows = format.Advantage.Set(rows, advantages, nil)
	rows, err := s.storePerToken(rows, format.TokenAdvantages, func(r *Rollout) []float64 { return r.TokenAdvantages })
	if err != nil {
		return nil, err
	}
	rows, err = s.storePerToken(rows, format.Returns, func(r *Rollout) []float64 { return r.Returns })
	if err != nil {
		return nil, err
	}
	for _, m := range s.metrics {
		rows = format.SetMetric(rows, m.name, m.value)
	}
	if slices.Contains(leftOut, true) {
		return format.LeaveOut(rows, leftOut)
	}
	return rows, nil
}

// storePerToken adds a column with the numbers that the estimator gave the tokens, unless it gave none.
// A masked token gets 0.
func (s *Step) storePerToken(
	rows *format.Batch, column format.Column[[]float32], numbersOf func(*Rollout) []float64,
) (*format.Batch, error) {
	rollouts := s.scored.Filter(func(r *Rollout) bool { return numbersOf(r) != nil })
	if len(rollouts) == 0 {
		return rows, nil
	}
	layouts, err := s.tokenLayouts()
	if err != nil {
		return nil, err
	}
	cells := format.NullCells[[]float32](s.Rows.Len())
	for _, r := range rollouts {
		layout := layouts[r.Row]
		numbers := numbersOf(r)
		if len(numbers) != len(layout.unmasked) {
			return nil, fmt.Errorf("%s: the estimator gave %d %s for %d unmasked tokens",
				s.Rows.Where(r.Row), len(numbers), column.Name(), len(layout.unmasked))
		}
		list := make([]float32, layout.length)
		for t, position := range layout.unmasked {
			list[position] = float32(numbers[t])
		}
		cells.Put(r.Row, list)
	}
	return column.Store(rows, cells), nil
}

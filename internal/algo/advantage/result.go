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
	hasTokenAdvantages := false
	for _, r := range s.scored {
		advantages[r.Row] = r.Advantage
		leftOut[r.Row] = r.LeftOut
		hasTokenAdvantages = hasTokenAdvantages || r.TokenAdvantages != nil
	}

	// Drop an earlier estimator's token_advantages, because update would prefer them to the new advantage.
	// Drop the per-token hidden states too: no later stage reads them, and they would fill the run's disk.
	rows := s.Rows.Without(format.TokenAdvantages.Name(), format.Hidden.Name())
	rows = format.Advantage.Set(rows, advantages, nil)
	if hasTokenAdvantages {
		cells, err := s.tokenAdvantages()
		if err != nil {
			return nil, err
		}
		rows = format.TokenAdvantages.Store(rows, cells)
	}
	for _, m := range s.metrics {
		rows = format.SetMetric(rows, m.name, m.value)
	}
	if slices.Contains(leftOut, true) {
		return format.LeaveOut(rows, leftOut)
	}
	return rows, nil
}

// tokenAdvantages returns the column token_advantages, in which a masked token has 0.
func (s *Step) tokenAdvantages() (format.Cells[[]float32], error) {
	cells := format.NullCells[[]float32](s.Rows.Len())
	layouts, err := s.tokenLayouts()
	if err != nil {
		return cells, err
	}
	for _, r := range s.scored {
		if r.TokenAdvantages == nil {
			continue
		}
		layout := layouts[r.Row]
		if len(r.TokenAdvantages) != len(layout.unmasked) {
			return cells, fmt.Errorf("%s: the estimator gave %d advantages for %d unmasked tokens",
				s.Rows.Where(r.Row), len(r.TokenAdvantages), len(layout.unmasked))
		}
		list := make([]float32, layout.length)
		for t, position := range layout.unmasked {
			list[position] = float32(r.TokenAdvantages[t])
		}
		cells.Put(r.Row, list)
	}
	return cells, nil
}

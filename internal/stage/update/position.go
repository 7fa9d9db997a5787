package update

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
)

// A position says where a step's rows stand in the run.
type position struct {
	step     int64
	steps    int64 // how many steps are planned; 0 if unknown
	numbered bool  // the rows name their step; otherwise they become the run's next step
	last     bool  // no step follows in this input
	lag      int64 // how many versions the oldest policy that sampled them is behind
}

func readPosition(rows *format.Batch) (position, error) {
	scan := format.NewScanner(rows)
	step := format.Step.Lookup(scan)
	steps := format.Steps.Lookup(scan)
	last := format.LastStep.Lookup(scan)
	versions := format.Policy.Lookup(scan)
	if err := scan.Err(); err != nil {
		return position{}, err
	}
	at := position{step: step.Or(0, 0), steps: steps.Or(0, 0), numbered: step.Has(0)}
	at.last = last.Or(0, false) || !at.numbered
	if at.step < 0 || at.steps < 0 {
		return position{}, fmt.Errorf("%s: step and steps cannot be negative", rows.Where(0))
	}
	for i, version := range versions.Values {
		if at.numbered && versions.Has(i) {
			at.lag = max(at.lag, at.step-version)
		}
	}
	return at, nil
}

// label names the step in the log. The log counts from 1, so that "step 3" is the step that writes policy 3.
func (at position) label() string {
	if at.steps > 0 {
		return fmt.Sprintf("step %d/%d", at.step+1, at.steps)
	}
	return fmt.Sprint("step ", at.step+1)
}

func gapError(rows *format.Batch, step, next int64) error {
	return fmt.Errorf("%s: step %d arrived, but the run's next step is %d; give prompts the same --run as update",
		rows.Where(0), step, next)
}

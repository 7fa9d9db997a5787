package main

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/estimator"
	"github.com/rlpipe/rlpipe/internal/run"
)

// remembering carries an estimator's state from each step to the next, and through the run to a later process.
func remembering(s *cli.Stage, o *options, apply func(*estimator.Step) error) func(*estimator.Step) error {
	name, _, _ := strings.Cut(o.estimator, ":")
	name, dir := strings.TrimSpace(name), run.Dir(o.run)
	state, next := run.State{}, int64(0)
	return func(step *estimator.Step) (err error) {
		if dir != "" && !step.Rows.Has(format.Step.Name()) {
			if step.Number, err = dir.Committed(); err != nil {
				return err
			}
		}
		if step.Number != next {
			if state, err = dir.LoadState(name, step.Number-1); errors.Is(err, fs.ErrNotExist) && step.Number > 0 {
				s.Warnf("%s starts afresh at step %d, as it has no state from the step before; give --run to keep it", name, step.Number)
			} else if err != nil && step.Number > 0 {
				return err
			}
		}
		step.State, next = state, step.Number+1
		if err := apply(step); err != nil || dir == "" {
			return err
		}
		return dir.SaveState(name, step.Number, state)
	}
}

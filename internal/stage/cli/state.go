package cli

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/run"
)

// A StateKeeper carries a method's state from each step to the next. If there is a run, it also saves the state in the
// run, so that a resumed pipeline gives the same results as an uninterrupted pipeline.
type StateKeeper struct {
	Stage *Stage
	Run   run.Dir // may be empty
	Name  string  // the method's name, which is also the name of its folder in the run
	State run.MethodState

	nextStep int64 // the step that State is ready for
}

// Use processes one step of rows. It loads the previous step's State if necessary, calls work to update State, and
// saves the result.
func (k *StateKeeper) Use(rows *format.Batch, work func(step int64) error) error {
	step, err := k.stepOf(rows)
	if err != nil {
		return err
	}
	if step != k.nextStep {
		if err := k.loadFor(step); err != nil {
			return err
		}
	}
	k.nextStep = step + 1
	if err := work(step); err != nil {
		return err
	}
	if k.Run == "" {
		return nil
	}
	return k.Run.SaveState(k.Name, step, k.State)
}

// stepOf returns the step number of rows. Rows that have no number count as the run's next step.
func (k *StateKeeper) stepOf(rows *format.Batch) (int64, error) {
	scan := format.NewScanner(rows)
	steps := format.Step.Lookup(scan)
	switch {
	case scan.Err() != nil:
		return 0, scan.Err()
	case !steps.Has(0) && k.Run != "":
		return k.Run.Committed()
	case steps.Has(0) && k.lacksRun():
		return 0, Usagef("%s carries state from step to step, which a resume would lose; "+
			"give this stage --run as you gave prompts, or set RLPIPE_RUN", k.Name)
	}
	return steps.Or(0, 0), nil
}

// loadFor loads the state that was saved at step-1. If no state was saved, State is left empty.
func (k *StateKeeper) loadFor(step int64) error {
	err := k.Run.LoadState(k.Name, step-1, k.State)
	switch {
	case step <= 0: // there is no previous step; LoadState was called only to empty State
		return nil
	case errors.Is(err, fs.ErrNotExist):
		k.Stage.Warnf("%s starts afresh at step %d, as it has no state from the step before; give --run to keep it",
			k.Name, step)
		return nil
	}
	return err
}

// lacksRun reports whether the rows are on their way to a run that this stage was not told of.
func (k *StateKeeper) lacksRun() bool {
	if k.Run != "" || k.Stage.Given("run") || !k.Stage.InputIsPipe() {
		return false
	}
	records := k.Stage.Records()
	feedsRun := slices.ContainsFunc(records, func(record format.Stage) bool {
		return record.Name == "prompts" && recordedRun(record.Settings) != ""
	})
	return feedsRun && !areStoredRollouts(records)
}

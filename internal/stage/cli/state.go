package cli

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/run"
)

// A StateKeeper carries a method's state from each step to the next. With a run it also stores the state there,
// so that a resumed pipeline goes on as an unbroken one would.
type StateKeeper struct {
	Stage *Stage
	Run   run.Dir // may be empty
	Name  string  // of the method, and of its folder in the run
	State run.MethodState

	nextStep int64 // the step that State is ready for
}

// Use brings State to where the step before that of rows left it, calls work to change it, and stores the result.
func (m *StateKeeper) Use(rows *format.Batch, work func(step int64) error) error {
	step, err := m.stepOf(rows)
	if err != nil {
		return err
	}
	if step != m.nextStep {
		if err := m.loadFor(step); err != nil {
			return err
		}
	}
	m.nextStep = step + 1
	if err := work(step); err != nil {
		return err
	}
	if m.Run == "" {
		return nil
	}
	return m.Run.SaveState(m.Name, step, m.State)
}

// stepOf returns the step of rows. Rows without a number will become the run's next step.
func (m *StateKeeper) stepOf(rows *format.Batch) (int64, error) {
	scan := format.NewScanner(rows)
	steps := format.Step.Lookup(scan)
	switch {
	case scan.Err() != nil:
		return 0, scan.Err()
	case !steps.Has(0) && m.Run != "":
		return m.Run.Committed()
	case steps.Has(0) && m.lacksRun():
		return 0, Usagef("%s carries state from step to step, which a resume would lose; "+
			"give this stage --run as you gave prompts, or set RLPIPE_RUN", m.Name)
	}
	return steps.Or(0, 0), nil
}

// loadFor reads the state that the step before left. If there is none, State is empty.
func (m *StateKeeper) loadFor(step int64) error {
	err := m.Run.LoadState(m.Name, step-1, m.State)
	switch {
	case step <= 0: // no step came before, and all that was needed is an empty State
		return nil
	case errors.Is(err, fs.ErrNotExist):
		m.Stage.Warnf("%s starts afresh at step %d, as it has no state from the step before; give --run to keep it",
			m.Name, step)
		return nil
	}
	return err
}

// lacksRun reports whether the rows are on their way to a run that this stage was not told of.
func (m *StateKeeper) lacksRun() bool {
	if m.Run != "" || m.Stage.Given("run") || !m.Stage.Live() {
		return false
	}
	records := m.Stage.Records()
	feedsRun := slices.ContainsFunc(records, func(record format.Stage) bool {
		return record.Name == "prompts" && recordedRun(record.Settings) != ""
	})
	return feedsRun && !areStoredRollouts(records)
}

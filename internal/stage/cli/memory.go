package cli

import (
	"errors"
	"io/fs"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/run"
)

// A Memory carries a method's state from each step to the next, and through the run to a later process.
type Memory struct {
	Stage *Stage
	Run   run.Dir // may be empty
	Name  string
	State run.Kept

	next int64
}

// Use has work change State as the step before that of rows left it.
func (m *Memory) Use(rows *format.Batch, work func(step int64) error) (err error) {
	steps, none, err := format.Step.Optional(rows)
	if err != nil {
		return err
	}
	step := steps[0]
	if none[0] && m.Run != "" {
		if step, err = m.Run.Committed(); err != nil {
			return err
		}
	}
	if !none[0] && m.lacksRun() {
		return Usagef("%s carries state from step to step, which a resume would lose; "+
			"give this stage --run as you gave prompts, or set RLPIPE_RUN", m.Name)
	}
	if step != m.next {
		if err = m.Run.LoadState(m.Name, step-1, m.State); errors.Is(err, fs.ErrNotExist) && step > 0 {
			m.Stage.Warnf("%s starts afresh at step %d, as it has no state from the step before; give --run to keep it", m.Name, step)
		} else if err != nil && step > 0 {
			return err
		}
	}
	m.next = step + 1
	if err := work(step); err != nil || m.Run == "" {
		return err
	}
	return m.Run.SaveState(m.Name, step, m.State)
}

// lacksRun reports whether the rows are on their way to a run that this stage was not told of.
func (m *Memory) lacksRun() bool {
	if m.Run != "" || m.Stage.Given("run") || !m.Stage.Live() {
		return false
	}
	feedsRun := false
	for _, stage := range m.Stage.Stages() {
		if stage.Name == "update" { // these are a run's stored rollouts
			return false
		}
		dir, _ := stage.Settings["run"].(string)
		feedsRun = feedsRun || stage.Name == "prompts" && dir != ""
	}
	return feedsRun
}

package prompts

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/dataset"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// A stepWriter writes the steps of a training run.
type stepWriter struct {
	stage    *cli.Stage
	request  request
	dir      run.Dir // empty if there is no run
	prompts  *dataset.Store
	plan     dataset.Plan
	schedule *dataset.Schedule
	feedback *feedback // nil until a curriculum first needs it
}

// writeSteps reads all the data first, so that a bad row ends the command before the run is touched.
func writeSteps(s *cli.Stage, req request, plan dataset.Plan, source *source) error {
	prompts := dataset.NewStore()
	fingerprint := dataset.NewFingerprint()
	err := source.read(func(data, converted *format.Batch) error {
		fingerprint.Add(data)
		if _, err := req.outputRows(converted); err != nil {
			return err
		}
		return prompts.Add(converted)
	})
	if err != nil {
		return err
	}
	plan.Sizes = source.rowsPerPath
	emptyPath := slices.Index(plan.Sizes, 0)
	if plan.Weights != nil && emptyPath >= 0 {
		return fmt.Errorf("%s has no rows, so it cannot have a weight", req.files[emptyPath])
	}

	s.Record("rows", prompts.Len())
	s.Fix("data", fingerprint.String())
	if plan.Curriculum != nil {
		canonical, err := dataset.Curricula.Canonical(req.Curriculum)
		if err != nil {
			return err
		}
		s.Resolve("curriculum", canonical)
	}
	if plan.Epochs == 0 && plan.Batch > int64(prompts.Len()) {
		s.Notef("--batch %d is more than the data's %d prompts, so every step repeats some", plan.Batch, prompts.Len())
	}

	w := &stepWriter{
		stage:    s,
		request:  req,
		dir:      run.Dir(req.Run),
		prompts:  prompts,
		plan:     plan,
		schedule: dataset.NewSchedule(prompts, plan),
	}
	if req.given("step") {
		return w.writeOne(req.Step)
	}
	return w.writeRemaining()
}

// writeRemaining writes the steps from the run's next step to the end of the plan.
func (w *stepWriter) writeRemaining() error {
	if w.dir == "" {
		w.stage.Notef("no --run or RLPIPE_RUN, so the steps start at 0 and nothing resumes")
		return w.writeFrom(0)
	}
	status, err := w.runStatus()
	if err != nil {
		return err
	}
	if status.Training {
		w.stage.Warnf("an update is already training run %s; a second one will be refused", w.dir)
	}
	if status.Next >= w.schedule.Steps() {
		w.stage.Notef("run %s is finished: it has %d steps; ask for more, or use another --run", w.dir, status.Next)
		return w.writeFinished()
	}
	// Report a read-only run now, and not after a step has been sampled. Output as a table never reaches update, so it
	// needs no check.
	if !w.stage.WritesTable() {
		if err := w.dir.CheckWritable(); err != nil {
			return err
		}
	}
	if status.Next > 0 {
		w.stage.Notef("resuming run %s at step %d of %d", w.dir, status.Next, w.schedule.Steps())
	}
	return w.writeFrom(status.Next)
}

func (w *stepWriter) writeFrom(first int64) error {
	for step := first; step < w.schedule.Steps(); step++ {
		rows, err := w.draw(step)
		if err != nil {
			return err
		}
		if err := w.stage.Write(rows); err != nil {
			return err
		}
	}
	return nil
}

// writeFinished tells the later stages that the run has no steps left.
func (w *stepWriter) writeFinished() error {
	w.stage.Finished()
	if !w.request.given("output") {
		return nil
	}
	// A command that succeeds must create the file of -o, so write a file with the columns and no rows.
	first, err := w.prompts.Take([]int{0})
	if err != nil {
		return err
	}
	return w.stage.Write(first.Slice(0, 0))
}

// writeOne writes the step of --step, even if that is not the run's next step.
func (w *stepWriter) writeOne(step int64) error {
	planned := w.schedule.Steps()
	if planned > 0 && step >= planned {
		return cli.Usagef("--step %d is not in the plan, whose steps are 0 to %d", step, planned-1)
	}
	if w.dir != "" {
		status, err := w.runStatus()
		switch {
		case err != nil:
			return err
		case status.Next > step:
			w.stage.Notef("run %s already has step %d, so update will skip it", w.dir, step)
		case status.Next < step:
			w.stage.Notef("run %s is at step %d, and must reach step %d before update can take these rows",
				w.dir, status.Next, step)
		}
	}
	rows, err := w.draw(step)
	if err != nil {
		return err
	}
	return w.stage.Write(format.LastStep.Fill(rows, true))
}

// runStatus returns the run's next step and whether it is being trained, and prints the run's warnings.
func (w *stepWriter) runStatus() (run.Status, error) {
	note, mustWait := w.dir.WaitsForLease()
	if mustWait {
		w.stage.Notef("%s", note)
	}
	status, err := w.dir.ResumePoint(w.stage.Context())
	if err != nil {
		return status, err
	}
	for _, note := range status.Notes {
		w.stage.Warnf("%s", note)
	}
	return status, nil
}

// draw returns the rows of a step.
func (w *stepWriter) draw(step int64) (*format.Batch, error) {
	prompts, err := w.drawPrompts(step)
	if err != nil {
		return nil, err
	}
	return w.request.outputRows(prompts)
}

// drawPrompts returns the prompts of a step. With a curriculum, it first waits for the earlier rollouts that the
// curriculum needs.
func (w *stepWriter) drawPrompts(step int64) (*format.Batch, error) {
	if w.plan.Curriculum == nil {
		return w.schedule.Step(step)
	}
	if w.feedback == nil {
		feedsUpdate := !w.request.given("step")
		w.feedback = &feedback{curriculum: w.plan.Curriculum, dir: w.dir, waiter: w.dir.Waiter(feedsUpdate)}
	}
	note := func(line string) { w.stage.Notef("%s", line) }
	if err := w.feedback.catchUp(w.stage.Context(), w.plan.PolicyFor(step), note); err != nil {
		return nil, err
	}
	return w.schedule.Step(step)
}

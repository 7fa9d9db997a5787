package main

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/dataset"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// writeSteps reads all the data first, so that a bad row ends the command before the run is touched.
func (c *settings) writeSteps(s *cli.Stage, data *reader) (err error) {
	prompts, fingerprint := &dataset.Store{}, &dataset.Fingerprint{}
	data.see, data.use = fingerprint.Add, prompts.Add
	if err := data.read(); err != nil {
		return err
	}
	if at := slices.Index(data.sizes, 0); at >= 0 && c.plan.Weights != nil {
		return fmt.Errorf("%s has no rows, so it cannot have a weight", s.Args()[at])
	}
	c.plan.Sizes = data.sizes
	schedule := dataset.NewSchedule(prompts, c.plan)
	steps := schedule.Steps()
	s.Record("rows", prompts.Len())
	s.Fix("data", fingerprint.String())
	curriculum, _ := dataset.Curricula.Canonical(c.curriculum) // empty if there is none
	s.Fix("--curriculum", curriculum)
	if c.plan.Epochs == 0 && c.plan.Batch > int64(prompts.Len()) {
		s.Notef("--batch %d is more than the data's %d prompts, so every step repeats some", c.plan.Batch, prompts.Len())
	}
	if s.Given("step") {
		return c.writeOneStep(s, schedule)
	}

	var status run.Status
	if c.run == "" {
		s.Notef("no --run or RLPIPE_RUN, so the steps start at 0 and nothing resumes")
	} else if status, err = c.resumePoint(s); err != nil {
		return err
	}
	for _, note := range status.Notes {
		s.Warnf("%s", note)
	}
	if status.Training {
		s.Warnf("an update is already training run %s; a second one will be refused", c.run)
	}
	if status.Next >= steps {
		s.Notef("run %s is finished: it has %d steps; ask for more, or use another --run", c.run, status.Next)
		s.Finished()
		if s.Given("output") { // the file is promised on success
			one, err := prompts.Take([]int{0})
			if err != nil {
				return err
			}
			return s.Write(one.Slice(0, 0))
		}
		return nil
	}
	if c.run != "" && !s.WritesTable() { // found now, and not after a step has been sampled
		if err := run.Dir(c.run).CheckWritable(); err != nil {
			return err
		}
	}
	if status.Next > 0 {
		s.Notef("resuming run %s at step %d of %d", c.run, status.Next, steps)
	}
	for step := status.Next; step < steps; step++ {
		b, err := c.draw(s, schedule, step)
		if err != nil {
			return err
		}
		if err := s.Write(b); err != nil {
			return err
		}
	}
	return nil
}

func (c *settings) writeOneStep(s *cli.Stage, schedule *dataset.Schedule) error {
	if steps := schedule.Steps(); steps > 0 && c.step >= steps {
		return cli.Usagef("--step %d is not in the plan, whose steps are 0 to %d", c.step, steps-1)
	}
	if c.run != "" {
		status, err := c.resumePoint(s)
		if err != nil {
			return err
		}
		for _, note := range status.Notes {
			s.Warnf("%s", note)
		}
		if status.Next > c.step {
			s.Notef("run %s already has step %d, so update will skip it", c.run, c.step)
		} else if status.Next < c.step {
			s.Notef("run %s is at step %d, and must reach step %d before update can take these rows", c.run, status.Next, c.step)
		}
	}
	b, err := c.draw(s, schedule, c.step)
	if err != nil {
		return err
	}
	return s.Write(format.LastStep.Fill(b, true))
}

func (c *settings) resumePoint(s *cli.Stage) (run.Status, error) {
	if note, waits := run.Dir(c.run).Contested(); waits {
		s.Notef("%s", note)
	}
	return run.Dir(c.run).ResumePoint(s.Context())
}

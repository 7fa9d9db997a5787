package main

import (
	"errors"
	"io"
	"os"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/dataset"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// draw makes a step. A curriculum first learns from the rollouts of the steps before the policy that
// the step asks for, and from no later ones, so the step does not depend on timing or on a resume.
func (c *settings) draw(s *cli.Stage, schedule *dataset.Schedule, step int64) (*format.Batch, error) {
	dir := run.Dir(c.run)
	if c.waiter == nil {
		c.waiter = dir.Waiter(!s.Given("step"))
	}
	if version := max(0, step-c.plan.Lag); c.plan.Curriculum != nil {
		if _, err := c.waiter.Wait(s.Context(), version, func(line string) { s.Notef("%s", line) }); err != nil && !errors.Is(err, run.ErrPruned) {
			return nil, err
		}
		for ; c.learnt < version; c.learnt++ {
			if err := teach(c.plan.Curriculum, dir.Rollouts(c.learnt)); err != nil {
				return nil, err
			}
		}
	}
	return schedule.Step(step)
}

func teach(curriculum dataset.Curriculum, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := format.NewReader(file, path)
	defer reader.Close()
	rows, err := format.NewStepReader(reader).Next()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if err != nil {
		return nil
	}
	return dataset.Teach(curriculum, rows)
}

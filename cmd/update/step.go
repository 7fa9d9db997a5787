package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// place is where a step's rows stand in the run.
type place struct {
	step, steps int64 // steps is 0 if it is not known
	numbered    bool  // else the rows make the run's next step
	last        bool  // no step follows in this input
	lag         int64
}

// label names the step in the log, which counts from 1, as do the versions that steps make.
func (at place) label() string {
	if at.steps > 0 {
		return fmt.Sprintf("step %d/%d", at.step+1, at.steps)
	}
	return fmt.Sprint("step ", at.step+1)
}

func gapError(rows *format.Batch, step, next int64) error {
	return fmt.Errorf("%s: step %d arrived, but the run's next step is %d; give prompts the same --run as update", rows.Where(0), step, next)
}

func readPlace(rows *format.Batch) (place, error) {
	step, noStep, stepErr := format.Step.Optional(rows)
	steps, _, stepsErr := format.Steps.Optional(rows)
	last, _, lastErr := format.LastStep.Optional(rows)
	versions, noVersion, versionsErr := format.Policy.Optional(rows)
	if err := cmp.Or(stepErr, stepsErr, lastErr, versionsErr); err != nil {
		return place{}, err
	}
	at := place{step: step[0], steps: steps[0], numbered: !noStep[0], last: last[0] || noStep[0]}
	if at.step < 0 || at.steps < 0 {
		return place{}, fmt.Errorf("%s: step and steps cannot be negative", rows.Where(0))
	}
	for i, version := range versions {
		if at.numbered && !noVersion[i] {
			at.lag = max(at.lag, at.step-version)
		}
	}
	return at, nil
}

// step trains on one step's rows and commits the result.
func (u *updater) step(rows *format.Batch) error {
	at, err := readPlace(rows)
	switch next := u.run.Next(); {
	case err != nil:
		return err
	case !at.numbered:
		at.step = next
	case at.step < next:
		u.stage.Notef("step %d is in the run already, so it is skipped", at.step)
		return nil
	case at.step > next:
		return gapError(rows, at.step, next)
	}
	// A longer plan stretches the schedule, as a larger max_steps does in transformers.
	horizon := max(u.source.Info.Horizon, u.source.Info.Steps)
	if u.schedule != "constant" && at.step >= horizon {
		return fmt.Errorf("--schedule %s brings the rate to 0 after the %d planned steps; give prompts more --steps", u.schedule, horizon)
	}
	began := time.Now()
	read, err := u.readExamples(rows, at)
	if err != nil {
		return err
	}
	if u.trainer == nil {
		if err := u.loadTrainer(); err != nil {
			return err
		}
	}
	if err := u.scoreReference(read.withoutReference); err != nil {
		return err
	}
	u.trainer.Loss = u.train.Loss
	lr := u.lr * train.Rate(u.schedule, at.step, u.warmup, horizon)
	result, err := u.trainer.Step(u.stage.Context(), &read.step, read.examples, lr)
	if u.unsaved = result.Updates > 0 || err == nil; err != nil {
		return fmt.Errorf("%s: %w", at.label(), err)
	}
	if result.Updates == 0 {
		u.stage.Notef("%s leaves the weights as they are: %s", at.label(), whyIdle(read.examples))
	}
	measured := withDiagnostics(u.measure(read, result, lr), rows, read.step.Reports)
	measured = append(measured, run.Metric{Name: "update_time", Value: time.Since(began).Seconds()})
	err = u.run.Commit(run.Step{
		Number: at.step, Lag: at.lag, Last: at.last, Metrics: measured,
		Unread: !u.stage.Live() && !at.last,
		Policy: u.savePolicy, Checkpoint: u.trainer.SaveOptimizer,
		Rollouts: func(w io.Writer) error {
			file := format.NewWriter(w, format.Options{Format: format.Parquet, File: true, Stages: u.stage.Stages()})
			if err := file.Write(withoutTop(rows)); err != nil {
				return err
			}
			return file.Close()
		},
	})
	if u.unsaved = err != nil; err == nil {
		u.stage.Notef("%s", u.summary(at, measured))
	}
	return err
}

// withoutTop drops the columns that are a hundred times as large as the rest.
func withoutTop(rows *format.Batch) *format.Batch {
	return rows.Without(slices.DeleteFunc(slices.Clone(rows.Names()), func(name string) bool { return !format.IsTop(name) })...)
}

func whyIdle(examples []*train.Example) string {
	if len(examples) == 0 {
		return "every row is empty, masked, not kept or without its teacher"
	}
	return "no token has a gradient, as when every advantage is 0 because each group's rewards are all equal"
}

func (u *updater) scoreReference(examples []*train.Example) error {
	if len(examples) == 0 {
		return nil
	}
	reference, err := u.loadReference()
	if err != nil {
		return err
	}
	return train.Score(u.stage.Context(), reference, examples, u.train.BatchTokens, func(t *loss.Token, logProb, _ float64) { t.Ref = logProb })
}

func (u *updater) savePolicy(add folder.Writer) error {
	save := func(m *model.Model, add folder.Writer) error {
		if u.rank == 0 {
			return m.Save(add)
		}
		return m.SaveAdapter(add, u.source.Info.Model, u.source.Info.Revision)
	}
	if err := save(u.trainer.Model, add); err != nil || u.train.Momentum == 0 {
		return err
	}
	return save(u.trainer.Average(), add.Under(policy.AverageFolder))
}

// saveIfSound gives the last committed step its checkpoint, if --save-every left it without one and
// the optimizer is still as that step left it.
func (u *updater) saveIfSound() error {
	if u.trainer == nil || u.unsaved {
		return nil
	}
	return u.run.SaveCheckpoint(u.trainer.SaveOptimizer)
}

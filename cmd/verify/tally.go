package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// A step of unknown size, such as a whole file, is also judged each time that this many rows have passed.
const judgeEvery = 1000

// A tally sees that no row goes unscored in silence. It counts by step, so that its outcome does
// not depend on how the rows were cut into batches.
type tally struct {
	warnf, notef     func(format string, args ...any)
	maxFailures      float64
	rows, unscorable int
	decided          map[string]int // the rows that each part after an else has decided
	warned           bool
	step             stepTally
	start            startWatch
}

type stepTally struct {
	number        int64
	rows, failed  int
	where, reason string // of the first failure
}

func (t *tally) add(rows *format.Batch, verdicts []verifier.Verdict) error {
	// Another trainer's rows may use these names for something else, and then make one step.
	steps, _, stepErr := format.Step.Optional(rows)
	sizes, _, sizeErr := format.StepRows.Optional(rows)
	if rows.Has(shard.Rows.Name()) {
		sizes, _, sizeErr = shard.Rows.Optional(rows)
	}
	if stepErr != nil || sizeErr != nil {
		steps, sizes = make([]int64, rows.Len()), make([]int32, rows.Len())
	}
	for i, verdict := range verdicts {
		if steps[i] != t.step.number {
			if err := t.endStep(); err != nil {
				return err
			}
			t.step.number = steps[i]
		}
		t.count(verdict, rows, i)
		if sizes[i] > 0 {
			t.start.see(rows, i, steps[i], verdict)
		}
		var err error
		if t.step.rows == int(sizes[i]) {
			err = t.endStep()
		} else if sizes[i] == 0 && t.step.rows%judgeEvery == 0 {
			err = t.judge("first")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tally) count(verdict verifier.Verdict, rows *format.Batch, i int) {
	t.rows++
	t.step.rows++
	for _, field := range verdict.More {
		part, isFallback := strings.CutPrefix(field.Name, format.DecidedPrefix)
		if share, isKnown := field.Value.(float64); isFallback && isKnown {
			t.decided[part] += int(share)
		}
	}
	if verdict.Reward != nil {
		return
	}
	t.unscorable++
	// A failing checker is reported in every step. Rows without a gold answer are routine in some data.
	if verdict.Failed {
		if t.step.failed++; t.step.failed == 1 {
			t.step.where, t.step.reason = rows.Where(i), verdict.Reason
		}
	} else if !t.warned {
		t.warned = true
		t.warnf("%s: %s; such rows get a null reward", rows.Where(i), verdict.Reason)
	}
}

// judge returns an error if too many of the step's rows have failed. Which says what rows those are.
func (t *tally) judge(which string) error {
	s := t.step
	switch {
	case s.failed == 0 || float64(s.failed)/float64(s.rows) <= t.maxFailures:
		return nil
	case s.failed == s.rows:
		return fmt.Errorf("%s: the checker failed on every row of the step: %s", s.where, s.reason)
	}
	return fmt.Errorf("%s: the checker failed on %d of the %s %d rows, more than --max-failures %v allows: %s",
		s.where, s.failed, which, s.rows, t.maxFailures, s.reason)
}

func (t *tally) endStep() error {
	if err := t.judge("step's"); err != nil {
		return err
	}
	if err := t.start.judge(); err != nil {
		return err
	}
	if s := t.step; s.failed > 0 {
		t.warnf("%s: the checker failed on %d of the step's %d rows, which get a null reward: %s", s.where, s.failed, s.rows, s.reason)
	}
	t.step = stepTally{number: t.step.number}
	return nil
}

func (t *tally) finish() error {
	if err := t.endStep(); err != nil {
		return err
	}
	for _, part := range slices.Sorted(maps.Keys(t.decided)) {
		t.notef("%s decided %d of %d rows", part, t.decided[part], t.rows)
	}
	if t.unscorable > 0 {
		t.warnf("%d of %d rows could not be scored; the reason column says why", t.unscorable, t.rows)
	}
	return nil
}

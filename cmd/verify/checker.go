package main

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// maxRowsAhead bounds the rows that wait in memory behind a slow one.
const maxRowsAhead = 4096

// A checker applies a verifier to the stage's rows.
type checker struct {
	stage  *cli.Stage
	verify verifier.Verifier
	settle func() error // see compose.Plan.Settle
	tally  tally

	runsUsersCode bool
}

// verdicts holds back the end of a step until its rewards are sure, as update trains on it at once.
func (c *checker) verdicts(rows *format.Batch) ([]verifier.Verdict, error) {
	verdicts, err := c.verify(rows)
	if err == nil && mayEndStep(rows) {
		err = c.settle()
	}
	// Reasons are stored with the rollouts, and a checker's errors often quote its key or its files.
	for i, verdict := range verdicts {
		if verdict.Failed || c.runsUsersCode {
			verdicts[i].Reason = redact.Failure(verdict.Reason)
		} else {
			verdicts[i].Reason = redact.Known(verdict.Reason)
		}
	}
	return verdicts, err
}

func mayEndStep(rows *format.Batch) bool {
	if !cli.InSteps(rows) {
		return false
	}
	places, _, placesErr := format.Row.Optional(rows)
	sizes, _, sizesErr := format.StepRows.Optional(rows)
	if placesErr != nil || sizesErr != nil || !rows.Has(format.Row.Name()) || rows.Has(shard.Rows.Name()) {
		return true
	}
	for i, place := range places {
		if place+1 >= sizes[i] {
			return true
		}
	}
	return false
}

func (c *checker) check(rows *format.Batch) (*format.Batch, error) {
	verdicts, err := c.verdicts(rows)
	if err != nil {
		return nil, err
	}
	return verifier.Set(rows, verdicts), c.tally.add(rows, verdicts)
}

func (c *checker) checkStep(step *format.Batch) (*format.Batch, error) {
	checked, err := c.check(step)
	if err != nil {
		return nil, err
	}
	return checked, c.tally.endStep()
}

// A job is a batch that is being checked, or the error that ended the input.
type job struct {
	rows     *format.Batch
	verdicts []verifier.Verdict
	err      error
	done     chan struct{}
}

// weight lets two batches of any size overlap.
func (j *job) weight() int64 { return int64(min(j.rows.Len(), maxRowsAhead/2)) }

// overlap starts on later batches while a slow row holds up an earlier one, and writes them in order.
func (c *checker) overlap() error {
	jobs, room := make(chan *job, maxRowsAhead), semaphore.NewWeighted(maxRowsAhead)
	go c.startJobs(jobs, room)
	for {
		j := <-jobs
		<-j.done
		switch {
		case j.rows == nil && errors.Is(j.err, io.EOF):
			return nil
		case j.err != nil:
			return j.err
		}
		if err := c.tally.add(j.rows, j.verdicts); err != nil {
			return err
		}
		if err := c.stage.Write(verifier.Set(j.rows, j.verdicts)); err != nil {
			return err
		}
		room.Release(j.weight())
	}
}

func (c *checker) startJobs(jobs chan<- *job, room *semaphore.Weighted) {
	for {
		j := &job{done: make(chan struct{})}
		if j.rows, j.err = c.stage.Next(); j.err == nil {
			j.err = room.Acquire(c.stage.Context(), j.weight())
		}
		jobs <- j
		if j.err != nil {
			close(j.done)
			return
		}
		go func() {
			defer close(j.done)
			began := time.Now()
			j.verdicts, j.err = c.verdicts(j.rows)
			c.stage.Spent(j.rows, time.Since(began))
		}()
	}
}

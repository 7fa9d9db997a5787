package verify

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// maxRowsInFlight limits how many rows are held in memory while an earlier, slow row is still being checked.
const maxRowsInFlight = 4096

// A job is a batch that is being checked, or the error that ended the input.
type job struct {
	rows     *format.Batch
	verdicts []verifier.Verdict
	err      error
	done     chan struct{} // closed once verdicts or err is set
}

// weight is the job's share of maxRowsInFlight. It is capped at half, so that any two batches can be checked at once.
func (j *job) weight() int64 { return int64(min(j.rows.Len(), maxRowsInFlight/2)) }

// checkConcurrently starts on later batches while a slow row holds up an earlier one, and writes them in order.
func checkConcurrently(s *cli.Stage, c *checker) error {
	jobs := make(chan *job, maxRowsInFlight)
	inFlight := semaphore.NewWeighted(maxRowsInFlight)
	go startJobs(s, c, jobs, inFlight)
	for {
		j := <-jobs
		<-j.done
		if j.rows == nil && errors.Is(j.err, io.EOF) {
			return nil
		}
		if j.err != nil {
			return j.err
		}
		checked, err := c.store(j.rows, j.verdicts)
		if err != nil {
			return err
		}
		if err := s.Write(checked); err != nil {
			return err
		}
		inFlight.Release(j.weight())
	}
}

// startJobs reads the input, and queues a running job for each batch. The last job holds an error, such as io.EOF.
func startJobs(s *cli.Stage, c *checker, jobs chan<- *job, inFlight *semaphore.Weighted) {
	for {
		j := &job{done: make(chan struct{})}
		j.rows, j.err = s.Next()
		if j.err == nil {
			j.err = inFlight.Acquire(s.Context(), j.weight())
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
			s.Spent(j.rows, time.Since(began))
		}()
	}
}

package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// lockPatience is how long a new update waits for an earlier update to release the lock.
var lockPatience = 2 * time.Second

// A Trainer holds a run's lock for update, and writes each step to the run. It is not safe for concurrent use.
type Trainer struct {
	dir    Dir
	lock   *lock // nil once closed
	record record
	saving Saving
	notes  []string

	next         int64     // the step to train next, which is also the newest policy's version
	checkpointed int64     // the version of the newest checkpoint
	policyFiles  checksums // the checksums of the newest policy's files
	lag          int64     // the largest Step.Lag so far
	failed       error     // the error of a failed write, after which all writes fail
}

// Begin takes the run's lock, creates the run or checks it against want, and deletes an earlier update's uncommitted
// work. Afterwards use [Trainer.Info] instead of want, because a resumed run keeps some recorded values, such as Date.
// Settings may change freely until the first checkpoint. The base model may change only with [Info.MayChange].
func (d Dir) Begin(ctx context.Context, want Info, saving Saving) (*Trainer, error) {
	if want.Model == "" {
		return nil, fmt.Errorf("run %s needs a base model; give --model", d)
	}
	if err := d.checkOurs(); err != nil {
		return nil, err
	}
	// This check comes before the lock is taken, so that a refusal leaves no trace. It is repeated under the lock.
	if _, err := d.Check(want); err != nil {
		return nil, err
	}
	if err := makeDir(string(d)); err != nil {
		return nil, fmt.Errorf("cannot create run %s: %w", d, err)
	}
	l, err := d.acquire(ctx, lockPatience)
	if errors.Is(err, ErrBusy) {
		return nil, fmt.Errorf("run %s: %w; wait for it, or use another --run", d, err)
	}
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", d, err)
	}
	t := &Trainer{dir: d, lock: l, saving: saving, lag: saving.Lag}
	if err := t.start(want); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// start does the part of Begin that needs the lock.
func (t *Trainer) start(want Info) error {
	earlier, err := t.dir.readRecord()
	if err != nil && !errors.Is(err, ErrNoRun) {
		return err
	}
	status, err := t.dir.findIntactCheckpoint()
	if err != nil {
		return err
	}
	t.next = status.Next
	t.checkpointed = status.Next
	t.notes = status.Notes

	info, err := merge(earlier.Info, want, t.next)
	if err != nil {
		return t.dir.refusal(err)
	}
	for _, change := range newChanges(earlier.Info, info) {
		t.notes = append(t.notes, fmt.Sprintf("run %s goes on although %s", t.dir, change.What))
	}
	t.record = record{
		Info:         info,
		Checkpointed: t.next > 0,
		PrunesFrom:   t.saving.prunesFrom(earlier.PrunesFrom, t.next),
	}

	// Without flock, two updates may have taken the lock at once. Only the last to write it may delete anything.
	if err := t.lock.check(); err != nil {
		return fmt.Errorf("run %s: %w", t.dir, err)
	}
	if err := t.dir.clearFrom(t.next); err != nil {
		return err
	}
	if t.next > 0 {
		if err := t.prune(); err != nil {
			return err
		}
	}
	if err := t.dir.writeRecord(t.record); err != nil {
		return err
	}
	return t.lock.announce(training)
}

// Info returns run.json as it now stands.
func (t *Trainer) Info() Info { return t.record.Info }

// Notes returns messages for the user on damaged checkpoints that Begin skipped, and on changes that it allowed.
func (t *Trainer) Notes() []string { return t.notes }

// Next returns the step to train next. The caller skips rows of earlier steps, and refuses rows of later steps.
func (t *Trainer) Next() int64 { return t.next }

// Checkpoint returns the folders of the newest checkpoint and of its policy,
// which after Begin are what to resume from. Both are empty if the run has no checkpoint.
func (t *Trainer) Checkpoint() (checkpoint, policy string) {
	if t.checkpointed == 0 {
		return "", ""
	}
	return t.dir.checkpointFolder(t.checkpointed), t.dir.policy(t.checkpointed).Folder
}

// A Step is what training on one step produced. The callbacks write plain
// files; Commit handles syncing, checksums and renaming.
type Step struct {
	Number int64 // must be Next
	// Lag is Number minus the oldest policy among the step's rows. It decides
	// which versions pruning must spare.
	Lag int64
	// Last asks for a checkpoint whatever SaveEvery says, because no step
	// follows in this input. The last planned step always gets one.
	Last bool
	// BypassPageCache says that no stage is waiting to load the new policy, so its files are kept out of the page cache.
	BypassPageCache bool

	Policy     func(folder.Writer) error // fills the folder of version Number+1
	Checkpoint func(folder.Writer) error // called only when a checkpoint is due
	Rollouts   func(w io.Writer) error   // writes Parquet; nil writes no file
	Metrics    []Metric                  // without "step", which comes first
}

// Commit writes a step: its rollouts, its policy, its metrics, its checkpoint if one is due, and the link RUN/latest.
// Then it prunes. If it fails or is killed at any point, the run can resume from the newest checkpoint.
func (t *Trainer) Commit(s Step) error {
	if s.Number != t.next {
		return fmt.Errorf("run %s is at step %d and cannot take step %d", t.dir, t.next, s.Number)
	}
	line, err := metricsLine(s.Number, s.Metrics)
	if err != nil {
		return err
	}
	return t.save(s.Number, func() error { return t.commit(s, line) })
}

// commit writes the parts of a step in an order that leaves the run resumable after a kill at any point.
func (t *Trainer) commit(s Step, metrics []byte) error {
	version := s.Number + 1
	if s.Rollouts != nil {
		if err := writeFile(t.dir.Rollouts(s.Number), s.Rollouts); err != nil {
			return err
		}
	}
	// Once the policy is written, sample starts to use it while the checkpoint is being written.
	files, err := writeFolder(t.dir.policy(version).Folder, s.Policy, folderOptions{readSoon: !s.BypassPageCache})
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return errors.New("the policy has no files")
	}
	t.policyFiles = files
	if err := t.dir.appendMetrics(metrics); err != nil {
		return err
	}
	t.next = version
	t.lag = max(t.lag, s.Lag)
	if s.Last || version == t.record.Steps || t.saving.checkpointsAt(version) {
		if err := t.checkpoint(s.Checkpoint); err != nil {
			return err
		}
	}
	if err := t.dir.link(latestLink, version); err != nil {
		return err
	}
	return t.prune()
}

// SaveCheckpoint gives the last step a checkpoint, if SaveEvery left it without one.
// It is for an update that is interrupted, or whose input ends early.
func (t *Trainer) SaveCheckpoint(write func(folder.Writer) error) error {
	return t.save(t.next-1, func() error {
		if t.checkpointed == t.next {
			return nil
		}
		if err := t.checkpoint(write); err != nil {
			return err
		}
		return t.prune()
	})
}

// save calls write if this process still has the lock. After a failure it refuses all further writes.
func (t *Trainer) save(step int64, write func() error) error {
	if t.lock == nil {
		return fmt.Errorf("run %s is closed", t.dir)
	}
	if t.failed != nil {
		return t.failed
	}
	err := t.lock.check()
	if err == nil {
		err = write()
	}
	if err != nil {
		t.failed = fmt.Errorf("saving step %d in run %s: %w; the same command resumes from step %d",
			step, t.dir, err, t.checkpointed)
	}
	return t.failed
}

// checkpoint writes the checkpoint of the newest policy, which commits all steps up to it.
func (t *Trainer) checkpoint(write func(folder.Writer) error) error {
	if _, err := writeFolder(t.dir.checkpointFolder(t.next), write, folderOptions{policy: t.policyFiles}); err != nil {
		return err
	}
	t.checkpointed = t.next
	if t.record.Checkpointed {
		return nil
	}
	t.record.Checkpointed = true
	return t.dir.writeRecord(t.record)
}

// Done releases the lock after an update that succeeded.
func (t *Trainer) Done() error {
	l := t.lock
	if l == nil {
		return nil
	}
	t.lock = nil
	return l.remove()
}

// Close releases the lock and marks the update as failed, so that stages which wait for a later version give up.
// After Done it does nothing, so it can be deferred.
func (t *Trainer) Close() {
	if t.lock != nil {
		t.lock.abandon()
		t.lock = nil
	}
}

package run

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// plenty is more free memory than any test needs.
const plenty = 1 << 40

// stallDisk makes the writes of files with this name wait until resume is called. Stalled is closed at the first.
func stallDisk(t *testing.T, tr *Trainer, name string) (stalled <-chan struct{}, resume func()) {
	reached := make(chan struct{})
	resumed := make(chan struct{})
	noteReached := sync.OnceFunc(func() { close(reached) })
	setForTest(t, &fsync, func(file *os.File) error {
		if filepath.Base(file.Name()) == name {
			noteReached()
			<-resumed
		}
		return nil
	})
	resume = sync.OnceFunc(func() { close(resumed) })
	t.Cleanup(func() {
		resume()
		tr.Close() // before fsync is put back
	})
	return reached, resume
}

// inMemory returns the names of the snapshots' files that this process has open.
func inMemory(t *testing.T) (names []string) {
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	check(t, err)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		if strings.HasPrefix(target, "/memfd:rlpipe") {
			fields := strings.Fields(target)
			names = append(names, fields[len(fields)-2])
		}
	}
	slices.Sort(names)
	return names
}

func TestAStepIsWrittenAfterCommitReturnsAndHasTheStateOfThatMoment(t *testing.T) {
	d := newDir(t)
	tr := begin(t, d, plan(3), Saving{})
	commitUpTo(t, tr, 1, 0)
	stalled, resume := stallDisk(t, tr, "optimizer")

	moments := []byte("moments 2\n")
	var onDisk atomic.Bool
	s := step(1)
	s.Checkpoint = func(add folder.Writer) error { return add.Bytes("optimizer", moments) }
	s.OnDisk = func() { onDisk.Store(true) }
	check(t, tr.Commit(s))
	clear(moments) // the next step runs
	<-stalled
	same(t, false, onDisk.Load())
	same(t, []int64{1}, versions(t, d, checkpointDir))
	same(t, "-> policy/000001", snapshot(t, d)[latestLink])

	resume()
	check(t, tr.Flush())
	same(t, true, onDisk.Load())
	same(t, []string{"/1", "weights"}, inMemory(t))
	commitUpTo(t, tr, 3, 0)
	check(t, tr.Done())
	same(t, []string(nil), inMemory(t))
	unbroken := newDir(t)
	setForTest(t, &freeMemory, func() int64 { return 0 })
	train(t, unbroken, 3, Saving{})
	same(t, snapshot(t, unbroken), snapshot(t, d))
}

func TestCommitWaitsAndCopiesLessWhenItMust(t *testing.T) {
	const policyBytes, checkpointBytes = 10, 100
	for name, c := range map[string]struct {
		change       func(*testing.T, *Trainer, *Step)
		copiesPolicy bool
	}{
		"no room": {func(t *testing.T, _ *Trainer, _ *Step) {
			setForTest(t, &freeMemory, func() int64 { return snapshotShare*policyBytes - 1 })
		}, false},
		"room for the policy alone": {func(t *testing.T, _ *Trainer, _ *Step) {
			setForTest(t, &freeMemory, func() int64 { return snapshotShare*checkpointBytes - 1 })
		}, true},
		"no files in memory": {func(t *testing.T, _ *Trainer, _ *Step) {
			setForTest(t, &createMemoryFile, func(string) (*os.File, error) { return nil, syscall.EPERM })
		}, false},
		"the last step":   {func(_ *testing.T, _ *Trainer, s *Step) { s.Last = true }, false},
		"an evaluation":   {func(_ *testing.T, tr *Trainer, _ *Step) { tr.saving.EvalEvery = 2 }, true},
		"the caller asks": {func(_ *testing.T, _ *Trainer, s *Step) { s.Wait = true }, true},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDir(t)
			tr := begin(t, d, plan(3), Saving{})
			writeCheckpoint := put("optimizer", strings.Repeat("m", checkpointBytes))
			first := step(0)
			first.Checkpoint = writeCheckpoint
			check(t, tr.Commit(first))

			s := step(1)
			var copies []string
			s.Checkpoint = func(add folder.Writer) error {
				err := writeCheckpoint(add)
				copies = inMemory(t)
				return err
			}
			c.change(t, tr, &s)
			check(t, tr.Commit(s))
			check(t, d.verifyCheckpoint(2))
			same(t, "-> policy/000002", snapshot(t, d)[latestLink])
			same(t, c.copiesPolicy, slices.Contains(copies, "weights"))
			same(t, false, slices.Contains(copies, "optimizer"))
		})
	}
}

// The disk fills up at each of a step's syncs in turn.
func TestAFailureInTheBackgroundIsReportedAtOnceAndLosesNothing(t *testing.T) {
	unbroken := newDir(t)
	train(t, unbroken, 3, Saving{})
	for failing := 1; ; failing++ {
		d := newDir(t)
		tr := begin(t, d, plan(3), Saving{})
		commitUpTo(t, tr, 1, 0)
		syncs := 0
		committed := make(chan struct{})
		setForTest(t, &fsync, func(*os.File) error {
			<-committed
			syncs++
			if syncs == failing {
				return syscall.ENOSPC
			}
			return nil
		})
		outcome := make(chan error, 2)
		s := step(1)
		s.OnDisk = func() { outcome <- nil }
		s.Failed = func(err error) { outcome <- err }
		check(t, tr.Commit(s))
		close(committed)
		err := <-outcome
		if err == nil {
			tr.Close()
			if failing < 10 {
				t.Fatalf("only %d syncs", failing-1)
			}
			return
		}

		wantError(t, err, "saving step 1", "no space left", "the same command resumes")
		for _, later := range []error{tr.Commit(step(2)), tr.SaveCheckpoint(nil), tr.Done()} {
			same(t, true, errors.Is(later, err))
		}
		tr.Close()
		same(t, 0, len(outcome))
		same(t, []string(nil), inMemory(t))
		train(t, d, 3, Saving{})
		same(t, snapshot(t, unbroken), snapshot(t, d))
	}
}

// Otherwise a new update could begin while the old one still writes.
func TestTheLockIsHeldUntilAllIsOnDisk(t *testing.T) {
	for name, end := range map[string]func(*Trainer){
		"Close": (*Trainer).Close,
		"Done":  func(tr *Trainer) { _ = tr.Done() },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDir(t)
			tr := begin(t, d, plan(3), Saving{})
			commitUpTo(t, tr, 1, 0)
			stalled, resume := stallDisk(t, tr, "optimizer")
			check(t, tr.Commit(step(1)))
			<-stalled
			var ending sync.WaitGroup
			ending.Go(func() { end(tr) })
			_, err := d.Begin(t.Context(), plan(3), Saving{})
			resume()
			ending.Wait()
			wantError(t, err, ErrBusy.Error())
			same(t, "moments 2\n", snapshot(t, d)["checkpoint/000002/optimizer"])
		})
	}
}

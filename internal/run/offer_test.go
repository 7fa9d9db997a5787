package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// borrowNow returns a loan, or an error if the version would have to be waited for.
func borrowNow(t *testing.T, d Dir, version int64) (Loan, error) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	return d.Waiter(false).Borrow(ctx, version, func(message string) { cancel(errors.New(message)) })
}

func readIn(t *testing.T, loan Loan, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(loan.Folder, name))
	check(t, err)
	return string(data)
}

// stalledRun returns a run whose version 2 is in its trainer's memory, and cannot reach the disk until resume.
func stalledRun(t *testing.T) (d Dir, tr *Trainer, resume func()) {
	d = newDir(t)
	tr = begin(t, d, plan(9), Saving{})
	commitUpTo(t, tr, 1, 0)
	stalled, resume := stallDisk(t, tr, "weights")
	s := step(1)
	s.Policy = func(add folder.Writer) error {
		return errors.Join(put("weights", "weights 2\n")(add), put("weights", "mean 2\n")(add.Under("ema")))
	}
	check(t, tr.Commit(s))
	<-stalled
	return d, tr, resume
}

func TestAPolicyIsBorrowedBeforeItIsOnDiskAndOutlivesTheOffer(t *testing.T) {
	d, tr, resume := stalledRun(t)
	loan, err := borrowNow(t, d, 2)
	check(t, err)
	same(t, []int64{1}, versions(t, d, policyDir))
	ctx, cancel := context.WithCancelCause(t.Context())
	_, err = d.Wait(ctx, 2, func(message string) { cancel(errors.New(message)) })
	wantError(t, err, "waiting for policy 2")
	_, err = borrowNow(t, d, 3)
	wantError(t, err, "waiting for policy 3")

	resume()
	commitUpTo(t, tr, 4, 0)
	older, err := borrowNow(t, d, 3)
	check(t, err)
	same(t, d.policy(3), older.Policy)
	older.Release()
	check(t, tr.Done())

	same(t, "weights 2\n", readIn(t, loan, "weights"))
	same(t, "mean 2\n", readIn(t, loan, "ema/weights"))
	loan.Release()
	same(t, []string(nil), inMemory(t))
	same(t, "weights 3\n", readIn(t, older, "weights"))
	for name := range snapshot(t, d) {
		same(t, false, strings.Contains(name, tempPrefix))
	}
}

func TestOnlyTheLocksHolderOnThisMachineLends(t *testing.T) {
	d, _, _ := stalledRun(t)
	_, genuine, err := d.probe()
	check(t, err)
	for name, c := range map[string]struct {
		change func(*holder)
		lends  bool
	}{
		"the holder":        {func(*holder) {}, true},
		"another machine":   {func(h *holder) { h.Kernel = "another" }, false},
		"another container": {func(h *holder) { h.PID = os.Getppid() }, false},
		"another update":    {func(h *holder) { h.Token = "ANOTHER" }, false},
	} {
		h := genuine
		c.change(&h)
		loan, lends := d.borrow(h, 2)
		loan.Release()
		if lends != c.lends {
			t.Errorf("%s: got %t", name, lends)
		}
	}
}

func TestAHalfMadeOfferIsNotTaken(t *testing.T) {
	d := newDir(t)
	tr := begin(t, d, plan(9), Saving{})
	commitUpTo(t, tr, 1, 0)
	s := step(1)
	s.Policy = func(add folder.Writer) error {
		return add("weights", func(w io.Writer) error {
			_, err := borrowNow(t, d, 2)
			wantError(t, err, "waiting for policy 2")
			_, err = io.WriteString(w, "weights 2\n")
			return err
		})
	}
	check(t, tr.Commit(s))
}

// The trainer does not wait for the readers, so they meet offers that are being made and withdrawn.
func TestABorrowerGetsAllTheFilesOfItsOwnVersion(t *testing.T) {
	const steps, files = 40, 4
	d := newDir(t)
	tr := begin(t, d, plan(steps), Saving{KeepLast: steps})
	_, h, err := d.probe()
	check(t, err)
	committing, stop := context.WithCancel(t.Context())
	var reader sync.WaitGroup
	defer reader.Wait()
	defer stop()
	reader.Go(func() {
		for committing.Err() == nil {
			onDisk, _ := d.newest(policyDir)
			for version := onDisk; version <= onDisk+1; version++ {
				loan, isOffered := d.borrow(h, version)
				for i := 0; isOffered && i < files; i++ {
					got, err := os.ReadFile(filepath.Join(loan.Folder, strconv.Itoa(i)))
					if string(got) != fmt.Sprint(version, i) {
						t.Errorf("file %d of version %d has %q: %v", i, version, got, err)
					}
				}
				loan.Release()
			}
		}
	})
	for n := range int64(steps) {
		s := step(n)
		s.Policy = func(add folder.Writer) (err error) {
			for i := range files {
				err = errors.Join(err, add.Bytes(strconv.Itoa(i), fmt.Append(nil, n+1, i)))
			}
			return err
		}
		check(t, tr.Commit(s))
	}
}

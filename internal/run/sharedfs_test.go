package run

import (
	"os"
	"syscall"
	"testing"
	"time"
)

// withoutLocks stands in for a file system whose locks other machines do not see, or that has none.
func withoutLocks(t *testing.T, renewal, lease time.Duration) {
	setForTest(t, &flockCall, func(int, int) error { return syscall.ENOLCK })
	setForTest(t, &renewalInterval, renewal)
	setForTest(t, &leaseLength, lease)
}

func TestALeaseKeepsASecondUpdateOut(t *testing.T) {
	withoutLocks(t, 5*time.Millisecond, time.Hour)
	d := newDir(t)
	first := begin(t, d, plan(3), Saving{SaveEvery: 9})
	commitUpTo(t, first, 1, 0)
	_, err := d.Begin(t.Context(), plan(3), Saving{})
	wantError(t, err, "another update is training it")
	s, err := d.ResumePoint(t.Context())
	check(t, err)
	same(t, true, s.Training)
	p, err := d.Wait(t.Context(), 1, nil) // it has no checkpoint, so it counts only while its trainer lives
	check(t, err)
	same(t, int64(1), p.Version)

	first.Close() // it says that it has ended, so nobody waits for the lease
	begin(t, d, plan(3), Saving{})
}

func TestAStalledUpdateLosesTheRunAndWritesNoMore(t *testing.T) {
	withoutLocks(t, time.Hour, 200*time.Millisecond)
	d := newDir(t)
	stalled := begin(t, d, plan(3), Saving{})
	commitUpTo(t, stalled, 1, 0)
	setForTest(t, &visibilityDelay, 0)
	_, err := d.Wait(t.Context(), 2, func(string) {})
	wantError(t, err, "update died")

	second := begin(t, d, plan(3), Saving{})
	wantError(t, stalled.Commit(step(1)), "has taken the run over")
	stalled.Close()
	same(t, []int64{1}, versions(t, d, policyDir))
	commitUpTo(t, second, 3, 0)
	check(t, second.Done())
}

func TestWaitAllowsForFilesThatAppearLate(t *testing.T) {
	for _, hidden := range []string{"policy/000002", "policy/000002/weights"} {
		d := newDir(t)
		train(t, d, 2, Saving{})
		check(t, os.Rename(d.path(hidden), d.path("hidden")))
		shown := false
		_, err := d.Wait(t.Context(), 2, func(string) {
			if !shown {
				shown = os.Rename(d.path("hidden"), d.path(hidden)) == nil
			}
		})
		check(t, err)
		same(t, true, shown)
	}
}

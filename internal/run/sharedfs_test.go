package run

import (
	"os"
	"syscall"
	"testing"
	"time"
)

// withoutLocks stands in for a file system whose locks other machines do not see, or that has none.
func withoutLocks(t *testing.T, newBeat, newLease time.Duration) {
	oldCall, oldBeat, oldLease, oldLateness := lockCall, beat, lease, lateness
	t.Cleanup(func() { lockCall, beat, lease, lateness = oldCall, oldBeat, oldLease, oldLateness })
	lockCall, beat, lease = func(int, int) error { return syscall.ENOLCK }, newBeat, newLease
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
	lateness = 0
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

func logValue(t *testing.T, d Dir, version int64, value float64) {
	t.Helper()
	logTo(t, d, "test", "", version, value)
}

func TestEvaluationKeepsTheBestPolicyAndThoseThatWait(t *testing.T) {
	d := newDir(t)
	tr := begin(t, d, plan(13), Saving{FullModel: true, EvalEvery: 2})
	commitUpTo(t, tr, 9, 0)
	same(t, []int64{2, 4, 6, 8, 9}, versions(t, d, policyDir))
	for version, value := range map[int64]float64{0: 0.9, 2: 0.5, 4: 0.7, 8: 0.7} {
		logValue(t, d, version, value)
	}
	commitUpTo(t, tr, 13, 0)
	same(t, []int64{4, 6, 10, 12, 13}, versions(t, d, policyDir))
	due, err := d.Unevaluated(2)
	check(t, err)
	same(t, []int64{6, 10, 12, 13}, due)

	// The best policy goes with its damaged checkpoint, and the next best is back unless it was pruned meanwhile.
	logValue(t, d, 13, 0.8)
	same(t, "-> policy/000013", snapshot(t, d)[bestLink])
	check(t, tr.Done())
	check(t, os.Remove(d.path("checkpoint/000013/optimizer")))
	begin(t, d, plan(13), Saving{})
	same(t, "-> policy/000004", snapshot(t, d)[bestLink])
	same(t, false, exists(d.resultsFile(firstBenchmark, 13)))
}

func TestAllowedChangesAreRecorded(t *testing.T) {
	d := newDir(t)
	train(t, d, 2, Saving{})
	changed := plan(3)
	changed.Model, changed.Revision, changed.Fixed["--lr"], changed.MayChange = "/moved", "", "0.1", true
	tr := begin(t, d, changed, Saving{})
	same(t, []Change{{2, "its base model is org/tiny, not /moved; it was trained with --lr 0.0002 (now 0.1)"}}, tr.Info().Changes)
	same(t, []any{"", 1}, []any{tr.Info().Revision, len(tr.Notes())})
	tr.Close()
	changed.MayChange = false
	same(t, 0, len(begin(t, d, changed, Saving{}).Notes()))
}

func TestOnlyAMethodMayGainSettings(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"clip:low=1", "clip:low=1,new=2"}: true, {"sft", "sft:new=2"}: true, {"clip:low=1", "clip:low=10"}: false,
		{`"math"`, `"math:strict=true"`}: false, {"", "gaussian:sigma=1"}: false, {"1", "1,2"}: false,
	} {
		same(t, want, sameSetting(pair[0], pair[1]))
	}
}

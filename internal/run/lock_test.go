package run

import (
	"os"
	"syscall"
	"testing"
)

func TestANewUpdatesLockDoesNotMakeAKilledUpdateLookAlive(t *testing.T) {
	d := newDir(t)
	check(t, os.MkdirAll(string(d), 0o777))
	killed, err := d.tryLock()
	check(t, err)
	check(t, killed.announce(training))
	killed.close()

	// This looks at the lock when the new update has the flock, and has not yet written its own record.
	var seen []string
	setForTest(t, &flockCall, func(fd, how int) error {
		if err := syscall.Flock(fd, how); err != nil || how&syscall.LOCK_EX == 0 {
			return err
		}
		state, h, err := d.probe()
		check(t, err)
		same(t, held, state)
		seen = append(seen, h.Doing)
		return nil
	})
	next, err := d.tryLock()
	check(t, err)
	defer next.close()
	same(t, []string{ended}, seen)
}

package run

// This file lets sample and score wait for a policy that update has yet to write.
// It polls, because a shared file system has no inotify.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// ErrTrainerDied says that the update that was to write a version is gone.
var ErrTrainerDied = errors.New("update died")

// These are variables so that tests need not wait.
var (
	// takeoverGrace is how long an update that has just been started gets to take over a stale lock.
	takeoverGrace = 3 * time.Second
	// visibilityDelay is how long a shared file system may hide what another machine has written.
	visibilityDelay = 2 * time.Minute
	// firstNotice is when a wait is first explained to the user. The time doubles after each notice.
	firstNotice = 30 * time.Second
)

// Wait returns exactly this version, as soon as it is whole. It fails with [ErrPruned] at once, with
// [ErrTrainerDied] within seconds, or with the context's cause. It explains a long wait to notify, ever less often.
func (d Dir) Wait(ctx context.Context, version int64, notify func(message string)) (Policy, error) {
	waiter := Waiter{dir: d}
	return waiter.Wait(ctx, version, notify)
}

// A Waiter waits for one version after another.
type Waiter struct {
	dir Dir
	// beforeCleanup says that this pipeline's update has yet to clear what an earlier update left.
	beforeCleanup bool
	deadHolder    *holder     // of the stale lock that the earlier update left, if any
	returnedOne   bool        // Wait has returned a policy
	damaged       fs.FileInfo // the folder of a checkpoint that was found damaged, and need not be read again
}

// Waiter is for a stage that waits more than once. FeedsUpdate says that the stage is part of a training pipeline.
// That pipeline's update clears what a dead one left only when its first row arrives, so until then
// the waiter trusts neither the old lock nor the old policies.
func (d Dir) Waiter(feedsUpdate bool) *Waiter {
	w := &Waiter{dir: d, beforeCleanup: feedsUpdate && d != ""}
	state, h, err := d.probe() // Wait will meet the same error
	if w.beforeCleanup && err == nil && state == stale {
		w.deadHolder = &h
	}
	return w
}

// Wait is like [Dir.Wait].
func (w *Waiter) Wait(ctx context.Context, version int64, notify func(message string)) (Policy, error) {
	if version < 0 {
		return Policy{}, fmt.Errorf("policy %d is not a version; they count from 0", version)
	}
	start := time.Now()
	nextNotice := firstNotice
	lastHopeful := start // when there was last a reason to think that the version would come
	var finalSince time.Time
	for {
		// The lock is read first, so that an update's last version is seen even if it ends just now.
		state, h, err := w.dir.probe()
		if err != nil {
			return Policy{}, err
		}
		isFinal, err := w.isFinal(version, state == held && h.Doing == training)
		if err != nil {
			return Policy{}, err
		}
		if isFinal {
			// NFS may show the checkpoint before the policy that was written ahead of it.
			finalSince = cmp.Or(finalSince, time.Now())
			isVisible, err := w.dir.isVisible(version)
			if err != nil {
				return Policy{}, err
			}
			if isVisible || time.Since(finalSince) >= visibilityDelay {
				w.returnedOne = true
				return w.dir.unlessPruned(version)
			}
		}

		isOldLock := w.deadHolder != nil && w.deadHolder.Token == h.Token
		if state != stale || isFinal || isOldLock {
			lastHopeful = time.Now()
		} else if time.Since(lastHopeful) >= graceAfterDeath(h) {
			return Policy{}, fmt.Errorf("run %s: %w (%s) before it saved policy %d; run the same command again to resume",
				w.dir, ErrTrainerDied, h, version)
		}

		waited := time.Since(start)
		if waited >= nextNotice {
			nextNotice *= 2
			notify(fmt.Sprintf("waiting for policy %d of run %s for %s: %s",
				version, w.dir, waited.Round(time.Second), describeTrainer(state, h)))
		}
		if err := sleep(ctx, pollInterval(waited)); err != nil {
			return Policy{}, err
		}
	}
}

// graceAfterDeath returns how long to go on waiting once a holder's lock is stale.
func graceAfterDeath(h holder) time.Duration {
	if !h.isLocal() && h.Doing != ended {
		return visibilityDelay // its renewals may only be slow to show
	}
	return takeoverGrace
}

func describeTrainer(state lockState, h holder) string {
	if state != held {
		return "no update is running there; does update have the same --run?"
	}
	return fmt.Sprintf("update (%s) is working on it", h)
}

// pollInterval grows with the wait, so that looking late adds at most 2% to it.
func pollInterval(waited time.Duration) time.Duration {
	const (
		shortest = 5 * time.Millisecond
		longest  = 250 * time.Millisecond
	)
	return min(max(waited/50, shortest), longest)
}

// isFinal reports whether a version has been written, and will not be cleared and written again.
func (w *Waiter) isFinal(version int64, trainerLives bool) (bool, error) {
	if trainerLives {
		w.beforeCleanup = false
	}
	isPublished, err := w.dir.isPublished(version, trainerLives)
	if err != nil || !isPublished {
		return false, err
	}
	// The first version that a pipeline asks for needs no further check, as prompts has verified it.
	if !w.beforeCleanup || !w.returnedOne {
		return true, nil
	}
	return w.survivesCleanup(version)
}

// isPublished reports whether a version has been written. One that is later than every checkpoint
// counts only while its trainer lives, because the next trainer would clear it and write it again.
func (d Dir) isPublished(version int64, trainerLives bool) (bool, error) {
	committed, err := d.Committed()
	if err != nil {
		return false, err
	}
	if version <= committed {
		return true, nil
	}
	if trainerLives {
		// The folder is listed, since NFS could answer a look at the one name from its cache.
		newest, err := d.newest(policyDir)
		return version <= newest, err
	}
	r, err := d.readRecord()
	if errors.Is(err, ErrNoRun) {
		return false, nil
	}
	// Users often delete the checkpoints of a run that they are done with, to save space.
	checkpointsDeleted := committed == 0 && r.Checkpointed
	return checkpointsDeleted && exists(d.policy(version).Folder), err
}

// survivesCleanup is false for a version that update will write again, because the newest checkpoint is damaged.
func (w *Waiter) survivesCleanup(version int64) (bool, error) {
	checkpoints, err := numbered(w.dir.path(checkpointDir), "")
	if err != nil {
		return false, err
	}
	if len(checkpoints) < 2 || version <= checkpoints[len(checkpoints)-2] {
		return true, nil
	}
	newest := checkpoints[len(checkpoints)-1]
	folder, err := os.Stat(w.dir.checkpointFolder(newest))
	if errors.Is(err, fs.ErrNotExist) { // update is clearing it just now
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if w.damaged != nil && folder.ModTime().Equal(w.damaged.ModTime()) {
		return false, nil
	}
	err = w.dir.verifyCheckpoint(newest)
	if errors.Is(err, errDamaged) {
		w.damaged = folder
		return false, nil
	}
	return true, err
}

// isVisible reports whether a published version can be read from this machine, or is known to be pruned.
func (d Dir) isVisible(version int64) (bool, error) {
	versions, err := numbered(d.path(policyDir), "")
	if err != nil {
		return false, err
	}
	if version == 0 {
		return true, nil
	}
	if !slices.Contains(versions, version) {
		wasPruned := len(versions) > 0 && slices.Max(versions) > version
		return wasPruned, nil
	}
	folder := d.policy(version).Folder
	m, err := readManifest(folder)
	if err != nil && !errors.Is(err, errDamaged) { // a copy may lack its manifest, and loading it will tell
		return false, err
	}
	for name, want := range m.Files {
		if !hasSize(filepath.Join(folder, name), want.Size) {
			return false, nil
		}
	}
	return true, nil
}

func hasSize(path string, size int64) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == size
}

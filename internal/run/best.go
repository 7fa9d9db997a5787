package run

// This file keeps the link best on the policy with the best evaluation, unless the user has pointed it elsewhere.

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// These are in benchmarksDir.
const (
	// linkedDir has an empty file, a mark, for the version that rlpipe pointed best at.
	// A link to any other version is the user's.
	linkedDir    = "linked"
	linkLockFile = "linked.lock"
)

// Best returns the trained policy with the highest value in a series, among those that the run still has.
// Of several that are equal it returns the earliest. It returns 0 if there is none.
func (d Dir) Best(series Series) int64 {
	best := int64(0)
	highest := math.Inf(-1)
	for _, results := range series.Results {
		ranking := results[0]
		if ranking.Policy > 0 && *ranking.Value > highest && exists(d.policy(ranking.Policy).Folder) {
			best = ranking.Policy
			highest = *ranking.Value
		}
	}
	return best
}

// bestOfEach returns the best policy of every benchmark, for pruning to spare.
func (d Dir) bestOfEach() ([]int64, error) {
	all, err := d.Series()
	var versions []int64
	for _, series := range all {
		versions = append(versions, d.Best(series))
	}
	return versions, err
}

// linkBest points the link best at the best policy of the leading series.
//
// The link and its mark cannot change together, so evaluation jobs take turns under a lock. Some file systems have
// no locks, so it also looks again after each change: another job may have logged a better policy meanwhile.
func (d Dir) linkBest() error {
	// NFS locks only a file that is open for writing.
	lock, err := os.OpenFile(d.path(benchmarksDir, linkLockFile), os.O_RDWR|os.O_CREATE, 0o666)
	if err == nil {
		defer lock.Close()
		_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	}
	linked := int64(0)
	for !d.UserOwnsBest() {
		series, err := d.LeadingSeries()
		if err != nil {
			return err
		}
		best := d.Best(series)
		if best == linked || best == 0 {
			return nil
		}
		if err := d.moveBest(best); err != nil {
			return err
		}
		linked = best
	}
	return nil
}

// moveBest marks the new version first and unmarks the old one last, so the link is known as ours after any crash.
func (d Dir) moveBest(version int64) error {
	before, wasLinked := d.linked(bestLink)
	if err := writeBytes(d.linkMark(version), nil); err != nil {
		return err
	}
	if err := d.link(bestLink, version); err != nil {
		return err
	}
	if wasLinked && before != version {
		return remove(d.linkMark(before))
	}
	return nil
}

func (d Dir) linkMark(version int64) string {
	return d.path(benchmarksDir, linkedDir, number(version))
}

// UserOwnsBest reports whether best is a link or a folder that rlpipe did not make, and therefore leaves alone.
func (d Dir) UserOwnsBest() bool {
	info, err := os.Lstat(d.path(bestLink))
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	marked, _ := numbered(d.path(benchmarksDir, linkedDir), "")
	if err == nil && info.IsDir() { // scp -r and cp -L turn our link into a copy of the policy
		return !slices.ContainsFunc(marked, d.bestIsCopyOf)
	}
	target, _ := os.Readlink(d.path(bestLink))
	return !slices.ContainsFunc(marked, func(version int64) bool {
		return target == filepath.Join(policyDir, number(version))
	})
}

func (d Dir) bestIsCopyOf(version int64) bool {
	copied, _ := os.ReadFile(d.path(bestLink, manifestFile))
	original, err := os.ReadFile(filepath.Join(d.policy(version).Folder, manifestFile))
	return err == nil && bytes.Equal(original, copied)
}

// claimUnmarkedLink is for a run that an earlier release began, which has neither marks nor benchmarks.
// It marks the best result, so that a link to that one counts as ours.
func (d Dir) claimUnmarkedLink() error {
	_, hasBenchmark, err := d.readBenchmark(firstBenchmark)
	if err != nil {
		return err
	}
	if hasBenchmark || exists(d.path(benchmarksDir, linkedDir)) {
		return nil
	}
	series, err := d.readSeries(firstBenchmark)
	if err != nil {
		return err
	}
	best := d.Best(series)
	if best == 0 {
		return nil
	}
	return writeBytes(d.linkMark(best), nil)
}

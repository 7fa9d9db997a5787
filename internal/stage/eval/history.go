package eval

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/run"
)

// A history knows which questions each policy version of a run was trained on. It learns that from stored rollouts.
type history struct {
	dir run.Dir
	// firstVersion maps each question key to the first version that was trained on that question. The version is 0 if
	// the run's starting weights had already been trained on it.
	firstVersion    map[digest]int64
	stepsRead       int64 // how many of dir's own steps have been read; they are read on demand
	unreadableSteps int
}

// readHistory reads the questions that dir's starting weights were trained on, by following the chain of runs that each
// started from another run. If dir holds the phases of a recipe, the final model counts as version 0, and as trained on
// the steps of all the phases that led to it.
func readHistory(dir run.Dir) *history {
	h := &history{dir: dir, firstVersion: map[digest]int64{}}
	visited := map[run.Dir]bool{}
	for _, result := range dir.ResultRuns() {
		if result != dir {
			steps, _ := result.Committed() // 0 if the run cannot be read
			h.readEarlierRun(result, steps)
		}
		for child := result; child != "" && !visited[child]; {
			visited[child] = true
			parent, version := parentOf(child)
			h.readEarlierRun(parent, version)
			child = parent
		}
	}
	return h
}

// parentOf returns the run and the version that dir started from. The run is "" if dir did not start from a run.
func parentOf(dir run.Dir) (run.Dir, int64) {
	info, _ := dir.Info() // a folder that is not a run has no parent
	for _, path := range []string{info.Adapter, info.Model} {
		// The path of a run's policy is RUN/policy/VERSION.
		version, err := strconv.ParseInt(filepath.Base(path), 10, 64)
		parent := run.Dir(filepath.Dir(filepath.Dir(path)))
		if err == nil && parent.IsRun() {
			return parent, version
		}
	}
	return "", 0
}

func (h *history) readEarlierRun(dir run.Dir, steps int64) {
	for step := range steps {
		h.readStep(dir.Rollouts(step), 0)
	}
}

// wasTrainedOn reports whether a version had been trained on a question that has any of these keys.
func (h *history) wasTrainedOn(version int64, keys []digest) bool {
	for ; h.stepsRead < version; h.stepsRead++ {
		h.readStep(h.dir.Rollouts(h.stepsRead), h.stepsRead+1)
	}
	for _, key := range keys {
		first, found := h.firstVersion[key]
		if found && first <= version {
			return true
		}
	}
	return false
}

// readStep notes the questions in a file of rollouts as seen by a version and all later ones.
// A file that cannot be read is only counted, because the user may have deleted it.
func (h *history) readStep(path string, version int64) {
	file, err := os.Open(path)
	if err != nil {
		h.unreadableSteps++
		return
	}
	defer file.Close()
	err = readAll(format.NewReader(file, path), func(rows *format.Batch) error {
		h.add(rows, version)
		return nil
	})
	if err != nil {
		h.unreadableSteps++
	}
}

func (h *history) add(rows *format.Batch, version int64) {
	for i := range rows.Len() {
		for _, key := range questionKeys(rows, i) {
			if _, ok := h.firstVersion[key]; !ok {
				h.firstVersion[key] = version
			}
		}
	}
}

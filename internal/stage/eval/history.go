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
	// firstVersion has, for each question key, the first version that had been trained on it.
	// That is 0 for what the run's starting weights had already seen.
	firstVersion    map[digest]int64
	stepsRead       int64 // of dir itself; they are read only as far as they are needed
	unreadableSteps int
}

// readHistory reads what the starting weights of dir had been trained on: in the run that dir started from, and so
// on back. If dir holds the phases of a recipe, its result counts as version 0, and has seen all their steps.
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

// parentOf returns the run and the version that a run started from. The run is empty if there is none.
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

package run

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const timesDir = "times"

type timeLine struct {
	Step    int64   `json:"step"`
	Seconds float64 `json:"seconds"`
}

// A TimeLog appends one process's time for each step to the run, for the report.
// No result depends on it, so its methods ignore errors.
type TimeLog struct {
	dir  Dir
	file string

	mu      sync.Mutex
	pending map[int64]float64 // seconds spent on each step that the run has not trained yet
}

// TimeLog returns the log of one stage in one shard. Each has a file of its own,
// because appends from several machines could collide.
func (d Dir) TimeLog(stage, shard string) *TimeLog {
	return &TimeLog{dir: d, file: stage + "." + cmp.Or(shard, "0") + ".jsonl", pending: map[int64]float64{}}
}

// maxPending limits the steps in pending. It is far above any lag, so reaching it means that the rows do not train
// this run.
const maxPending = 1000

// Add counts time towards a step. The time is held back until the run has trained that step,
// so a pipeline that trains nothing changes nothing in the run.
func (l *TimeLog) Add(step int64, spent time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dir == "" || len(l.pending) >= maxPending {
		return
	}
	_, isPending := l.pending[step]
	if !isPending {
		trained := l.flush()
		if step < trained { // these are old rollouts, and the step has its time already
			return
		}
	}
	l.pending[step] += spent.Seconds()
}

// Flush writes the times of the steps that the run has trained.
func (l *TimeLog) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush()
}

// flush is Flush for a caller that holds l.mu. It returns how many steps the run has trained.
func (l *TimeLog) flush() (trained int64) {
	trained, _ = l.dir.linked(latestLink)
	var lines []byte
	for _, step := range slices.Sorted(maps.Keys(l.pending)) {
		if step < trained {
			line, _ := json.Marshal(timeLine{Step: step, Seconds: l.pending[step]})
			lines = fmt.Appendf(lines, "%s\n", line)
			delete(l.pending, step)
		}
	}
	if lines != nil {
		_ = l.appendLines(lines)
	}
	return trained
}

func (l *TimeLog) appendLines(lines []byte) error {
	if err := os.MkdirAll(l.dir.path(timesDir), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(l.dir.path(timesDir, l.file), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.Write(lines)
	return err
}

// Times returns each stage's seconds by step. A step that was done twice, as after a resume, counts with its
// last time, and a stage with several shards counts with its slowest.
func (d Dir) Times() map[string]map[int64]float64 {
	byStage := map[string]map[int64]float64{}
	entries, _ := readDir(d.path(timesDir))
	for _, entry := range entries {
		stage, _, _ := strings.Cut(entry.Name(), ".")
		times := readTimes(d.path(timesDir, entry.Name()))
		for step, ofOtherShards := range byStage[stage] {
			times[step] = max(times[step], ofOtherShards)
		}
		byStage[stage] = times
	}
	return byStage
}

func readTimes(path string) map[int64]float64 {
	data, _ := os.ReadFile(path)
	times := map[int64]float64{}
	for text := range bytes.Lines(data) {
		var line timeLine
		if json.Unmarshal(text, &line) == nil {
			times[line.Step] = line.Seconds
		}
	}
	return times
}

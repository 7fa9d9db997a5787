package run

import (
	"bytes"
	"cmp"
	"encoding/json"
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

// A TimeLog appends one process's time for each step to the run. No result depends on it, so it reports no errors.
type TimeLog struct {
	dir  Dir
	file string

	mu      sync.Mutex
	pending map[int64]float64
}

// TimeLog has a file for each stage and shard, as appends from several machines could collide.
func (d Dir) TimeLog(stage, shard string) *TimeLog {
	return &TimeLog{dir: d, file: stage + "." + cmp.Or(shard, "0") + ".jsonl", pending: map[int64]float64{}}
}

// maxPending is far above any lag. Beyond it the rows are not going to this run.
const maxPending = 1000

// Add holds a step's time back until the run has the step. So a pipeline that trains nothing changes nothing.
func (l *TimeLog) Add(step int64, spent time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, begun := l.pending[step]; l.dir != "" && len(l.pending) < maxPending && (begun || step >= l.flush()) {
		l.pending[step] += spent.Seconds()
	}
}

// Flush writes what can be written.
func (l *TimeLog) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush()
}

func (l *TimeLog) flush() (trained int64) {
	trained, _ = l.dir.linked(latestLink)
	var lines []byte
	for _, step := range slices.Sorted(maps.Keys(l.pending)) {
		if step < trained {
			line, _ := json.Marshal(timeLine{step, l.pending[step]})
			lines = append(append(lines, line...), '\n')
			delete(l.pending, step)
		}
	}
	if lines != nil && os.MkdirAll(l.dir.path(timesDir), 0o777) == nil {
		if f, err := os.OpenFile(l.dir.path(timesDir, l.file), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err == nil {
			_, _ = f.Write(lines)
			f.Close()
		}
	}
	return trained
}

// Times gives each stage's seconds by step: those of its slowest shard, the last time that the step was done.
func (d Dir) Times() map[string]map[int64]float64 {
	all := map[string]map[int64]float64{}
	entries, _ := readDir(d.path(timesDir))
	for _, entry := range entries {
		data, _ := os.ReadFile(d.path(timesDir, entry.Name()))
		last := map[int64]float64{}
		for text := range bytes.Lines(data) {
			if line := (timeLine{}); json.Unmarshal(text, &line) == nil {
				last[line.Step] = line.Seconds
			}
		}
		stage, _, _ := strings.Cut(entry.Name(), ".")
		for step, seconds := range all[stage] {
			last[step] = max(last[step], seconds)
		}
		all[stage] = last
	}
	return all
}

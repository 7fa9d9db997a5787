package run

import (
	"os"
	"path/filepath"
	"strings"
)

// ResultRuns returns the runs whose newest policies make up the result of a folder. For a run, that is itself.
//
// A recipe of several phases keeps their runs inside its own folder. Its link latest then points either at
// the last run's latest, or at a mean of several runs' weights, which a file MEAN.runs beside it lists.
func (d Dir) ResultRuns() []Dir {
	target, err := os.Readlink(d.path(latestLink))
	if err != nil || d.IsRun() {
		return []Dir{d}
	}
	if filepath.Base(target) == latestLink {
		return []Dir{Dir(d.path(filepath.Dir(target)))}
	}
	list, err := os.ReadFile(d.path(target + ".runs"))
	if err != nil || len(list) == 0 {
		return []Dir{d}
	}
	var runs []Dir
	for name := range strings.Lines(string(list)) {
		runs = append(runs, Dir(d.path(strings.TrimSpace(name))))
	}
	return runs
}

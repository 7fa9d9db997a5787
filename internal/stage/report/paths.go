package report

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/rlpipe/rlpipe/internal/run"
)

// expandFolders replaces each folder of runs, such as a sweep or a recipe's phases, with the runs in it.
// It drops log files, so that "sweep/*" works although a sweep keeps a log beside each run.
func expandFolders(args []string) []string {
	var paths []string
	for _, path := range args {
		inside := runsIn(path)
		switch {
		case len(inside) > 0 && !run.Dir(path).IsRun():
			paths = append(paths, inside...)
		case !strings.HasSuffix(path, ".log"):
			paths = append(paths, path)
		}
	}
	return paths
}

func runsIn(folder string) []string {
	entries, _ := os.ReadDir(folder) // the path may be a file, or may not exist yet
	var runs []string
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if entry.IsDir() && run.Dir(path).IsRun() {
			runs = append(runs, path)
		}
	}
	return runs
}

// commonParent returns the deepest folder that is strictly above all the given absolute paths.
func commonParent(paths []string) string {
	parent := filepath.Dir(paths[0])
	for _, path := range paths {
		for parent != "/" && !strings.HasPrefix(path, parent+"/") {
			parent = filepath.Dir(parent)
		}
	}
	return parent
}

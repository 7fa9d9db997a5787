package run

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

func TestMain(m *testing.M) {
	dir := os.Getenv(childRun)
	if dir != "" {
		childTrainer(Dir(dir))
	}
	takeoverGrace = 100 * time.Millisecond
	lockPatience = 50 * time.Millisecond
	firstNotice = 20 * time.Millisecond
	fsync = func(*os.File) error { return nil } // it would take most of the tests' time
	os.Exit(m.Run())
}

// setForTest changes a variable until the test ends.
func setForTest[T any](t *testing.T, variable *T, value T) {
	old := *variable
	t.Cleanup(func() { *variable = old })
	*variable = value
}

// plan returns what update would ask of a run of so many steps.
func plan(steps int64) Info {
	return Info{
		Model:    "org/tiny",
		Revision: "abc123",
		Steps:    steps,
		Date:     "2026-01-02",
		Chosen:   map[string]string{"dtype": "bf16"},
		Fixed:    map[string]string{"--lr": "0.0002", "--loss": "clip"},
		Stages:   map[string]map[string]any{"sample": {"n": 8.0}},
	}
}

// put returns a callback that fills a folder with one file.
func put(name, text string) func(folder.Writer) error {
	return func(add folder.Writer) error { return add.Bytes(name, []byte(text)) }
}

// step returns step n, with a line of text in place of each of its files.
func step(n int64) Step {
	return Step{
		Number:     n,
		Policy:     put("weights", fmt.Sprintf("weights %d\n", n+1)),
		Checkpoint: put("optimizer", fmt.Sprintf("moments %d\n", n+1)),
		Rollouts: func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "rows %d\n", n)
			return err
		},
		Metrics: []Metric{{"reward", float64(n) / 4}, {"logprob_gap", nil}},
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("got error %v, want one line with %q", err, part)
		}
	}
}

func same(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func newDir(t *testing.T) Dir { return Dir(filepath.Join(t.TempDir(), "runs", "first")) }

func begin(t *testing.T, d Dir, info Info, saving Saving) *Trainer {
	t.Helper()
	tr, err := d.Begin(t.Context(), info, saving)
	check(t, err)
	t.Cleanup(tr.Close)
	return tr
}

// commitUpTo commits steps until next is the one to come, and waits for the disk.
func commitUpTo(t *testing.T, tr *Trainer, next, lag int64) {
	t.Helper()
	for tr.Next() < next {
		s := step(tr.Next())
		s.Lag = min(lag, s.Number)
		check(t, tr.Commit(s))
	}
	check(t, tr.Flush())
}

// train takes a run, new or not, to its end.
func train(t *testing.T, d Dir, steps int64, saving Saving) {
	t.Helper()
	tr := begin(t, d, plan(steps), saving)
	commitUpTo(t, tr, steps, 0)
	check(t, tr.Done())
}

// A tree maps each path under a folder to its content, "-> target" or "/".
type tree map[string]string

func snapshot(t *testing.T, d Dir) tree {
	t.Helper()
	files := tree{}
	check(t, filepath.WalkDir(string(d), func(path string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(string(d), path)
		switch {
		case e.IsDir():
			files[name] = "/"
		case e.Type()&fs.ModeSymlink != 0:
			target, err := os.Readlink(path)
			files[name] = "-> " + target
			return err
		default:
			data, err := os.ReadFile(path)
			files[name] = string(data)
			return err
		}
		return nil
	}))
	return files
}

func (files tree) writeTo(t *testing.T, d Dir) Dir {
	t.Helper()
	for name, text := range files {
		path := d.path(name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o777))
		target, isLink := strings.CutPrefix(text, "-> ")
		switch {
		case isLink:
			check(t, os.Symlink(target, path))
		case text == "/":
			check(t, os.MkdirAll(path, 0o777))
		default:
			check(t, os.WriteFile(path, []byte(text), 0o666))
		}
	}
	return d
}

func versions(t *testing.T, d Dir, folder string) []int64 {
	t.Helper()
	all, err := numbered(d.path(folder), "")
	check(t, err)
	return all
}

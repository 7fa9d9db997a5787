// Package test runs the built commands as a user does: as processes, joined by bash's pipes.
package test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// deadline only turns a hang into a failure.
var deadline = 3 * time.Minute

var (
	// bin is the folder of the commands.
	bin string
	// python is the interpreter's own folder, since a version manager's shim takes longer to start than a stage.
	python string
)

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "rlpipe-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	// The commands share their compiled programs with each other, and keep them out of the user's own cache.
	if err := os.Setenv("RLPIPE_PROGRAM_CACHE", filepath.Join(bin, "programs")); err != nil {
		panic(err)
	}
	m.Run()
}

// build runs inside the first test, where go test notes the files that are looked at. So a change
// to a command's source discards the cached result.
var build = sync.OnceValue(func() error {
	for _, dir := range []string{"cmd", "format", "internal", "pipelines"} {
		err := filepath.WalkDir(filepath.Join("..", dir), func(path string, _ fs.DirEntry, err error) error {
			if err == nil {
				_, err = os.Lstat(path)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", bin, "../cmd/...").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	interpreter, err := exec.Command("python3", "-c", "import sys; print(sys.executable)").Output()
	python = filepath.Dir(string(interpreter))
	return err
})

// The reward is the share of a completion's ids that are under 100: about a third at first.
const reward = `def low(completion_ids, **_):
    return [sum(t < 100 for t in ids) / len(ids) for ids in completion_ids]
`

// The stages of a loop on the small model, to be joined by pipe.
const (
	draw   = "sample -n 4 --max-tokens 6"
	score  = "verify --python reward.py:low"
	middle = draw + " | " + score + " | advantage"
	learn  = "update --lr 1e-2"
)

// kernels returns the variables that choose a set of CPU kernels.
// Plain StableHLO stands in for a GPU's programs, so LLVM need not spend time on optimising it.
func kernels(set string) string {
	if set == "none" {
		return "RLPIPE_KERNELS=none XLA_FLAGS=--xla_backend_optimization_level=0"
	}
	return "RLPIPE_KERNELS=" + set
}

// ask is the stage that deals the six prompts into steps.
func ask(steps int) string { return fmt.Sprint("prompts data.jsonl --batch 2 --steps ", steps) }

func pipe(stages ...string) string { return strings.Join(stages, " | ") }

// in has a script work on the named run.
func in(run, script string) string { return "export RLPIPE_RUN=" + run + "; " + script }

// A shell is a folder with copies of the small models, six prompts and a reward function.
// RLPIPE_MODEL is the Llama.
type shell struct {
	*testing.T
	dir string
}

func newShell(t *testing.T) shell {
	t.Helper()
	t.Parallel()
	return newSerialShell(t)
}

func newSerialShell(t *testing.T) shell {
	t.Helper()
	s := shell{t, t.TempDir()}
	s.check(build())
	s.check(os.CopyFS(s.dir, os.DirFS("../testdata/models")))
	var data strings.Builder
	for i := range 6 {
		fmt.Fprintf(&data, `{"question": "say %d", "answer": "%d"}`+"\n", i, i)
	}
	s.write("data.jsonl", data.String())
	s.write("reward.py", reward)
	return s
}

func (s shell) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s shell) write(name string, lines ...string) {
	s.Helper()
	s.writeExactly(name, strings.Join(lines, "\n")+"\n")
}

func (s shell) writeExactly(name, data string) {
	s.Helper()
	s.check(os.WriteFile(s.path(name), []byte(data), 0o666))
}

func (s shell) read(name string) string {
	s.Helper()
	data, err := os.ReadFile(s.path(name))
	s.check(err)
	return string(data)
}

func (s shell) exists(name string) bool {
	_, err := os.Lstat(s.path(name))
	return err == nil
}

// until waits for something to happen, and fails the test at the deadline.
func (s shell) until(what string, happened func() bool) {
	s.Helper()
	for start := time.Now(); !happened(); time.Sleep(time.Millisecond) {
		if time.Since(start) > deadline {
			s.Fatalf("%s never came", what)
		}
	}
}

// variable returns one of the environment, and skips the test if that is not set.
func (s shell) variable(name string) string {
	s.Helper()
	if os.Getenv(name) == "" {
		s.Skip(name + " is not set; make test sets it")
	}
	return os.Getenv(name)
}

type result struct {
	stdout, stderr string
	status         int
}

var stackTrace = regexp.MustCompile(`goroutine \d+|panic:|\.go:\d+`)

// start runs a script in the background, and returns a function that waits for all its processes.
func (s shell) start(script string) func() result {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), deadline)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", script)
	var stdout, stderr bytes.Buffer
	cmd.Dir = s.dir
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.Env = append(os.Environ(),
		"PATH="+bin+":"+python+":"+os.Getenv("PATH"),
		"HF_HUB_OFFLINE=1",
		"RLPIPE_MODEL=llama",
		"RLPIPE_RUN=",
		"RLPIPE_SEED=0",
		"RLPIPE_DEVICE=cpu",
		"RLPIPE_DTYPE=auto",
		"GOMAXPROCS=1", // tests run side by side, where a second thread would only spin
	)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	s.check(cmd.Start())
	return func() result {
		s.Helper()
		err := cmd.Wait()
		_, exited := errors.AsType[*exec.ExitError](err)
		if ctx.Err() != nil || err != nil && !exited || stackTrace.Match(stderr.Bytes()) {
			s.Fatalf("%s\nhung or crashed (%v):\n%s", script, err, &stderr)
		}
		return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

// run fails the test unless the script succeeds.
func (s shell) run(script string) result {
	s.Helper()
	r := s.start(script)()
	if r.status != 0 {
		s.Fatalf("%s\nexit status %d:\n%s", script, r.status, r.stderr)
	}
	return r
}

// fails wants status 1 and one line on stderr, so the script's stages should be --quiet.
func (s shell) fails(script, pattern string) {
	s.Helper()
	r := s.start(script)()
	if r.status != 1 || strings.Count(r.stderr, "\n") != 1 {
		s.Errorf("%s\nwant status 1 and one line, got %d:\n%s", script, r.status, r.stderr)
	}
	s.match(r.stderr, pattern)
}

func (s shell) match(text, pattern string) {
	s.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		s.Errorf("no match for %s in:\n%s", pattern, text)
	}
}

// decode reads JSON Lines, of which there must be at least one.
func decode[T any](s shell, text string) (values []T) {
	s.Helper()
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		var value T
		s.check(decoder.Decode(&value))
		values = append(values, value)
	}
	if len(values) == 0 {
		s.Fatal("no rows")
	}
	return values
}

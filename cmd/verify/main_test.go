package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"verify": main})
}

// pythonPath returns the interpreter itself, as a version manager's shim is slow and needs the real HOME.
func pythonPath(t *testing.T) string {
	python := cmp.Or(os.Getenv("RLPIPE_TEST_PYTHON"), "python3")
	path, err := exec.Command(python, "-c", "import sys; print(sys.executable)").Output()
	if err != nil {
		t.Fatalf("these tests need python3: %v", err)
	}
	return strings.TrimSpace(string(path))
}

func TestScripts(t *testing.T) {
	interpreter := pythonPath(t)
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("RLPIPE_PYTHON", interpreter)
		return nil
	}})
}

// A runningVerify is a verify process whose standard streams are pipes to the test.
type runningVerify struct {
	*exec.Cmd
	in          io.WriteCloser
	out, errors *bufio.Reader
}

// startVerify starts verify. If source is not empty, it is a Python file whose function f gives the rewards.
func startVerify(t *testing.T, source string) runningVerify {
	cmd := exec.Command("verify", "--format", "jsonl")
	if source != "" {
		path := filepath.Join(t.TempDir(), "reward.py")
		if err := os.WriteFile(path, []byte(source), 0o644); err != nil {
			t.Fatal(err)
		}
		cmd.Args = append(cmd.Args, "--python", path+":f")
		cmd.Env = append(os.Environ(), "RLPIPE_PYTHON="+pythonPath(t))
	}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	errors, errorsErr := cmd.StderrPipe()
	if err := cmp.Or(inErr, outErr, errorsErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // a test may have ended it already
		_ = cmd.Wait()
	})
	return runningVerify{Cmd: cmd, in: in, out: bufio.NewReader(out), errors: bufio.NewReader(errors)}
}

// In a live run the next step is sampled only after this one has been trained on.
func TestAStepLeavesBeforeTheNextArrives(t *testing.T) {
	rowStart := func(step, row int) string { return fmt.Sprintf(`{"step":%d,"step_rows":2,"row":%d,`, step, row) }
	for _, source := range []string{"", "def f(completions): return [1 for _ in completions]"} {
		verify := startVerify(t, source)
		for step := range 2 {
			for row := range 2 {
				fmt.Fprintln(verify.in, rowStart(step, row)+`"completion":"8","answer":"8"}`)
			}
			for row := range 2 {
				line, err := verify.out.ReadString('\n')
				if !strings.HasPrefix(line, rowStart(step, row)) || !strings.Contains(line, `"reward":1.0`) {
					t.Fatalf("step %d, row %d: got %q, %v", step, row, line, err)
				}
			}
		}
	}
}

func TestABusyWorkerAndItsChildrenEndWithVerify(t *testing.T) {
	verify := startVerify(t, `
import subprocess, time
def f(completions):
    subprocess.Popen(["sh", "-c", "sleep 30; echo the child lived on"])
    print("busy")
    time.sleep(30)
    print("the worker lived on")
`)
	fmt.Fprintln(verify.in, `{"completion":"8"}`)
	verify.in.Close()
	line, err := verify.errors.ReadString('\n')
	if line != "busy\n" {
		t.Fatalf("got %q, %v", line, err)
	}
	if err := verify.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	// Both hold stderr open for as long as they live.
	rest, _ := io.ReadAll(verify.errors)
	if len(rest) > 0 {
		t.Errorf("%s", rest)
	}
}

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

// python returns the interpreter itself, as a version manager's shim is slow and needs the real HOME.
func python(t *testing.T) string {
	path, err := exec.Command(cmp.Or(os.Getenv("RLPIPE_TEST_PYTHON"), "python3"), "-c", "import sys; print(sys.executable)").Output()
	if err != nil {
		t.Fatalf("these tests need python3: %v", err)
	}
	return strings.TrimSpace(string(path))
}

func TestScripts(t *testing.T) {
	interpreter := python(t)
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("RLPIPE_PYTHON", interpreter)
		return nil
	}})
}

// A live is a verify process between pipes.
type live struct {
	*exec.Cmd
	in          io.WriteCloser
	out, errors *bufio.Reader
}

// startLive starts verify, with the function f of source if there is a source.
func startLive(t *testing.T, source string) live {
	cmd := exec.Command("verify", "--format", "jsonl")
	if source != "" {
		path := filepath.Join(t.TempDir(), "reward.py")
		if err := os.WriteFile(path, []byte(source), 0o644); err != nil {
			t.Fatal(err)
		}
		cmd.Args = append(cmd.Args, "--python", path+":f")
		cmd.Env = append(os.Environ(), "RLPIPE_PYTHON="+python(t))
	}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	errors, errorsErr := cmd.StderrPipe()
	if err := cmp.Or(inErr, outErr, errorsErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return live{cmd, in, bufio.NewReader(out), bufio.NewReader(errors)}
}

// In a live run the next step is sampled only after this one has been trained on.
func TestAStepLeavesBeforeTheNextArrives(t *testing.T) {
	for _, source := range []string{"", "def f(completions): return [1 for _ in completions]"} {
		verify := startLive(t, source)
		for step := range 2 {
			for row := range 2 {
				fmt.Fprintf(verify.in, `{"step":%d,"step_rows":2,"row":%d,"completion":"8","answer":"8"}`+"\n", step, row)
			}
			for row := range 2 {
				line, err := verify.out.ReadString('\n')
				if !strings.HasPrefix(line, fmt.Sprintf(`{"step":%d,"step_rows":2,"row":%d,`, step, row)) || !strings.Contains(line, `"reward":1.0`) {
					t.Fatalf("step %d, row %d: got %q, %v", step, row, line, err)
				}
			}
		}
	}
}

func TestABusyWorkerAndItsChildrenEndWithVerify(t *testing.T) {
	verify := startLive(t, `
import subprocess, time
def f(completions):
    subprocess.Popen(["sh", "-c", "sleep 30; echo the child lived on"])
    print("busy")
    time.sleep(30)
    print("the worker lived on")
`)
	fmt.Fprintln(verify.in, `{"completion":"8"}`)
	verify.in.Close()
	if line, err := verify.errors.ReadString('\n'); line != "busy\n" {
		t.Fatalf("got %q, %v", line, err)
	}
	if err := verify.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	// Both hold stderr open for as long as they live.
	if rest, _ := io.ReadAll(verify.errors); len(rest) > 0 {
		t.Errorf("%s", rest)
	}
}

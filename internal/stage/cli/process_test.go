package cli_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rlpipe/rlpipe/format"
)

// A process is a stage that has had one step, and waits for more.
type process struct {
	*exec.Cmd
	stdin  io.WriteCloser
	stdout io.ReadCloser
	stderr *bufio.Reader
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T, name string, args ...string) process {
	// The limit only keeps a deadlock from hanging the test.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = t.TempDir()
	p := process{
		Cmd:    cmd,
		stdin:  must(cmd.StdinPipe()),
		stdout: must(cmd.StdoutPipe()),
		stderr: bufio.NewReader(must(cmd.StderrPipe())),
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	must(fmt.Fprintln(p.stdin, `{"step":0,"step_rows":1,"reward":1}`))
	if line := must(p.stderr.ReadString('\n')); !strings.Contains(line, "1 rows") {
		t.Fatalf("got %q", line)
	}
	return p
}

// expect waits for the process, and checks its state, its last words and the files it left.
func (p process) expect(t *testing.T, state, message string, files ...string) {
	t.Helper()
	rest := string(must(io.ReadAll(p.stderr)))
	_ = p.Wait() // the state says more
	var left []string
	for _, path := range must(filepath.Glob(filepath.Join(p.Dir, "*"))) {
		left = append(left, filepath.Base(path))
	}
	got := fmt.Sprintf("%s %q %s", p.ProcessState, rest, left)
	want := fmt.Sprintf("%s %q %s", state, message, files)
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func (p process) signal(t *testing.T, sig os.Signal) {
	if err := p.Process.Signal(sig); err != nil {
		t.Fatal(err)
	}
}

func TestWaitingStageEndsWhenItsReaderIsGone(t *testing.T) {
	p := start(t, "scale", "--mark", "cleaned")
	must(format.NewReader(p.stdout, "stdout").Next())
	p.stdout.Close()
	p.expect(t, "exit status 141", "", "cleaned")
}

func TestWriteToAClosedPipeIsQuiet(t *testing.T) {
	p := start(t, "scale", "--mark", "cleaned")
	must(format.NewReader(p.stdout, "stdout").Next())
	p.stdout.Close()
	p.stdin.Close()
	p.expect(t, "exit status 141", "", "cleaned")
}

func TestReaderMayLeaveAfterTheEndMarker(t *testing.T) {
	p := start(t, "scale")
	p.stdin.Close()
	const endMarker = "\xff\xff\xff\xff\x00\x00\x00\x00"
	data := ""
	for !strings.HasSuffix(data, endMarker) {
		part := make([]byte, 4096)
		n := must(p.stdout.Read(part))
		data += string(part[:n])
	}
	p.stdout.Close()
	p.expect(t, "exit status 0", "")
}

func TestSignalRemovesTheTemporaryFile(t *testing.T) {
	p := start(t, "scale", "-o", "out.arrow", "--mark", "cleaned")
	if files := must(os.ReadDir(p.Dir)); len(files) != 1 || files[0].Name() == "out.arrow" {
		t.Fatalf("while it runs there is %v", files)
	}
	p.signal(t, syscall.SIGTERM)
	p.expect(t, "signal: terminated", "", "cleaned")
}

func TestSignalCutsTheOutput(t *testing.T) {
	p := start(t, "scale", "--format", "jsonl")
	out := bufio.NewReader(p.stdout)
	must(out.ReadString('\n'))
	p.signal(t, syscall.SIGTERM)
	if rest := string(must(io.ReadAll(out))); rest != "{" {
		t.Errorf("the output ends with %q", rest)
	}
	p.expect(t, "signal: terminated", "")
}

func TestGracefulStageExitsWith75(t *testing.T) {
	for _, sig := range []os.Signal{syscall.SIGTERM, syscall.SIGUSR1} {
		p := start(t, "total")
		p.signal(t, sig)
		p.expect(t, "exit status 75", "total: interrupted\n")
	}
}

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// archivePath skips the test unless make test-bundle runs it. The tests that call it are too slow for make test.
func archivePath(t *testing.T) string {
	path := os.Getenv("RLPIPE_TEST_BUNDLE")
	if path == "" {
		t.Skip("RLPIPE_TEST_BUNDLE is not set; make test-bundle sets it")
	}
	return path
}

// bareMachine returns a folder for PATH with the shell's basic tools, and neither Go nor Python.
func bareMachine(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range strings.Fields("bash cp df dirname env grep nproc readlink uname") {
		mt.Check(t, os.Symlink(mt.Must(exec.LookPath(name))(t), filepath.Join(dir, name)))
	}
	return dir
}

// withoutNetwork returns the attributes of a process that has no network, or nil where the system forbids that.
func withoutNetwork(t *testing.T) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
	}
	probe := exec.Command("true")
	probe.SysProcAttr = attributes
	if err := probe.Run(); err != nil {
		t.Logf("the network stays on, as there are no user namespaces: %v", err)
		return nil
	}
	return attributes
}

func TestTheArchiveRunsOnABareMachine(t *testing.T) {
	const maxResults = 8
	archive := archivePath(t)
	dir := filepath.Join(t.TempDir(), "a folder")
	mt.Check(t, os.Mkdir(dir, 0o777))
	mt.Check(t, exec.Command("tar", "-C", dir, "-xf", archive).Run())
	if top := mt.Must(os.ReadDir(dir))(t); len(top) != 1 {
		t.Fatalf("the archive has %v at its top", top)
	}
	out := t.TempDir()
	temporary := t.TempDir()
	run := func(args ...string) (string, error) {
		command := exec.Command(filepath.Join(dir, "gpu-check", "gpu-check.sh"), args...)
		command.Dir = t.TempDir()
		command.SysProcAttr = withoutNetwork(t)
		command.Env = []string{
			"PATH=" + bareMachine(t), "HOME=" + t.TempDir(), "TMPDIR=" + temporary, "OUT=" + out,
			"RLPIPE_CACHE=" + mt.Must(plugin.CacheRoot())(t), "RLPIPE_PROGRAM_CACHE=" + t.TempDir(),
		}
		output, err := command.CombinedOutput()
		return string(output), err
	}

	output, err := run("cpu")
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	report := string(mt.Must(os.ReadFile(filepath.Join(out, reportFile)))(t))
	for _, p := range parts {
		wantInOrder(t, report, "== "+p.name+" passed")
	}
	if results := mt.Must(os.ReadDir(out))(t); len(results) > maxResults {
		t.Errorf("there are %d results: %v", len(results), results)
	}
	if left := mt.Must(os.ReadDir(temporary))(t); len(left) > 0 {
		t.Errorf("the check left %v behind", left)
	}

	// With one subject's results in place of another's, that part fails, and the next still runs.
	expected := func(s subject) string { return filepath.Join(dir, "gpu-check", "expected", s.Name+".safetensors") }
	mt.Check(t, os.WriteFile(expected(subjects[0]), mt.Must(os.ReadFile(expected(subjects[1])))(t), 0o666))
	output, err = run("cpu", "agreement", "kernels")
	mt.WantError(t, err, "exit status 1")
	wantInOrder(t, output, "FAIL scoring against the CPU", "== agreement FAILED", "== kernels passed")
}

package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pythonCommand returns a command that runs source with 1 MiB of output and disk.
func pythonCommand(t *testing.T, source string) Command {
	t.Helper()
	python, err := FindPython()
	check(t, err)
	c := python.Command("-c", source)
	c.Limits = Limits{CPU: 5 * time.Second, Wall: time.Minute, Memory: 1 << 30, Output: 1 << 20}
	return c
}

func mustRun(t *testing.T, c Command) Result {
	t.Helper()
	result, err := Run(c)
	check(t, err)
	return result
}

func wantExceeded(t *testing.T, c Command, want Limit) {
	t.Helper()
	result := mustRun(t, c)
	if result.Exceeded != want {
		t.Errorf("exceeded %q, want %q; stderr is %q", result.Exceeded, want, result.Stderr)
	}
}

func TestProgramGetsItsInputAndFilesInAFolderThatIsRemoved(t *testing.T) {
	t.Setenv("SECRET", "1")
	c := pythonCommand(t, `
import asyncio, decimal, hashlib, os, random, tempfile, threading
assert "SECRET" not in os.environ
with tempfile.TemporaryDirectory() as folder:
    open(folder + "/a", "w").write("a")
asyncio.run(asyncio.sleep(0))
threading.Thread(target=lambda: print(input(), open("given").read(), os.getcwd())).start()`)
	c.Stdin = "one\n"
	c.Files = map[string]string{"given": "two"}

	result := mustRun(t, c)
	folder, ok := strings.CutPrefix(strings.TrimSpace(string(result.Stdout)), "one two ")
	if !ok || !result.Succeeded() {
		t.Fatalf("stdout %q, stderr %q", result.Stdout, result.Stderr)
	}
	if _, err := os.Stat(folder); err == nil {
		t.Errorf("%s was not removed", folder)
	}
}

// Each attempt is on a file, server or process of the test's own, and must work outside the sandbox.
func TestFilesSocketsAndProcessesOutsideAreDenied(t *testing.T) {
	dir := t.TempDir()
	tcpServer, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer tcpServer.Close()
	unixServer, err := net.Listen("unix", filepath.Join(dir, "socket"))
	check(t, err)
	defer unixServer.Close()

	prelude := fmt.Sprintf(`
import os, socket, sys
folder = %q
file = folder + "/file"
port = %d
parent = %d
`, dir, tcpServer.Addr().(*net.TCPAddr).Port, os.Getpid())

	for _, attempt := range []string{
		"open(file).read()",
		"open(file, 'a')",
		"os.open(file, os.O_RDONLY | os.O_TRUNC)",
		"os.remove(file)",
		"os.listdir(folder)",
		"open(folder + '/new', 'w')",
		"socket.create_connection(('127.0.0.1', port))",
		"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', port))",
		"socket.socket(socket.AF_UNIX).connect(folder + '/socket')",
		"os.kill(parent, 0)",
		"open(f'/proc/{parent}/cmdline').read()",
		"os.fork()",
		"os.execv(sys.executable, ['python', '-c', ''])",
	} {
		check(t, os.WriteFile(filepath.Join(dir, "file"), []byte("kept"), 0o644))
		c := pythonCommand(t, prelude+attempt)
		result := mustRun(t, c)
		if result.Succeeded() || !strings.Contains(string(result.Stderr), "[Errno") {
			t.Errorf("%s was not denied: %q", attempt, result.Stderr)
		}
		output, err := exec.Command(c.Args[0], c.Args[1:]...).CombinedOutput()
		if err != nil {
			t.Errorf("%s fails outside the sandbox too: %s", attempt, output)
		}
	}
}

func TestPythonsStandardLibraryWorksWithFiles(t *testing.T) {
	result := mustRun(t, pythonCommand(t, `
import fcntl, mimetypes, mmap, pathlib, shutil, sqlite3, tempfile, time
database = sqlite3.connect("a.db")
database.execute("create table t(a)")
database.execute("insert into t values (7)")
database.commit()
pathlib.Path("empty").touch()
shutil.copy2("a.db", "b.db")
shutil.copy("empty", "also")
with open("empty") as file:
    fcntl.flock(file, fcntl.LOCK_EX)
with tempfile.TemporaryFile() as file:
    file.truncate(1000)
    with mmap.mmap(file.fileno(), 0) as mapped:
        time.sleep(0.2)
        mapped.flush()
print(*sqlite3.connect("b.db").execute("select a from t").fetchone(), mimetypes.guess_type("a.txt")[0])`))
	if !result.Succeeded() || string(result.Stdout) != "7 text/plain\n" {
		t.Errorf("stdout %q, stderr %q, exceeded %q", result.Stdout, result.Stderr, result.Exceeded)
	}
}

func TestChangingModesTimesAndLocksSucceedsAndDoesNothing(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	check(t, err)
	defer file.Close()
	before, err := file.Stat()
	check(t, err)
	check(t, unix.Flock(int(file.Fd()), unix.LOCK_EX))

	c := pythonCommand(t, fmt.Sprintf(`
import fcntl, os
path = %q
os.chmod(path, 0o700)
os.utime(path, (1, 1))
fcntl.flock(open(path), fcntl.LOCK_EX | fcntl.LOCK_NB)`, file.Name()))
	c.Readable = append(c.Readable, file.Name())
	result := mustRun(t, c)

	after, err := file.Stat()
	check(t, err)
	if !result.Succeeded() || after.Mode() != before.Mode() || !after.ModTime().Equal(before.ModTime()) {
		t.Errorf("stderr %q; the file is now %+v", result.Stderr, after)
	}
}

// largeFile defines a Python function that returns a deleted file. One such file fits the limit, and two do not.
const largeFile = `
import ctypes, os, tempfile, threading, time
def large_file():
    file = tempfile.TemporaryFile()
    file.write(b"x" * 600_000)
    file.flush()
    return file
`

func TestDeletedFilesCountAsDiskUse(t *testing.T) {
	for name, source := range map[string]string{
		"open": `
files = [large_file(), large_file()]
time.sleep(60)`,
		"only mapped": `
for _ in range(2):
    with large_file() as file:
        ctypes.CDLL(None).mmap(None, 1, 1, 1, file.fileno(), 0)
time.sleep(60)`,
		"held by the last thread": `
def hold():
    time.sleep(0.2)
    files = [large_file(), large_file()]
    time.sleep(60)
threading.Thread(target=hold).start()
ctypes.CDLL(None).pthread_exit(None)`,
		"named, at the exit": `
for name in "ab":
    open(name, "w").write("x" * 600_000)`,
	} {
		t.Run(name, func(t *testing.T) { wantExceeded(t, pythonCommand(t, largeFile+source), Disk) })
	}
}

func TestClosedFilesAndStdinDoNotCountAsDiskUse(t *testing.T) {
	c := pythonCommand(t, largeFile+`
for _ in range(5):
    with large_file():
        time.sleep(0.06)`)
	c.Stdin = strings.Repeat("x", 2<<20)
	result := mustRun(t, c)
	if !result.Succeeded() {
		t.Errorf("exceeded %q, stderr %q", result.Exceeded, result.Stderr)
	}
}

func TestProgramIsStoppedAtEachLimit(t *testing.T) {
	t.Run("CPU time", func(t *testing.T) {
		c := pythonCommand(t, "while True: pass")
		c.Limits.CPU = 200 * time.Millisecond
		wantExceeded(t, c, Time)
	})
	t.Run("wall time", func(t *testing.T) {
		c := pythonCommand(t, "import time; time.sleep(60)")
		c.Limits.Wall = 200 * time.Millisecond
		wantExceeded(t, c, Time)
	})
	t.Run("output", func(t *testing.T) {
		wantExceeded(t, pythonCommand(t, "while True: print('x' * 999)"), Output)
	})
	t.Run("disk", func(t *testing.T) {
		wantExceeded(t, pythonCommand(t, `
import time
for i in range(9):
    open(str(i), "w").write("x" * 500000)
time.sleep(60)`), Disk)
	})
	t.Run("threads", func(t *testing.T) {
		wantExceeded(t, pythonCommand(t, `
import threading, time
threading.stack_size(1 << 16)
for _ in range(99):
    threading.Thread(target=time.sleep, args=[60]).start()`), Threads)
	})
}

func TestProgramCannotRaiseItsLimits(t *testing.T) {
	result := mustRun(t, pythonCommand(t, "import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))"))
	if result.Succeeded() {
		t.Error("the program raised its limit on memory")
	}
}

func TestRefusesWithoutLandlockUnlessOptional(t *testing.T) {
	// Hiding Landlock cannot be undone, so the test runs again in a process of its own.
	const inChildProcess = "RLPIPE_TEST_WITHOUT_LANDLOCK"
	if os.Getenv(inChildProcess) == "" {
		child := exec.Command(os.Args[0], "-test.run="+t.Name())
		child.Env = append(os.Environ(), inChildProcess+"=1")
		output, err := child.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	hideLandlock(t)

	c := pythonCommand(t, "print(1)")
	_, err := Run(c)
	if err == nil || !strings.Contains(err.Error(), "no Landlock") {
		t.Errorf("got %v, want a refusal", err)
	}
	c.Optional = true
	result := mustRun(t, c)
	if string(result.Stdout) != "1\n" {
		t.Error("the program did not run")
	}
}

// hideLandlock makes the kernel seem to lack Landlock, for this process and its children.
func hideLandlock(t *testing.T) {
	runtime.LockOSThread()
	check(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	filter := []unix.SockFilter{
		bpfLoad(syscallOffset),
		bpfSkipUnlessEqual(unix.SYS_LANDLOCK_CREATE_RULESET, 1),
		bpfReturnErrno(unix.ENOSYS),
		bpfReturn(unix.SECCOMP_RET_ALLOW),
	}
	check(t, installFilter(filter, unix.SECCOMP_FILTER_FLAG_TSYNC))
}

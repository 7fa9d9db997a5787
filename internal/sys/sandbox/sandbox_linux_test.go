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

func command(t *testing.T, source string) Command {
	t.Helper()
	python, err := FindPython()
	if err != nil {
		t.Fatal(err)
	}
	c := python.Command("-c", source)
	c.Limits = Limits{CPU: 5 * time.Second, Wall: time.Minute, Memory: 1 << 30, Output: 1 << 20}
	return c
}

func run(t *testing.T, c Command) Result {
	t.Helper()
	result, err := Run(c)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestOrdinaryProgramsWork(t *testing.T) {
	t.Setenv("SECRET", "1")
	c := command(t, `
import asyncio, decimal, hashlib, os, random, tempfile, threading
assert "SECRET" not in os.environ
with tempfile.TemporaryDirectory() as folder: open(folder + "/a", "w").write("a")
asyncio.run(asyncio.sleep(0))
threading.Thread(target=lambda: print(input(), open("given").read(), os.getcwd())).start()`)
	c.Stdin, c.Files = "one\n", map[string]string{"given": "two"}
	result := run(t, c)
	folder, ok := strings.CutPrefix(strings.TrimSpace(string(result.Stdout)), "one two ")
	if _, err := os.Stat(folder); !ok || !result.Succeeded() || err == nil {
		t.Errorf("stdout %q, stderr %q, and its folder: %v", result.Stdout, result.Stderr, err)
	}
}

// Each attempt is on something of the test's own, and works outside the sandbox.
func TestWhatIsOutsideIsOutOfReach(t *testing.T) {
	dir := t.TempDir()
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	local, err := net.Listen("unix", filepath.Join(dir, "socket"))
	if err != nil {
		t.Fatal(err)
	}
	defer local.Close()
	setting := fmt.Sprintf("import os, socket, sys\nd, port, parent = %q, %d, %d\nf = d + '/file'\n", dir, server.Addr().(*net.TCPAddr).Port, os.Getpid())
	for _, attempt := range []string{
		"open(f).read()", "open(f, 'a')", "os.open(f, os.O_RDONLY | os.O_TRUNC)", "os.remove(f)", "os.listdir(d)", "open(d + '/new', 'w')",
		"socket.create_connection(('127.0.0.1', port))", "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', port))",
		"socket.socket(socket.AF_UNIX).connect(d + '/socket')",
		"os.kill(parent, 0)", "open(f'/proc/{parent}/cmdline').read()", "os.fork()", "os.execv(sys.executable, ['python', '-c', ''])",
	} {
		if err := os.WriteFile(filepath.Join(dir, "file"), []byte("kept"), 0o644); err != nil {
			t.Fatal(err)
		}
		c := command(t, setting+attempt)
		if result := run(t, c); result.Succeeded() || !strings.Contains(string(result.Stderr), "[Errno") {
			t.Errorf("%s: %q", attempt, result.Stderr)
		}
		if out, err := exec.Command(c.Args[0], c.Args[1:]...).CombinedOutput(); err != nil {
			t.Errorf("%s fails outside too: %s", attempt, out)
		}
	}
}

func TestTheStandardLibraryWorksWithFiles(t *testing.T) {
	result := run(t, command(t, `
import fcntl, mimetypes, mmap, pathlib, shutil, sqlite3, tempfile, time
database = sqlite3.connect("a.db")
database.execute("create table t(a)")
database.execute("insert into t values (7)")
database.commit()
pathlib.Path("empty").touch()
shutil.copy2("a.db", "b.db")
shutil.copy("empty", "also")
with open("empty") as file: fcntl.flock(file, fcntl.LOCK_EX)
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

func TestModesTimesAndLocksOnlySeemToChange(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		t.Fatal(err)
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	c := command(t, fmt.Sprintf(`
import fcntl, os
path = %q
os.chmod(path, 0o700)
os.utime(path, (1, 1))
fcntl.flock(open(path), fcntl.LOCK_EX | fcntl.LOCK_NB)`, file.Name()))
	c.Readable = append(c.Readable, file.Name())
	result := run(t, c)
	after, err := file.Stat()
	if err != nil || !result.Succeeded() || after.Mode() != before.Mode() || !after.ModTime().Equal(before.ModTime()) {
		t.Errorf("stderr %q; the file is now %+v, %v", result.Stderr, after, err)
	}
}

func TestDeletedFilesCountAsDiskUse(t *testing.T) {
	const fill = `
import ctypes, os, tempfile, threading, time
def filled():
    file = tempfile.TemporaryFile()
    file.write(b"x" * 600_000)
    file.flush()
    return file
`
	for name, source := range map[string]string{
		"open": "files = [filled(), filled()]\ntime.sleep(60)",
		"only mapped": `
for _ in range(2):
    with filled() as file: ctypes.CDLL(None).mmap(None, 1, 1, 1, file.fileno(), 0)
time.sleep(60)`,
		"held by the last thread": `
def hold():
    time.sleep(0.2)
    files = [filled(), filled()]
    time.sleep(60)
threading.Thread(target=hold).start()
ctypes.CDLL(None).pthread_exit(None)`,
		"named, at the exit": "for name in 'ab': open(name, 'w').write('x' * 600_000)",
	} {
		result := run(t, command(t, fill+source))
		if result.Exceeded != Disk {
			t.Errorf("%s: exceeded %q, stderr %q", name, result.Exceeded, result.Stderr)
		}
	}
	c := command(t, fill+"for _ in range(5):\n    with filled(): time.sleep(0.06)")
	c.Stdin = strings.Repeat("x", 2<<20)
	if result := run(t, c); !result.Succeeded() {
		t.Errorf("one file at a time, and a long input: exceeded %q, stderr %q", result.Exceeded, result.Stderr)
	}
}

func TestLimits(t *testing.T) {
	for source, want := range map[string]Limit{
		"while True: pass":             Time,
		"while True: print('x' * 999)": Output,
		"import time\nfor i in range(9): open(str(i), 'w').write('x' * 500000)\ntime.sleep(60)":                                             Disk,
		"import threading, time\nthreading.stack_size(1 << 16)\nfor _ in range(99): threading.Thread(target=time.sleep, args=[60]).start()": Threads,
	} {
		c := command(t, source)
		if want == Time {
			c.Limits.CPU = 200 * time.Millisecond
		}
		if result := run(t, c); result.Exceeded != want {
			t.Errorf("%s: exceeded %q, stderr %q", source, result.Exceeded, result.Stderr)
		}
	}
	sleeper := command(t, "import time; time.sleep(60)")
	sleeper.Limits.Wall = 200 * time.Millisecond
	if result := run(t, sleeper); result.Exceeded != Time {
		t.Errorf("a sleeper: %+v", result)
	}
	if result := run(t, command(t, "import resource as r; r.setrlimit(r.RLIMIT_AS, (-1, -1))")); result.Succeeded() {
		t.Error("a program raised its own limit")
	}
}

// The test runs itself again, with a filter that makes the kernel seem to lack Landlock.
func TestRefusesWithoutLandlockUnlessOptional(t *testing.T) {
	const inner = "RLPIPE_TEST_WITHOUT_LANDLOCK"
	if os.Getenv(inner) == "" {
		again := exec.Command(os.Args[0], "-test.run="+t.Name())
		again.Env = append(os.Environ(), inner+"=1")
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	runtime.LockOSThread()
	filter := []unix.SockFilter{load(callAt), skip(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 1), refuse(unix.ENOSYS), decide(unix.SECCOMP_RET_ALLOW)}
	if unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != nil || installFilter(filter, unix.SECCOMP_FILTER_FLAG_TSYNC) != nil {
		t.Fatal("cannot install the filter")
	}
	c := command(t, "print(1)")
	if _, err := Run(c); err == nil || !strings.Contains(err.Error(), "no Landlock") {
		t.Errorf("got %v", err)
	}
	if c.Optional = true; string(run(t, c).Stdout) != "1\n" {
		t.Error("the program did not run")
	}
}

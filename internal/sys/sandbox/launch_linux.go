//go:build amd64 || arm64

package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	launcherName = "rlpipe-sandbox"
	maxOpenFiles = 64
)

var available = sync.OnceValue(func() error {
	_, err := landlockVersion()
	return cmp.Or(err, seccompAvailable())
})

// Available returns why this kernel cannot confine a program, or nil if it can.
func Available() error { return available() }

// An order is what the launcher is told.
type order struct {
	Args, Readable, Writable []string
	Limits                   Limits
	Optional                 bool
	// Report is a descriptor for the launcher's error. The program inherits only those below it.
	Report int
}

func launch(cmd *exec.Cmd, c Command) error {
	text, err := json.Marshal(order{c.Args, c.Readable, c.Writable, c.Limits, c.Optional, 3 + len(c.Pipes)})
	if err != nil {
		return err
	}
	report, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	cmd.Path, cmd.Args = "/proc/self/exe", []string{launcherName, string(text)}
	cmd.Env = append(cmd.Env, stillRuntime...)
	cmd.ExtraFiles = append(slices.Clone(c.Pipes), reporter)
	// In a session of its own it has no terminal, and Ctrl-C is not taken for its crash.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	err = cmd.Start()
	reporter.Close()
	if err != nil {
		return err
	}
	if problem, _ := io.ReadAll(report); len(problem) > 0 {
		_ = cmd.Wait() // the report says more
		return fmt.Errorf("cannot start %s in the sandbox: %s", c.Args[0], problem)
	}
	return nil
}

// stillRuntime keeps the launcher's Go runtime from doing anything in the background. Under the
// program's memory limit it can map nothing more, so a collector that woke up would crash it.
var stillRuntime = []string{"GOGC=off", "GOMAXPROCS=1"}

// Go keeps init on the main thread. Restrictions bind the thread that makes them, and exec ends the others.
func init() {
	if len(os.Args) != 2 || os.Args[0] != launcherName {
		return
	}
	o := order{Report: syscall.Stderr}
	err := json.Unmarshal([]byte(os.Args[1]), &o)
	if err == nil {
		err = o.become()
	}
	_, _ = unix.Write(o.Report, []byte(err.Error()))
	os.Exit(1)
}

// become turns this process into the program, and returns only if that fails.
func (o order) become() error {
	args, argsErr := syscall.SlicePtrFromStrings(o.Args)
	own := slices.DeleteFunc(os.Environ(), func(setting string) bool { return slices.Contains(stillRuntime, setting) })
	env, envErr := syscall.SlicePtrFromStrings(own)
	if err := cmp.Or(argsErr, envErr, closeOnExecFrom(o.Report), dropPrivileges()); err != nil {
		return err
	}
	if version, err := landlockVersion(); err == nil {
		if err := restrictFiles(version, o.Readable, o.Writable); err != nil {
			return fmt.Errorf("restricting files: %w", err)
		}
	} else if !o.Optional {
		return err
	}
	key := execKey{rand.Uint32(), rand.Uint32()}
	if err := seccompAvailable(); err == nil {
		if err := installFilter(compileFilter(allowedCalls(uint32(os.Getpid()), key)), 0); err != nil {
			return fmt.Errorf("restricting system calls: %w", err)
		}
	} else if !o.Optional {
		return err
	}
	if err := o.Limits.impose(); err != nil {
		return fmt.Errorf("setting limits: %w", err)
	}
	_, _, errno := unix.RawSyscall6(unix.SYS_EXECVE, uintptr(unsafe.Pointer(args[0])),
		uintptr(unsafe.Pointer(&args[0])), uintptr(unsafe.Pointer(&env[0])), uintptr(key[0]), uintptr(key[1]), 0)
	return errno
}

// closeOnExecFrom keeps from the program what a shell left open, such as the <(...) with the tests.
func closeOnExecFrom(first int) error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd >= first {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// dropPrivileges leaves root no right to raise a limit, now or after exec.
func dropPrivileges() error {
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

func (l Limits) impose() error {
	for _, limit := range [...]struct {
		resource int
		most     uint64
	}{
		{unix.RLIMIT_CORE, 0},
		{unix.RLIMIT_CPU, uint64(l.CPU/time.Second) + 2}, // in case the supervisor is held up
		{unix.RLIMIT_FSIZE, uint64(l.Output)},
		{unix.RLIMIT_NOFILE, maxOpenFiles},
		{unix.RLIMIT_AS, uint64(l.Memory)},
	} {
		var now unix.Rlimit
		if err := unix.Getrlimit(limit.resource, &now); err != nil {
			return err
		}
		most := min(limit.most, now.Max)
		if err := unix.Setrlimit(limit.resource, &unix.Rlimit{Cur: most, Max: most}); err != nil {
			return err
		}
	}
	return nil
}

//go:build amd64 || arm64

package sandbox

// This file runs inside the launcher, which restricts itself and then executes the program.

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxOpenFiles = 64

	// cpuLimitSlack keeps the kernel's limit on CPU time above the supervisor's limit, because only the supervisor
	// records which limit was exceeded. The kernel's limit is a backstop for when the supervisor is delayed.
	cpuLimitSlack = 2 * time.Second
)

// init takes over a process that was started as the launcher. Go runs init on the main thread only, which matters
// because each restriction applies only to the thread that asks for it.
func init() {
	if len(os.Args) != 2 || os.Args[0] != launcherName {
		return
	}
	request := launchRequest{ErrorFD: syscall.Stderr}
	err := json.Unmarshal([]byte(os.Args[1]), &request)
	if err == nil {
		err = request.exec()
	}
	_, _ = unix.Write(request.ErrorFD, []byte(err.Error()))
	os.Exit(1)
}

// exec turns this process into the sandboxed program. It returns only if that fails.
func (r launchRequest) exec() error {
	// These are allocated first, while there is no limit on memory.
	args, err := syscall.SlicePtrFromStrings(r.Args)
	if err != nil {
		return err
	}
	env, err := syscall.SlicePtrFromStrings(programEnv())
	if err != nil {
		return err
	}

	key := execKey{rand.Uint32(), rand.Uint32()}
	if err := r.confine(key); err != nil {
		return err
	}
	// syscall.Exec has no way to pass the key.
	_, _, errno := unix.RawSyscall6(unix.SYS_EXECVE,
		uintptr(unsafe.Pointer(args[0])), uintptr(unsafe.Pointer(&args[0])), uintptr(unsafe.Pointer(&env[0])),
		uintptr(key[0]), uintptr(key[1]), 0)
	return errno
}

// programEnv returns the environment without the settings that were meant for the launcher.
func programEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(setting string) bool { return slices.Contains(launcherEnv, setting) })
}

// confine applies every restriction to the calling thread.
func (r launchRequest) confine(key execKey) error {
	if err := closeOnExecFrom(r.ErrorFD); err != nil {
		return err
	}
	if err := dropPrivileges(); err != nil {
		return err
	}
	if err := r.confineFiles(); err != nil {
		return err
	}
	if err := r.confineSyscalls(key); err != nil {
		return err
	}
	if err := setResourceLimits(r.Limits); err != nil {
		return fmt.Errorf("setting limits: %w", err)
	}
	return nil
}

func (r launchRequest) confineFiles() error {
	config, err := landlockConfig()
	if err != nil {
		return r.unlessOptional(err)
	}
	if err := restrictFiles(config, r.Readable, r.Writable); err != nil {
		return fmt.Errorf("restricting files: %w", err)
	}
	return nil
}

func (r launchRequest) confineSyscalls(key execKey) error {
	if err := checkSeccomp(); err != nil {
		return r.unlessOptional(err)
	}
	filter := compileFilter(syscallRules(uint32(os.Getpid()), key))
	if err := installFilter(filter, 0); err != nil {
		return fmt.Errorf("restricting system calls: %w", err)
	}
	return nil
}

// unlessOptional returns missingFeature, or nil if the program may run without that kernel feature.
func (r launchRequest) unlessOptional(missingFeature error) error {
	if r.Optional {
		return nil
	}
	return missingFeature
}

// closeOnExecFrom keeps the program from inheriting the descriptors from first on. The user's shell may have left
// descriptors open, such as the <(...) that holds the tests of the program.
func closeOnExecFrom(first int) error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if fd >= first {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// dropPrivileges takes away root's right to raise a limit, both now and after exec.
func dropPrivileges() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var noCapabilities [2]unix.CapUserData
	if err := unix.Capset(&header, &noCapabilities[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

func setResourceLimits(limits Limits) error {
	wanted := [...]struct {
		resource int
		limit    uint64
	}{
		{unix.RLIMIT_CORE, 0},
		{unix.RLIMIT_CPU, uint64((limits.CPU + cpuLimitSlack) / time.Second)},
		{unix.RLIMIT_FSIZE, uint64(limits.Output)},
		{unix.RLIMIT_NOFILE, maxOpenFiles},
		{unix.RLIMIT_AS, uint64(limits.Memory)},
	}
	for _, w := range wanted {
		var current unix.Rlimit
		if err := unix.Getrlimit(w.resource, &current); err != nil {
			return err
		}
		limit := min(w.limit, current.Max)
		if err := unix.Setrlimit(w.resource, &unix.Rlimit{Cur: limit, Max: limit}); err != nil {
			return err
		}
	}
	return nil
}

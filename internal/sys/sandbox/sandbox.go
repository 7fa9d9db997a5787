// Package sandbox runs a program that nobody vouches for. It gets a folder of its own, no network, no
// further processes and no reach into others, by Landlock, seccomp and resource limits. None of those
// needs a privilege or a user namespace.
//
// The restrictions must be made between fork and exec, where Go runs no code of ours. So the running
// binary starts itself again as a launcher, which this package's init turns into the program.
package sandbox

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// Limits bound one run. All must be above 0.
type Limits struct {
	CPU    time.Duration
	Wall   time.Duration
	Memory int64 // bytes of address space
	Output int64 // bytes, for each of stdout, stderr and all its files together
}

// A Limit names what a program was stopped for. Memory is not one: an allocation just fails.
type Limit string

// The limits that end a program.
const (
	Time    Limit = "time"
	Output  Limit = "output"
	Disk    Limit = "disk"
	Threads Limit = "thread"
)

// A Command says what to run, and what it may use.
type Command struct {
	Args     []string          // the first is an absolute path
	Env      []string          // all of its environment, but for HOME and TMPDIR, which are its folder
	Readable []string          // files and folders; those that do not exist are passed over
	Writable []string          // folders beside its own; their size counts only for the process that owns them
	Files    map[string]string // what its folder starts with
	Stdin    string
	Pipes    []*os.File // descriptors 3 and up
	Limits   Limits
	// Optional goes without whatever part of the sandbox the kernel lacks, instead of refusing.
	Optional bool
}

// A Result says how a program ended.
type Result struct {
	Stdout, Stderr []byte
	Status         syscall.WaitStatus
	Exceeded       Limit // empty if it was not stopped for one
}

// Succeeded reports whether the program kept to its limits and exited with status 0.
func (r Result) Succeeded() bool {
	return r.Exceeded == "" && r.Status.Exited() && r.Status.ExitStatus() == 0
}

// A Process is a running Command. It ends when this process does, however that comes about.
type Process struct {
	cmd            *exec.Cmd
	folder         string
	stdout, stderr capture
	done           chan struct{}

	stopping sync.Once
	exceeded Limit
	stopped  chan struct{}
}

// Run starts a command and waits for it.
func Run(c Command) (Result, error) {
	p, err := Start(c)
	if err != nil {
		return Result{}, err
	}
	return p.Wait(), nil
}

// Start returns once the program has been executed. An error is never the program's doing.
func Start(c Command) (*Process, error) {
	if err := Available(); err != nil && !c.Optional {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "rlpipe-sandbox-")
	if err != nil {
		return nil, err
	}
	p := &Process{done: make(chan struct{}), stopped: make(chan struct{})}
	p.stdout = capture{room: c.Limits.Output, full: func() { p.stop(Output) }}
	p.stderr = capture{room: c.Limits.Output, full: p.stdout.full}
	started := make(chan error)
	go func() {
		// The kernel ends the program with the thread that started it, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.start(c, folder)
		if err != nil {
			remove(folder)
			started <- err
			return
		}
		started <- nil
		p.supervise(c)
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Process) start(c Command, folder string) (err error) {
	if p.folder, err = filepath.Abs(folder); err != nil {
		return err
	}
	// The kernel names the program's files by their real paths.
	if p.folder, err = filepath.EvalSymlinks(p.folder); err != nil {
		return err
	}
	for name, content := range c.Files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	// A file and no pipe, since contest programs ask for the size of their input.
	stdin, err := os.CreateTemp(folder, "stdin")
	if err != nil {
		return err
	}
	defer stdin.Close()
	_, writeErr := stdin.WriteString(c.Stdin)
	_, seekErr := stdin.Seek(0, io.SeekStart)
	if err := cmp.Or(writeErr, seekErr, os.Remove(stdin.Name())); err != nil {
		return err
	}
	p.cmd = &exec.Cmd{
		Dir:   p.folder,
		Env:   append([]string{"HOME=" + p.folder, "TMPDIR=" + p.folder}, c.Env...),
		Stdin: stdin, Stdout: &p.stdout, Stderr: &p.stderr,
		// Without seccomp, a child of the program can hold its output open.
		WaitDelay: outputDelay(),
	}
	return launch(p.cmd, c)
}

// outputDelay is 0, which waits for all output, when the program can have no children.
func outputDelay() time.Duration {
	if Available() == nil {
		return 0
	}
	return 5 * time.Second
}

// Folder returns the program's own folder, which lasts until Wait returns.
func (p *Process) Folder() string { return p.folder }

// Kill ends the program, if it still runs.
func (p *Process) Kill() { p.stop("") }

func (p *Process) stop(exceeded Limit) {
	p.stopping.Do(func() {
		p.exceeded = exceeded
		close(p.stopped)
	})
}

// Wait returns when the program has ended and its folder is gone.
func (p *Process) Wait() Result {
	<-p.done
	remove(p.folder)
	result := Result{Stdout: p.stdout.kept.Bytes(), Stderr: p.stderr.kept.Bytes(), Exceeded: p.exceeded}
	result.Status = syscall.WaitStatus(syscall.SIGKILL)
	if state := p.cmd.ProcessState; state != nil {
		result.Status = state.Sys().(syscall.WaitStatus)
	}
	return result
}

// A capture keeps output for as long as there is room.
type capture struct {
	kept bytes.Buffer
	room int64
	full func()
}

func (c *capture) Write(data []byte) (int, error) {
	fits := min(int64(len(data)), c.room)
	c.kept.Write(data[:fits])
	if c.room -= fits; fits < int64(len(data)) {
		c.full()
	}
	return len(data), nil
}

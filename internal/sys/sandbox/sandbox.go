// Package sandbox runs untrusted programs, such as the code that a model has written.
//
// A program gets a temporary folder of its own. It cannot use the network, start a process, or signal another process.
// The package enforces that with Landlock, seccomp and resource limits, none of which needs root or a user namespace.
//
// The restrictions must be applied between fork and exec, where Go runs no code of ours. So the running binary
// starts a copy of itself as a launcher, in which this package's init applies the restrictions and executes the
// program.
package sandbox

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// Limits bound one run of a program. All must be above 0.
type Limits struct {
	CPU    time.Duration
	Wall   time.Duration
	Memory int64 // bytes of address space
	Output int64 // bytes allowed on stdout, again on stderr, and again in all the program's files together
}

// A Limit names the limit for which a program was stopped.
// There is no Limit for memory, because an allocation beyond the memory limit simply fails.
type Limit string

// The limits for which a program is stopped.
const (
	Time    Limit = "time"
	Output  Limit = "output"
	Disk    Limit = "disk"
	Threads Limit = "thread"

	noLimit Limit = ""
)

// A Command says what to run, and what it may use.
type Command struct {
	// Args is the program, as an absolute path, and its arguments.
	Args []string
	// Env is the program's whole environment, apart from HOME and TMPDIR, which name its folder.
	Env []string
	// Readable lists the files and folders that the program may read. Paths that do not exist are skipped.
	Readable []string
	// Writable lists the folders, besides its own, that the program may write. They do not count towards its disk use.
	Writable []string
	// Files are written to the program's folder before it starts. The map is from name to content.
	Files map[string]string
	Stdin string
	// Pipes become the program's descriptors 3 and up.
	Pipes  []*os.File
	Limits Limits
	// Optional runs the program even if the kernel lacks Landlock or seccomp, without that protection.
	Optional bool
}

// A Result says how a program ended.
type Result struct {
	Stdout, Stderr []byte
	Status         syscall.WaitStatus
	Exceeded       Limit // empty if the program kept to its limits
}

// Succeeded reports whether the program kept to its limits and exited with status 0.
func (r Result) Succeeded() bool {
	return r.Exceeded == noLimit && r.Status.Exited() && r.Status.ExitStatus() == 0
}

// A Process is a running [Command]. The kernel kills it when this process ends, however that happens.
type Process struct {
	cmd            *exec.Cmd
	folder         string
	stdout, stderr limitedBuffer
	done           chan struct{} // closed when the program has ended

	stopOnce      sync.Once
	stopRequested chan struct{} // closed to have the supervisor kill the program
	exceeded      Limit         // the limit that was passed to the first call of stop
}

// Run starts a command and waits for it.
func Run(c Command) (Result, error) {
	p, err := Start(c)
	if err != nil {
		return Result{}, err
	}
	return p.Wait(), nil
}

// Start starts a command. An error means that the sandbox failed, and is never the program's fault.
func Start(c Command) (*Process, error) {
	if err := Available(); err != nil && !c.Optional {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "rlpipe-sandbox-")
	if err != nil {
		return nil, err
	}
	p := &Process{done: make(chan struct{}), stopRequested: make(chan struct{})}
	onOverflow := func() { p.stop(Output) }
	p.stdout = limitedBuffer{remaining: c.Limits.Output, onOverflow: onOverflow}
	p.stderr = limitedBuffer{remaining: c.Limits.Output, onOverflow: onOverflow}

	started := make(chan error)
	go func() {
		// The kernel kills the program when the thread that started it ends, so this goroutine keeps its thread
		// until then.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.start(c, folder)
		started <- err
		if err == nil {
			p.supervise(c)
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		removeFolder(folder)
		return nil, err
	}
	return p, nil
}

func (p *Process) start(c Command, folder string) error {
	folder, err := realPath(folder)
	if err != nil {
		return err
	}
	p.folder = folder
	for name, content := range c.Files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			return err
		}
	}

	// Stdin is a file and not a pipe, because contest programs ask for the size of their input.
	stdin, err := os.CreateTemp(folder, "stdin")
	if err != nil {
		return err
	}
	defer stdin.Close()
	if _, err := stdin.WriteString(c.Stdin); err != nil {
		return err
	}
	if _, err := stdin.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := os.Remove(stdin.Name()); err != nil {
		return err
	}

	p.cmd = &exec.Cmd{
		Dir:    folder,
		Env:    append([]string{"HOME=" + folder, "TMPDIR=" + folder}, c.Env...),
		Stdin:  stdin,
		Stdout: &p.stdout,
		Stderr: &p.stderr,
	}
	if mayHaveChildren() {
		// A child could hold the program's output open for ever.
		p.cmd.WaitDelay = 5 * time.Second
	}
	return launch(p.cmd, c)
}

// mayHaveChildren reports whether programs run with only a part of the sandbox, and so might start processes.
func mayHaveChildren() bool { return Available() != nil }

// realPath returns the absolute path without symbolic links, which is how /proc names the program's files.
func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// Folder returns the program's own folder, which lasts until Wait returns.
func (p *Process) Folder() string { return p.folder }

// Kill ends the program, if it still runs.
func (p *Process) Kill() { p.stop(noLimit) }

// stop records the limit that was exceeded, and asks the supervisor to kill the program if it still runs. Only the
// first call has an effect.
func (p *Process) stop(exceeded Limit) {
	p.stopOnce.Do(func() {
		p.exceeded = exceeded
		close(p.stopRequested)
	})
}

// Wait waits for the program to end, and removes its folder.
func (p *Process) Wait() Result {
	<-p.done
	removeFolder(p.folder)
	status := syscall.WaitStatus(syscall.SIGKILL)
	if p.cmd.ProcessState != nil {
		status = p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	}
	return Result{Stdout: p.stdout.kept.Bytes(), Stderr: p.stderr.kept.Bytes(), Status: status, Exceeded: p.exceeded}
}

// A limitedBuffer keeps the first bytes that are written to it, and calls onOverflow when it has to drop bytes.
type limitedBuffer struct {
	kept       bytes.Buffer
	remaining  int64
	onOverflow func()
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	fits := min(int64(len(data)), b.remaining)
	b.kept.Write(data[:fits])
	b.remaining -= fits
	if fits < int64(len(data)) {
		b.onOverflow()
	}
	return len(data), nil
}

package sandbox

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// The kernel has no limit on these that binds one process, and root too, so they are watched.
const (
	maxThreads    = 64
	maxFiles      = 1024
	watchInterval = 50 * time.Millisecond
)

// supervise returns when the program has ended, by itself or for passing a limit.
func (p *Process) supervise(c Command) {
	ended := make(chan struct{})
	go func() {
		_ = p.cmd.Wait() // ProcessState says the same
		close(ended)
	}()
	room := c.Limits.Output + int64(len(c.Stdin))
	for _, content := range c.Files {
		room += int64(len(content))
	}
	deadline, watch := time.After(c.Limits.Wall), time.Tick(watchInterval)
	for {
		select {
		case <-deadline:
			p.stop(Time)
		case <-watch:
			switch cpu, threads := usage(p.cmd.Process.Pid); {
			case cpu > c.Limits.CPU:
				p.stop(Time)
			case threads > maxThreads:
				p.stop(Threads)
			case diskUse(p.folder, p.cmd.Process.Pid, c.Limits.Output) > room:
				p.stop(Disk)
			}
		case <-p.stopped:
			_ = p.cmd.Process.Kill() // it may have ended
			p.killChildren()
			<-ended
			return
		case <-ended:
			p.killChildren()
			if state := p.cmd.ProcessState; state != nil && state.UserTime()+state.SystemTime() > c.Limits.CPU {
				p.stop(Time)
			}
			if diskUse(p.folder, 0, c.Limits.Output) > room {
				p.stop(Disk)
			}
			p.stop("")
			return
		}
	}
}

// killChildren is for a kernel without seccomp, where the program may have started some.
func (p *Process) killChildren() {
	if Available() != nil {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // there are usually none
	}
}

// usage returns zeros for a process that is gone.
func usage(pid int) (cpu time.Duration, threads int) {
	const (
		userTicks, systemTicks, threadCount = 11, 12, 17 // places after the name, as in proc_pid_stat(5)
		tick                                = 10 * time.Millisecond
	)
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= threadCount {
		return 0, 0
	}
	number := func(at int) int {
		n, _ := strconv.Atoi(string(fields[at]))
		return n
	}
	return time.Duration(number(userTicks)+number(systemTicks)) * tick, number(threadCount)
}

// remove also copes with folders that the program made without permissions.
func remove(folder string) {
	if os.RemoveAll(folder) == nil {
		return
	}
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(folder) // what is left changes no result
}

package sandbox

// This file is the supervisor, which polls a running program and kills it when it exceeds a limit. It is needed
// because the kernel has no per-process limit on threads or total disk use that also applies to root.

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"time"
)

const (
	maxThreads   = 64
	pollInterval = 50 * time.Millisecond
)

// supervise returns when the program has ended, either by itself or because it exceeded a limit.
func (p *Process) supervise(c Command) {
	exited := make(chan struct{})
	go func() {
		_ = p.cmd.Wait() // Process.Wait reads the status from ProcessState
		close(exited)
	}()
	deadline := time.After(c.Limits.Wall)
	poll := time.Tick(pollInterval)
	for {
		select {
		case <-deadline:
			p.stop(Time)
		case <-poll:
			exceeded := p.exceededWhileRunning(c)
			if exceeded != noLimit {
				p.stop(exceeded)
			}
		case <-p.stopRequested:
			_ = p.cmd.Process.Kill() // it may have ended already
			p.killChildren()
			<-exited
			return
		case <-exited:
			p.killChildren()
			// The program has already ended, so this call only records the limit that it exceeded, if any.
			p.stop(p.exceededAtExit(c))
			return
		}
	}
}

func (p *Process) exceededWhileRunning(c Command) Limit {
	pid := p.cmd.Process.Pid
	cpu, threads := processUsage(pid)
	switch {
	case cpu > c.Limits.CPU:
		return Time
	case threads > maxThreads:
		return Threads
	case diskUse(p.folder, pid, c.Limits.Output) > c.diskAllowance():
		return Disk
	}
	return noLimit
}

// exceededAtExit catches a program that went over a limit and ended between two polls.
func (p *Process) exceededAtExit(c Command) Limit {
	state := p.cmd.ProcessState
	switch {
	case state != nil && state.UserTime()+state.SystemTime() > c.Limits.CPU:
		return Time
	case diskUse(p.folder, noProcess, c.Limits.Output) > c.diskAllowance():
		return Disk
	}
	return noLimit
}

// diskAllowance is the bytes that the program may have on disk, including its stdin and its initial files.
func (c Command) diskAllowance() int64 {
	allowance := c.Limits.Output + int64(len(c.Stdin))
	for _, content := range c.Files {
		allowance += int64(len(content))
	}
	return allowance
}

func (p *Process) killChildren() {
	if mayHaveChildren() {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // this fails if the program has no children, as is usual
	}
}

// processUsage returns a process's CPU time and its number of threads, or zeros if it has ended.
func processUsage(pid int) (cpu time.Duration, threads int) {
	// These are indices among the fields of proc_pid_stat(5) that follow the command's name, which ends with ')'.
	const (
		userTicksField   = 11
		systemTicksField = 12
		threadsField     = 17
	)
	const tick = 10 * time.Millisecond

	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= threadsField {
		return 0, 0
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(string(fields[field]))
		return n
	}
	return time.Duration(number(userTicksField)+number(systemTicksField)) * tick, number(threadsField)
}

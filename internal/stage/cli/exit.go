package cli

// This file ends a stage: after Run has returned, on a signal, or because nobody reads its output any more.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The exit statuses.
const (
	statusOK          = 0
	statusFailed      = 1
	statusUsage       = 2
	statusInterrupted = 75  // EX_TEMPFAIL: the same command will go on
	statusSignalBase  = 128 // a shell adds the signal's number to this
	statusBrokenPipe  = statusSignalBase + int(syscall.SIGPIPE)
)

// ErrInterrupted says that a signal stopped the stage, and that the work so far is saved.
// When Run returns it, wrapped or not, the exit status is 75.
var ErrInterrupted = errors.New("interrupted")

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef returns an error about the command line, which gives exit status 2.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

var (
	// stdoutDone says that the stage has nothing more to write, so the reader of stdout is free to leave.
	stdoutDone atomic.Bool
	// ending is held by the goroutine that is ending the stage, so that no second goroutine does the same.
	ending sync.Mutex
)

// finish reports err, cleans up and returns the exit status.
func (s *Stage) finish(err error) int {
	stdoutDone.Store(true)
	ending.Lock()
	defer ending.Unlock()
	if errors.Is(err, context.Canceled) && s.ctx.Err() != nil {
		err = context.Cause(s.ctx)
	}
	// The message goes out first, before the next stage can complain of a cut stream.
	status := exitStatus(err)
	switch status {
	case statusOK, statusBrokenPipe:
	case statusUsage:
		s.log.print(err.Error() + " (see --help)")
	default:
		s.log.print(err.Error())
	}
	s.log.stopProgress()
	if err != nil {
		s.cutOutput()
	}
	s.cleanUp()
	return status
}

func exitStatus(err error) int {
	switch {
	case err == nil:
		return statusOK
	case isStdoutError(err) && errors.Is(err, syscall.EPIPE):
		return statusBrokenPipe
	case errors.As(err, new(usageError)):
		return statusUsage
	case errors.Is(err, ErrInterrupted):
		return statusInterrupted
	}
	return statusFailed
}

// isStdoutError reports whether err comes from writing to stdout: either rows, or plain text such as that of --list.
func isStdoutError(err error) bool {
	fileError, isFileError := errors.AsType[*fs.PathError](err)
	return errors.As(err, new(stdoutError)) || isFileError && fileError.Path == os.Stdout.Name()
}

// fullPipeGrace is how long a failed stage waits for room in a full pipe, to mark its output as cut.
const fullPipeGrace = 500 * time.Millisecond

// cutOutput makes sure that no reader takes the output for complete.
func (s *Stage) cutOutput() {
	done := make(chan struct{})
	go func() {
		s.output.abort()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(fullPipeGrace):
	}
}

// cleanUp cancels the context, and calls what OnExit registered, the newest first.
func (s *Stage) cleanUp() {
	s.cancel(nil)
	s.mu.Lock()
	cleanups := s.cleanups
	s.cleanups = nil
	s.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

// watchSignals handles signals until the returned function is called.
func (s *Stage) watchSignals() (stop func()) {
	signals := make(chan os.Signal, 2) // room for a second Ctrl-C
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1} {
		if !signal.Ignored(sig) { // as SIGHUP is under nohup
			signal.Notify(signals, sig)
		}
	}
	// This turns a write to a closed stdout into an error, so that the cleanups still run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for sig := range signals {
			if s.leavesToRun(sig) {
				s.cancel(ErrInterrupted)
				continue
			}
			ending.Lock()
			s.log.stopProgress()
			s.cutOutput()
			s.cleanUp()
			dieOf(sig.(syscall.Signal))
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}

// leavesToRun reports whether the command's Run gets to handle a signal.
func (s *Stage) leavesToRun(sig os.Signal) bool {
	switch {
	case !s.command.Graceful, sig == syscall.SIGHUP:
		return false
	case sig == syscall.SIGINT:
		return s.ctx.Err() == nil // a second Ctrl-C means "now"
	}
	// Slurm signals every process, and a script passes the same signal on, so a repeat is no sign of impatience.
	return true
}

// dieOf ends the process by the signal itself. Only then does a shell script stop at Ctrl-C
// instead of going on to its next command.
func dieOf(sig syscall.Signal) {
	signal.Reset(sig)
	if sig != syscall.SIGUSR1 { // which Go would ignore
		if err := syscall.Kill(os.Getpid(), sig); err == nil {
			time.Sleep(time.Second) // the signal arrives long before this is over
		}
	}
	os.Exit(statusSignalBase + int(sig))
}

// lostReaderGrace lets a stage whose reader has gone finish, or report its own failure, if it was about to.
const lostReaderGrace = 100 * time.Millisecond

// watchStdout ends the stage when the reader of stdout is gone. A stage that is waiting or computing
// would otherwise notice only at its next write, which may be a long time off.
func (s *Stage) watchStdout() {
	if !isPipe(os.Stdout) {
		return
	}
	go func() {
		if !waitForHangUp(syscall.Stdout) {
			return
		}
		time.Sleep(lostReaderGrace)
		ending.Lock()
		if stdoutDone.Load() {
			ending.Unlock()
			return
		}
		s.log.stopProgress()
		s.cleanUp()
		os.Exit(statusBrokenPipe)
	}()
}

// waitForHangUp returns true once the other end of a pipe is closed, and false if it cannot tell.
func waitForHangUp(fd int) bool {
	const noTimeout = -1
	// It asks for no events, since poll reports errors and hang-ups in any case.
	watched := []unix.PollFd{{Fd: int32(fd)}}
	for {
		_, err := unix.Poll(watched, noTimeout)
		if !errors.Is(err, syscall.EINTR) {
			return err == nil && watched[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
		}
	}
}

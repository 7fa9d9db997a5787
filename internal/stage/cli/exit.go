package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var (
	// stdoutDone says that the reader of stdout is free to leave.
	stdoutDone atomic.Bool
	// ending is held by whoever is ending the stage, so that only one does.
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
	status := statusFailed
	switch {
	case err == nil:
		status = 0
	case errors.As(err, new(stdoutError)) && errors.Is(err, syscall.EPIPE):
		status = statusBrokenPipe
	case errors.As(err, new(usageError)):
		status, err = statusUsage, fmt.Errorf("%w (see --help)", err)
	case errors.Is(err, ErrInterrupted):
		status = statusInterrupted
	}
	if err != nil && status != statusBrokenPipe {
		s.log.print(err.Error()) // before the next stage can complain of a cut stream
	}
	s.cleanUp(err != nil)
	return status
}

// abortGrace is how long a stage that is ending waits for room in a full pipe.
const abortGrace = 500 * time.Millisecond

func (s *Stage) cleanUp(failed bool) {
	s.log.stop()
	if failed {
		aborted := make(chan struct{})
		go func() {
			s.output.abort()
			close(aborted)
		}()
		select {
		case <-aborted:
		case <-time.After(abortGrace):
		}
	}
	s.cancel(nil)
	s.mu.Lock()
	cleanups := s.cleanups
	s.cleanups = nil
	s.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		f()
	}
}

// watchSignals handles signals until the returned function is called.
func (s *Stage) watchSignals() (stop func()) {
	signals := make(chan os.Signal, 2)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1} {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	// With this a write to a closed stdout is an error, and cleanups still run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for sig := range signals {
			if s.command.Graceful && sig != syscall.SIGHUP && (sig != syscall.SIGINT || s.ctx.Err() == nil) {
				// Slurm signals every process, and a script passes the same signal on, so it may come twice.
				s.cancel(ErrInterrupted)
				continue
			}
			ending.Lock()
			s.cleanUp(true)
			dieOf(sig.(syscall.Signal))
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}

// dieOf ends the process by the signal itself: only then does a shell script
// stop at Ctrl-C instead of going on to its next command.
func dieOf(sig syscall.Signal) {
	signal.Reset(sig)
	if sig != syscall.SIGUSR1 && syscall.Kill(os.Getpid(), sig) == nil { // Go ignores SIGUSR1
		time.Sleep(time.Second)
	}
	os.Exit(128 + int(sig))
}

// watchStdout ends the stage when the reader of stdout is gone, even if the
// stage is waiting or computing and so would not notice for a long time.
func (s *Stage) watchStdout() {
	if !isPipe(os.Stdout) {
		return
	}
	go func() {
		// Errors and hang-ups are reported without being asked for.
		watched := []unix.PollFd{{Fd: int32(syscall.Stdout)}}
		_, err := unix.Poll(watched, -1)
		for errors.Is(err, syscall.EINTR) {
			_, err = unix.Poll(watched, -1)
		}
		if err != nil || watched[0].Revents&(unix.POLLERR|unix.POLLHUP) == 0 {
			return
		}
		// A stage that is about to finish, or to report its own failure, may do so.
		time.Sleep(readerGrace)
		ending.Lock()
		if stdoutDone.Load() {
			ending.Unlock()
			return
		}
		s.cleanUp(false)
		os.Exit(statusBrokenPipe)
	}()
}

const readerGrace = 100 * time.Millisecond

// panicSite names the line that panicked, in place of a stack trace. It is
// called from a deferred function.
func panicSite() string {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
}

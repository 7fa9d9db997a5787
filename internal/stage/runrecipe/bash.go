package runrecipe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/rlpipe/rlpipe/internal/sys/child"
)

// stopSignals ask a recipe to save and end.
var stopSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1}

// runBash runs a script with rlpipe's folder first on PATH, and returns its exit status as an error.
// rlpipe stays alive as the parent of bash, because bash passes no signal on to a pipeline.
func (r runner) runBash(ctx context.Context, script string) error {
	bash := exec.Command("bash", "--norc", "-c", script, "rlpipe")
	bash.Env = append(os.Environ(), "PATH="+r.bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	bash.Stdin = os.Stdin
	bash.Stdout = os.Stdout
	bash.Stderr = os.Stderr

	const burst = 8 // Signals beyond this many are dropped while the relay is busy.
	signals := make(chan os.Signal, burst)
	signal.Notify(signals, stopSignals...)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	defer signal.Stop(signals)
	if ctx.Err() != nil {
		return ctx.Err() // A signal came before there was a pipeline to pass it to.
	}

	group, err := child.Start(bash)
	if err != nil {
		return fmt.Errorf("recipes need bash: %w", err)
	}
	defer group.Close()
	done := make(chan error, 1)
	go func() { done <- bash.Wait() }()
	return relaySignals(signals, group, done)
}

// relaySignals passes signals on to the processes of a script until it is done.
func relaySignals(signals <-chan os.Signal, group *child.Group, done <-chan error) error {
	var stopSignal syscall.Signal
	var repeat <-chan time.Time
	for {
		select {
		case received := <-signals:
			sig := received.(syscall.Signal)
			group.Signal(sig)
			switch sig {
			case syscall.SIGTSTP:
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // Ctrl-Z stops the pipeline, and then rlpipe.
			case syscall.SIGINT:
				stopSignal = sig
				repeat = nil // A second SIGINT would end update before it has saved.
			case syscall.SIGTERM, syscall.SIGUSR1:
				stopSignal = sig
				repeat = time.Tick(time.Second)
			}
		case <-repeat:
			group.Signal(stopSignal) // A stage that bash was just starting may have missed the signal.
		case err := <-done:
			if err != nil && stopSignal != 0 {
				// The script's trap exits with this status too, but the signal may have come before the trap was set.
				return urfave.Exit("", statusInterrupted)
			}
			return passStatus(err)
		}
	}
}

// passStatus turns a program's failure into its exit status, with no message: the program has said why it failed.
func passStatus(err error) error {
	if err == nil {
		return nil
	}
	exit, ran := errors.AsType[*exec.ExitError](err)
	if ran && exit.Exited() {
		return urfave.Exit("", exit.ExitCode())
	}
	return fmt.Errorf("a program of the recipe did not finish: %w", err)
}

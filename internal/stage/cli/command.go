package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// A Command describes a program.
type Command struct {
	Name        string // the program's name, which starts every message
	Summary     string // one line
	Description string // further paragraphs for --help; optional
	Example     string // one or more command lines
	Flags       []*Flag

	// Args shows the arguments in --help. By default it is "[FILE...]". With NoInput the default is
	// nothing, and any argument is then a usage error.
	Args string
	// Operands is the number of leading arguments that are not input files, such as the rule and the pipeline of
	// rounds.
	Operands int
	// NoInput says that the command reads no rows, so it has no --column. A command that opens its files itself, with
	// [Stage.Open], does read rows, and leaves NoInput false.
	NoInput bool
	// NoOutput says that the command writes no rows, and leaves out --format and -o.
	NoOutput bool
	// Table says that the output is a report, which is written at the end.
	// The default format is then a table, even when stdout is not a terminal.
	Table bool
	// TakesDumps makes the stage accept the rollouts that other trainers save, by renaming their columns.
	TakesDumps bool
	// UsesAnswers makes the stage refuse gold answers that a spreadsheet program may have rewritten.
	UsesAnswers bool
	// TimedAs returns the name under which the run logs this stage's time. If it is nil, no time is logged.
	TimedAs func() string
	// TakesShards makes [Stage.NextStep] accept one shard's part of a step in place of a whole step.
	TakesShards bool
	// Graceful lets Run handle SIGINT, SIGTERM and SIGUSR1. The signal then only cancels [Stage.Context] with the cause
	// [ErrInterrupted], and Next and NextStep return that error. Without Graceful a signal ends the process at once. A
	// second SIGINT ends it at once in either case.
	Graceful bool

	// Run does the work. If it returns nil, the output is marked complete.
	Run func(*Stage) error
}

// argsSynopsis returns how --help shows the arguments. It is empty for a command that takes none.
func (c Command) argsSynopsis() string {
	if c.Args == "" && !c.NoInput {
		return "[FILE...]"
	}
	return c.Args
}

// Main runs the command with the process's arguments, and exits.
func Main(c Command) { os.Exit(Run(c, os.Args[1:])) }

// Run runs the command with args, which lack the program's name, and returns the exit status.
// It takes over the process's signals and standard streams.
func Run(c Command, args []string) int {
	s := newStage(c)
	err := s.parseArgs(args)
	if errors.Is(err, errHelpWanted) {
		s.printHelp()
		return 0
	}
	if err != nil {
		return s.finish(err)
	}
	stopWatching := s.watchSignals()
	defer stopWatching()
	return s.finish(withoutPanic(s.run))
}

func (s *Stage) run() error {
	if err := s.openOutput(); err != nil {
		return err
	}
	if err := s.command.Run(s); err != nil {
		return err
	}
	if err := s.checkFinishedRun(); err != nil {
		return err
	}
	return s.commitOutput()
}

// withoutPanic calls work and turns a panic into an error, so that the stage still cleans up and marks its output as
// incomplete.
func withoutPanic(work func() error) (err error) {
	defer func() {
		cause := recover()
		if cause != nil {
			err = fmt.Errorf("internal error in %s: %v", panicSite(), cause)
		}
	}()
	return work()
}

// panicSite returns the file and line that panicked, which the user sees in place of a stack trace.
// It must be called directly by the deferred function that recovers.
func panicSite() string {
	const ownFrames = 3 // runtime.Callers, panicSite and the deferred function
	const maxFrames = 32
	callers := make([]uintptr, maxFrames)
	count := runtime.Callers(ownFrames, callers)
	frames := runtime.CallersFrames(callers[:count])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
}

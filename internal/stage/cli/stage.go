package cli

import (
	"context"
	stdlog "log"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/run"
)

// A Stage is a running command. One goroutine may read rows while another writes them, and any may print messages.
type Stage struct {
	command Command
	flags   []*Flag  // the command's flags, followed by the flags that every stage has
	args    []string // the arguments that are not flags
	ctx     context.Context
	cancel  context.CancelCauseFunc
	input   input
	output  output
	log     log

	mu              sync.Mutex     // guards the fields below
	upstreamRecords []format.Stage // the records of the stages that the input came through
	childRecords    []format.Stage // the records of the stages in a child pipeline
	recorded        map[string]any // the settings given to Record and Resolve
	fixed           map[string]any // the settings given to Fix and Resolve; every value is a string
	cleanups        []func()
	timeLog         *run.TimeLog  // nil until the first call of Spent
	idle            time.Duration // the time given to Waited since the last call of Spent
}

func newStage(c Command) *Stage {
	s := &Stage{
		command:  c,
		flags:    slices.Clone(c.Flags),
		recorded: map[string]any{},
		fixed:    map[string]any{},
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.log.init(c.Name)
	stdlog.SetFlags(0)
	stdlog.SetOutput(warnings{s})
	if !c.NoInput {
		s.flags = append(s.flags, columnFlag(&s.input.mappings))
	}
	if !c.NoOutput {
		s.flags = append(s.flags, s.output.flags()...)
	}
	s.flags = append(s.flags, Bool(&s.log.quiet, "quiet", "print only warnings and errors").Unrecorded())
	return s
}

// Context is cancelled when the stage is about to end for any reason, and on a signal if the command is Graceful.
func (s *Stage) Context() context.Context { return s.ctx }

// Cancel cancels [Stage.Context] with err as the cause, and so ends a wait for input. Any goroutine may call it.
func (s *Stage) Cancel(err error) { s.cancel(err) }

// Operands returns the arguments that come before the files, at most [Command.Operands] of them.
func (s *Stage) Operands() []string { return s.args[:min(len(s.args), s.command.Operands)] }

// Args returns the arguments that are neither flags nor operands. They are usually the input files.
func (s *Stage) Args() []string { return s.args[len(s.Operands()):] }

// Given reports whether the named flag was on the command line. An environment variable does not count.
func (s *Stage) Given(name string) bool { return s.flag(name).given }

// flag returns the flag with that name or short name, or nil.
func (s *Stage) flag(name string) *Flag {
	for _, f := range s.flags {
		if f.name == name || (f.short != "" && f.short == name) {
			return f
		}
	}
	return nil
}

// runDir returns the value of --run, or of RLPIPE_RUN if the stage has no such flag.
func (s *Stage) runDir() run.Dir {
	f := s.flag("run")
	if f == nil {
		return run.Dir(os.Getenv("RLPIPE_RUN"))
	}
	dir, _ := f.get().(string)
	return run.Dir(dir)
}

// OnExit registers cleanup to run when the stage ends. Normally that is after Run returns. On a signal, or when the
// reader of stdout has exited, cleanup runs at once and deferred calls do not run. So cleanup must be quick, and safe
// to call while Run is still going.
func (s *Stage) OnExit(cleanup func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

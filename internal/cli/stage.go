package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/rlpipe/rlpipe/format"
)

// A Stage is a running command. One goroutine may read while another writes,
// and any may print messages.
type Stage struct {
	command Command
	flags   []*Flag
	args    []string
	ctx     context.Context
	cancel  context.CancelCauseFunc
	input   input
	output  output
	log     log

	mu       sync.Mutex // guards the fields below
	upstream []format.Stage
	recorded map[string]any
	cleanups []func()
}

func newStage(c Command) *Stage {
	s := &Stage{command: c, flags: slices.Clone(c.Flags), recorded: map[string]any{}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.log.init(c.Name)
	if !c.NoInput {
		s.flags = append(s.flags, s.input.columnFlag())
	}
	if !c.NoOutput {
		s.flags = append(s.flags, s.output.flags()...)
	}
	s.flags = append(s.flags, Bool(&s.log.quiet, "quiet", "print only warnings and errors").Unrecorded())
	return s
}

// Context is cancelled when the stage is about to end for any reason, and on a
// signal if the command is Graceful.
func (s *Stage) Context() context.Context { return s.ctx }

// Operands returns the arguments that come before the files, up to the command's number of them.
func (s *Stage) Operands() []string { return s.args[:min(len(s.args), s.command.Operands)] }

// Args returns the other arguments that are not flags.
func (s *Stage) Args() []string { return s.args[len(s.Operands()):] }

// Given reports whether the named flag was on the command line.
func (s *Stage) Given(name string) bool { return s.flag(name).given }

func (s *Stage) flag(name string) *Flag {
	for _, f := range s.flags {
		if f.name == name || f.short == name && name != "" {
			return f
		}
	}
	return nil
}

// Record adds a setting that is not a flag, such as a fingerprint of the data,
// or replaces a flag's. It reaches the output only before the first Write.
func (s *Stage) Record(name string, value any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recorded[name] = value
}

// Stages returns the stages that the first input rows had been through, and
// then this one, with what its flags' variables now hold and what was recorded.
// It is what goes into the output's metadata.
func (s *Stage) Stages() []format.Stage {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings := map[string]any{}
	for _, f := range s.flags {
		if list, repeated := f.get().([]string); !f.unrecorded && (!repeated || len(list) > 0) {
			settings[f.name] = f.get()
		}
	}
	for name, value := range s.recorded {
		settings[name] = value
	}
	return append(slices.Clone(s.upstream), format.Stage{Name: s.command.Name, Settings: settings})
}

// OnExit registers f to run when the stage ends: after Run returns, or at once
// on a signal or when the reader of stdout is gone, where deferred calls do not
// run. F must be quick, and safe to call while Run is still going.
func (s *Stage) OnExit(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

// Map writes f's result for each batch of the input, as the rows arrive.
func (s *Stage) Map(f func(*format.Batch) (*format.Batch, error)) error {
	return s.transform(s.Next, f)
}

// MapSteps writes f's result for each whole step of the input.
func (s *Stage) MapSteps(f func(*format.Batch) (*format.Batch, error)) error {
	return s.transform(s.NextStep, f)
}

// MapStepsIfAny is MapSteps for rows that belong to steps, and else Map. So a step's result does
// not depend on how its rows arrived, and other rows need not all be held at once.
func (s *Stage) MapStepsIfAny(f func(*format.Batch) (*format.Batch, error)) error {
	first, err := s.Next()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	var input format.Source = &replay{first, s}
	if first.Has(format.Step.Name()) || first.Has(format.StepRows.Name()) {
		input = format.NewStepReader(input)
	}
	return s.transform(input.Next, f)
}

// replay gives back rows that were looked at, and then the rest.
type replay struct {
	first *format.Batch
	rest  format.Source
}

func (r *replay) Next() (*format.Batch, error) {
	if first := r.first; first != nil {
		r.first = nil
		return first, nil
	}
	return r.rest.Next()
}

// transform writes nothing where f returns nil.
func (s *Stage) transform(next func() (*format.Batch, error), f func(*format.Batch) (*format.Batch, error)) error {
	for {
		b, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			b, err = f(b)
		}
		if err == nil && b != nil {
			err = s.Write(b)
		}
		if err != nil {
			return err
		}
	}
}

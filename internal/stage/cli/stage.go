package cli

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/run"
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

	mu                sync.Mutex // guards the fields below
	upstream, adopted []format.Stage
	fixed             map[string]any
	recorded          map[string]any
	cleanups          []func()
	times             *run.TimeLog
	waited            time.Duration
}

func newStage(c Command) *Stage {
	s := &Stage{command: c, flags: slices.Clone(c.Flags), recorded: map[string]any{}, fixed: map[string]any{}}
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

// Resolve records what a flag came to mean: a default that depends on other things, or a method with every
// setting spelled out. If the flag is [Flag.Fixed], that value is the one that a resume compares.
func (s *Stage) Resolve(name string, value any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recorded[name] = value
	if s.flag(name).fixed {
		s.fixed[dashed(name)] = fmt.Sprint(value)
	}
}

// FixedKey is the setting that holds, as text by name, all that alters a run's mathematics.
const FixedKey = "fixed"

// Fix is Record for such a thing. For a Fixed flag, name is "--flag".
func (s *Stage) Fix(name, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fixed[name] = value
}

// Adopt notes the stages of rows that come from a child pipeline. Only the first call counts.
func (s *Stage) Adopt(rows *format.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.adopted == nil && !reflect.DeepEqual(rows.Stages(), s.upstream) {
		s.adopted = rows.Stages()
	}
}

// Stages returns the stages that the first input rows had been through, and
// then this one, with what its flags' variables now hold and what was recorded.
// It is what goes into the output's metadata, so secrets and absolute paths are hidden in it.
func (s *Stage) Stages() []format.Stage {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings, fixed := map[string]any{}, map[string]any{}
	for _, f := range s.flags {
		if f.fixed {
			fixed[dashed(f.name)] = spell(f.get())
		}
		if list, repeated := f.get().([]string); !f.unrecorded && (!repeated || len(list) > 0) {
			settings[f.name] = f.get()
		}
	}
	for name, value := range s.recorded {
		settings[name] = value
	}
	if maps.Copy(fixed, s.fixed); len(fixed) > 0 {
		settings[FixedKey] = fixed
	}
	stages := append(slices.Concat(s.upstream, s.adopted), format.Stage{Name: s.command.Name, Settings: settings})
	for i := range stages {
		stages[i].Settings = redacted(stages[i].Settings) // a stored stream may have them in full
	}
	return stages
}

// redacted returns settings without secrets and absolute paths.
func redacted(settings map[string]any) map[string]any {
	clean := redact.Settings(settings)
	fixed, hasFixed := settings[FixedKey].(map[string]any)
	if hasFixed {
		cleanFixed := map[string]any{}
		for name, value := range fixed {
			cleanFixed[name] = redact.Fixed(name, fmt.Sprint(value))
		}
		clean[FixedKey] = cleanFixed
	}
	if settings[finishedKey] == true {
		// This stream has no rows and is for a pipe only. The later stages open the run to check their settings.
		clean["run"] = settings["run"]
	}
	if clean["run"] != nil && clean[runLocationKey] == nil {
		dir := fmt.Sprint(settings["run"])
		if clean["run"] != dir {
			clean[runLocationKey] = redact.Location(dir)
		}
	}
	return clean
}

// runLocationKey identifies the folder of --run, where its path is hidden.
const runLocationKey = "run-location"

// NamesOtherRun reports whether a stage's recorded settings have a --run that is not dir.
func NamesOtherRun(settings map[string]any, dir string) bool {
	location, isHidden := settings[runLocationKey].(string)
	if !isHidden {
		theirs, _ := settings["run"].(string)
		if theirs == "" || theirs == dir {
			return false
		}
		location = redact.Location(theirs)
	}
	return location != redact.Location(dir)
}

// spell writes a flag's value so that different ones differ. It is empty for empty text.
func spell(value any) string {
	switch value.(type) {
	case string, []string:
		return strings.TrimPrefix(strings.TrimPrefix(fmt.Sprintf("%q", value), `""`), "[]")
	}
	return fmt.Sprint(value)
}

// OnExit registers f to run when the stage ends: after Run returns, or at once
// on a signal or when the reader of stdout is gone, where deferred calls do not
// run. F must be quick, and safe to call while Run is still going.
func (s *Stage) OnExit(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

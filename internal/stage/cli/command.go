// Package cli is what every command shares: flags, help, input and output,
// messages, signals and the exit status. A stage is flags plus a loop:
//
//	func main() {
//		var scale float64
//		cli.Main(cli.Command{
//			Name:    "scale",
//			Summary: "multiply every reward",
//			Example: "verify rollouts.jsonl | scale --by 2",
//			Flags:   []*cli.Flag{cli.Float(&scale, "by", 1, "the `FACTOR`")},
//			Run: func(s *cli.Stage) error {
//				return s.Map(func(b *format.Batch) (*format.Batch, error) { ... })
//			},
//		})
//	}
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"
)

// A Command describes a program.
type Command struct {
	Name        string // starts every message
	Summary     string // one line
	Description string // further paragraphs for --help; optional
	Example     string // one or more command lines
	Flags       []*Flag

	// Args shows the arguments in --help. By default it is "[FILE...]", or
	// nothing with NoInput, and then any argument is a usage error.
	Args string
	// Operands is how many of the first arguments are not files.
	Operands int
	// NoInput leaves out --column: the command reads no rows. A command that
	// opens its files itself, with Stage.Open, does not set it.
	NoInput bool
	// NoOutput leaves out --format and -o: the command writes no rows.
	NoOutput bool
	// Table says that the output is a report, written at the end. A table is then
	// the default even when stdout is not a terminal.
	Table bool
	// TakesDumps reads other trainers' rollouts under the stream's names.
	TakesDumps bool
	// UsesAnswers refuses answers that a spreadsheet has left with two readings.
	UsesAnswers bool
	// TimedAs, if there is one, names the stage in the run's record of where the time went.
	TimedAs func() string
	// TakesShards lets a step be only one shard's part of it.
	TakesShards bool
	// Graceful lets Run handle SIGINT, SIGTERM and SIGUSR1: the signal
	// only cancels Stage.Context, with the cause ErrInterrupted, and makes Next
	// and NextStep return that error. Otherwise a signal ends the process at once, as does a second SIGINT.
	Graceful bool

	// Run does the work. If it returns nil the output is marked complete.
	Run func(*Stage) error
}

// The exit statuses.
const (
	statusFailed      = 1
	statusUsage       = 2
	statusInterrupted = 75
	statusBrokenPipe  = 141 // what a shell reports for SIGPIPE
)

// ErrInterrupted, returned from Run, wrapped or not, gives exit status 75:
// stopped by a signal, with the work so far saved.
var ErrInterrupted = errors.New("interrupted")

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef returns an error about the command line, which gives exit status 2.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs the command with the process's arguments, and exits.
func Main(c Command) { os.Exit(Run(c, os.Args[1:])) }

// Run runs the command with args, which lack the program's name, and returns
// the exit status. It takes over the process's signals and standard streams.
func Run(c Command, args []string) int {
	s := newStage(c)
	err := s.parse(args)
	if errors.Is(err, errHelpShown) {
		return 0
	}
	if err == nil {
		defer s.watchSignals()()
		err = s.run()
	}
	return s.finish(err)
}

func (s *Stage) run() (err error) {
	defer recoverAsError(&err)
	if err := s.output.prepare(s); err != nil {
		return err
	}
	if err := s.command.Run(s); err != nil {
		return err
	}
	if err := s.checkFinishedRun(); err != nil {
		return err
	}
	return s.output.commit(s)
}

func recoverAsError(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("internal error in %s: %v", panicSite(), p)
	}
}

var errHelpShown = errors.New("help was shown")

const helpTemplate = `{{.Name}}: {{.Usage}}

Usage: {{.UsageText}}
{{if .Description}}
{{.Description}}
{{end}}
Flags:
{{range .VisibleFlags}}  {{.}}
{{end}}{{with .Metadata.example}}
Example:
{{.}}
{{end}}`

func (s *Stage) parse(args []string) error {
	c := s.command
	if c.Args == "" && !c.NoInput {
		c.Args = "[FILE...]"
	}
	parsed := false
	app := &urfave.App{
		Name:                  c.Name,
		Usage:                 c.Summary,
		UsageText:             strings.TrimSpace(c.Name + " [FLAGS] " + c.Args),
		Description:           strings.TrimSpace(c.Description),
		Metadata:              map[string]any{"example": indent(c.Example)},
		CustomAppHelpTemplate: helpTemplate,
		HideHelpCommand:       true,
		Writer:                os.Stdout,
		ErrWriter:             io.Discard,
		ExitErrHandler:        func(*urfave.Context, error) {},
		OnUsageError:          func(_ *urfave.Context, err error, _ bool) error { return err },
		Action:                func(*urfave.Context) error { parsed = true; return nil },
	}
	for _, f := range s.flags {
		app.Flags = append(app.Flags, f.definition())
	}
	flags, files, err := s.splitArgs(args)
	if err != nil {
		return err
	}
	if err := s.refuseRepeats(flags); err != nil {
		return err
	}
	if err := app.Run(append([]string{c.Name}, flags...)); err != nil {
		return s.flagError(err)
	}
	if !parsed {
		return errHelpShown
	}
	if s.args = files; c.Args == "" && len(files) > 0 {
		return Usagef("unexpected argument %q", files[0])
	}
	for _, f := range s.flags {
		if err := f.readEnvironment(); err != nil {
			return err
		}
	}
	return nil
}

// splitArgs separates flags from files, since the library takes everything
// after the first file for a file.
func (s *Stage) splitArgs(args []string) (flags, files []string, err error) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			return flags, append(files, args[i+1:]...), nil
		}
		if arg == "-" || !strings.HasPrefix(arg, "-") {
			files = append(files, arg)
			continue
		}
		spelled, _, hasValue := strings.Cut(arg, "=")
		name := strings.TrimPrefix(spelled[1:], "-")
		if name == "h" || name == "help" {
			return []string{"--help"}, nil, nil
		}
		f := s.flag(name)
		switch {
		case f == nil:
			return nil, nil, Usagef("unknown flag %s%s", spelled, s.suggest(name))
		case hasValue || f.isBool:
			flags = append(flags, "--"+f.name+arg[len(spelled):])
		case i+1 == len(args):
			return nil, nil, Usagef("%s needs a value", spelled)
		default:
			i++
			flags = append(flags, "--"+f.name+"="+args[i])
		}
	}
	return flags, files, nil
}

// overridesVariable is set by recipes. It lists, as STAGE:--FLAG with spaces between, the flags
// whose second value is meant to replace the recipe's own.
const overridesVariable = "RLPIPE_OVERRIDES"

// refuseRepeats takes the flags as splitArgs spells them.
func (s *Stage) refuseRepeats(flags []string) error {
	overrides := strings.Fields(os.Getenv(overridesVariable))
	values := map[string]string{}
	for _, arg := range flags {
		name, value, _ := strings.Cut(arg, "=")
		f := s.flag(strings.TrimPrefix(name, "--"))
		if f == nil || f.onceHint == "" || slices.Contains(overrides, s.command.Name+":"+name) {
			continue
		}
		earlier, repeated := values[name]
		if repeated && earlier != value {
			return Usagef("%s is given twice, and takes one value; %s", name, f.onceHint)
		}
		values[name] = value
	}
	return nil
}

func (s *Stage) suggest(name string) string {
	var definitions []urfave.Flag
	for _, f := range s.flags {
		definitions = append(definitions, f.definition())
	}
	// The library names the nearest flag however far off it is.
	if nearest := urfave.SuggestFlag(definitions, name, true); len(name) > 2 && strings.HasPrefix(nearest, "--"+name[:1]) {
		return "; did you mean " + nearest + "?"
	}
	return ""
}

// flagError prefers a flag's own complaint to the library's wording of it.
func (s *Stage) flagError(err error) error {
	for _, f := range s.flags {
		if f.err != nil {
			return usageError{f.err}
		}
	}
	return usageError{err}
}

func indent(text string) string {
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return "  " + strings.ReplaceAll(text, "\n", "\n  ")
}

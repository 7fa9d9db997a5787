// Package compose turns an expression such as "math + 0.1*format" into one verifier. That verifier checks
// rows in parallel, and survives a crash or a hang of any of its parts.
package compose

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/custom"
	"github.com/rlpipe/rlpipe/internal/reward/python"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// These names can be used in an expression, although no [Table] lists them.
const (
	rowPart    = "row"
	pythonPart = "python"
	execPart   = "exec"
)

// maxCached limits the number of built-in verifiers that a Plan keeps, as each row of a data set may have settings
// of its own.
const maxCached = 4096

// A Table holds the verifiers that an expression can name.
type Table = method.Registry[verifier.Verifier]

// Options configure a [Plan].
type Options struct {
	// Jobs is how many rows are checked at once. 0 means one row for each CPU, except that a user's function or
	// command then runs in a single process.
	Jobs int
	// Timeout is the time allowed for one row, or for one call of a Python function.
	Timeout time.Duration
	// Judges holds the verifiers that ask a model. It may be nil.
	Judges *Table

	Warnf, Notef func(format string, args ...any)
}

// A Plan is the verifier of an expression, together with the processes that it needs.
type Plan struct {
	// NeedsWholeSteps says that Verify must be given one whole step at a time.
	NeedsWholeSteps bool
	// NeedsOrder says that Verify must be given batches one after the other, and never concurrently.
	NeedsOrder bool
	// AsksModel says that a part is a judge, which is faster on many rows at once.
	AsksModel bool
	// RunsUserCode says that a part is a Python function or a command, so the reason column may hold any text.
	RunsUserCode bool
	// PythonSources are the files and modules of the Python functions.
	PythonSources []string

	root     verifier.Verifier
	builtIns *Table
	options  Options
	pool     *pool
	modules  []*custom.Module // one for each of PythonSources
	commands []*custom.Command

	mu     sync.Mutex                   // guards cached, which grows as rows name their verifiers
	cached map[string]verifier.Verifier // keyed by NAME:SETTINGS
}

// New parses an expression from the command line. With an empty expression, each row is checked by the verifier that
// it names. New runs none of the user's code; [Plan.Start] does.
func New(expression string, builtIns *Table, options Options) (*Plan, error) {
	tree, err := parse(cmp.Or(expression, rowPart))
	if err != nil {
		return nil, err
	}
	p := &Plan{
		builtIns: builtIns,
		options:  options,
		pool:     newPool(cmp.Or(options.Jobs, runtime.GOMAXPROCS(0)), options.Timeout),
		cached:   map[string]verifier.Verifier{},
	}
	p.root, err = assemble(tree, p.buildFromCommandLine)
	if err != nil {
		return nil, err
	}
	if p.RunsUserCode {
		p.root = custom.MergeLogs(p.root)
	}
	return p, nil
}

// Start loads the user's Python functions. Close must be called even if Start fails.
func (p *Plan) Start() error {
	for _, module := range p.modules {
		if err := module.Start(); err != nil {
			return err
		}
	}
	return nil
}

// Verify returns the expression's verdict on each row.
func (p *Plan) Verify(rows *format.Batch) ([]verifier.Verdict, error) { return p.root.Verify(rows) }

// CheckNoExtraReply fails if one of the user's commands has written more replies than it got rows.
// It must be called before the last rows of a step are passed on, because after an extra reply each row gets the
// previous row's reward.
func (p *Plan) CheckNoExtraReply() error {
	for _, command := range p.commands {
		if err := command.CheckNoExtraReply(); err != nil {
			return err
		}
	}
	return nil
}

// Finish ends the input of the user's commands, and fails if a command has a reply left over.
func (p *Plan) Finish() error {
	for _, command := range p.commands {
		if err := command.Finish(); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the processes of the user's functions and commands.
func (p *Plan) Close() {
	for _, module := range p.modules {
		module.Close()
	}
	for _, command := range p.commands {
		command.Close()
	}
}

// buildFromCommandLine builds a leaf of the expression that the user gave. Unlike a leaf from a row's verifier
// column, it may run code or ask a judge.
func (p *Plan) buildFromCommandLine(leaf *node) (verifier.Verifier, error) {
	switch {
	case leaf.name == rowPart && leaf.settings != "":
		return nil, errors.New("verifier row: it takes no settings")
	case leaf.name == rowPart:
		return verifier.Func(p.verifyByOwnColumn), nil
	case leaf.name == pythonPart:
		return p.buildPython(leaf)
	case leaf.name == execPart:
		return p.buildCommand(leaf)
	case p.isJudge(leaf.name):
		p.NeedsOrder = true
		p.AsksModel = true
		return p.options.Judges.New(leaf.spec())
	}
	return p.buildBuiltIn(leaf)
}

func (p *Plan) isJudge(name string) bool {
	return p.options.Judges != nil && slices.Contains(p.options.Judges.Names(), name)
}

// buildBuiltIn builds each verifier only once, since it may have a schema or a pattern to compile.
func (p *Plan) buildBuiltIn(leaf *node) (verifier.Verifier, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if built, ok := p.cached[leaf.spec()]; ok {
		return built, nil
	}
	builtIn, err := p.builtIns.New(leaf.spec())
	if err != nil {
		return nil, err
	}
	if len(p.cached) == maxCached {
		clear(p.cached)
	}
	built := p.pool.parallelize(builtIn)
	p.cached[leaf.spec()] = built
	return built, nil
}

func (p *Plan) buildPython(leaf *node) (verifier.Verifier, error) {
	argument, err := leaf.argument()
	if err != nil {
		return nil, err
	}
	source, function, err := python.Parse(argument)
	if err != nil {
		return nil, err
	}
	leaf.label = cmp.Or(leaf.label, function.Name)
	p.RunsUserCode = true
	p.NeedsWholeSteps = true
	p.NeedsOrder = true
	return p.moduleFor(source).Add(function, p.options.Notef), nil
}

// moduleFor returns the one module that serves all the functions of a file.
func (p *Plan) moduleFor(source string) *custom.Module {
	for i, other := range p.PythonSources {
		if filepath.Clean(other) == filepath.Clean(source) {
			return p.modules[i]
		}
	}
	module := custom.NewModule(source, max(p.options.Jobs, 1), p.options.Timeout)
	p.PythonSources = append(p.PythonSources, source)
	p.modules = append(p.modules, module)
	return module
}

func (p *Plan) buildCommand(leaf *node) (verifier.Verifier, error) {
	line, err := leaf.argument()
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(line) == "" {
		return nil, errors.New("exec needs a command")
	}
	jobs := max(p.options.Jobs, 1)
	if jobs == 1 {
		p.NeedsOrder = true // a single process sees the rows in their order, so that it may keep state
	}
	p.RunsUserCode = true
	command := custom.NewCommand(line, jobs, p.options.Timeout, p.options.Warnf)
	p.commands = append(p.commands, command)
	return newPool(jobs, 0).parallelize(command), nil // the command enforces the timeout itself
}

// Python returns the expression that calls the function FILE:FUNC.
func Python(function string) string { return pythonPart + ":" + method.Quote(function) }

// Exec returns the expression that asks a shell command.
func Exec(command string) string { return execPart + ":" + method.Quote(command) }

// List writes the parts and the operators that an expression can have.
func List(w io.Writer, builtIns, judges *Table) error {
	if err := errors.Join(builtIns.List(w), judges.List(w)); err != nil {
		return err
	}
	_, err := fmt.Fprint(w, `
row               the verifier that the row names in its verifier column, or else math
python:FILE:FUNC  a reward function written for TRL or verl; :key=value,... adds keyword arguments
exec:"CMD"        a command that answers each row with a line of JSON

A + 0.1*B  a weighted sum
A then B   a sum that stops at the first part that the row does not pass
A if B     the reward of A if the row passes B, and otherwise 0
A else B   the reward of A, but B decides the rows that A cannot read
`)
	return err
}

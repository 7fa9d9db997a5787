// Package compose turns an expression such as "math + 0.1*format" into one verifier, which checks
// rows in parallel and outlives a crash of any of its parts.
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

	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/reward/python"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// The parts that are not in the table.
const (
	rowPart    = "row"
	pythonPart = "python"
	execPart   = "exec"
)

// maxBuilt bounds the verifiers that are kept, as each row of a data set may have settings of its own.
const maxBuilt = 4096

// Options are the limits of a Plan.
type Options struct {
	Jobs    int // 0 is one for each CPU, and one process of each of the user's checkers
	Timeout time.Duration
	Judges  *method.Registry[verifier.Verifier] // the verifiers that take a batch at a time; may be nil
	Warnf   func(format string, args ...any)
	Notef   func(format string, args ...any)
}

// A Plan is an expression that is ready to check rows, once it has been started.
type Plan struct {
	Verify verifier.Verifier
	// WholeSteps says that Verify needs a step at a time, and Serial that it must see batches one
	// after the other. Batched says that it is faster on many rows at once.
	WholeSteps, Serial, Batched bool
	// RunsUsersCode says that a part is a function or a command, whose reasons may say anything.
	RunsUsersCode bool
	// Sources are the files and modules of the Python functions.
	Sources []string

	table   *method.Registry[verifier.Verifier]
	options Options
	pool    *pool

	modules  []*verifier.Module
	commands []*verifier.Command

	mu    sync.Mutex
	built map[string]verifier.Verifier
}

// Python returns the expression for the function FILE:FUNC.
func Python(function string) string { return pythonPart + ":" + method.Quote(function) }

// Exec returns the expression for a shell command.
func Exec(command string) string { return execPart + ":" + method.Quote(command) }

// List writes the parts that an expression can have.
func List(w io.Writer, table, judges *method.Registry[verifier.Verifier]) error {
	if err := errors.Join(table.List(w), judges.List(w)); err != nil {
		return err
	}
	_, err := io.WriteString(w, `
row               the row's own verifier, else math
python:FILE:FUNC  a reward function written for TRL or verl; :key=value,... adds keyword arguments
exec:"CMD"        a command that answers each row with a line of JSON

A + 0.1*B  a weighted sum
A then B   a sum that stops at the first part that the row does not pass
A if B     the reward of A where the row passes B, else 0
A else B   B decides the rows that A cannot read
`)
	return err
}

// New reads an expression from the command line; an empty one is each row's own. It runs none of
// the user's code.
func New(expression string, table *method.Registry[verifier.Verifier], options Options) (*Plan, error) {
	root, err := parse(cmp.Or(expression, rowPart))
	if err != nil {
		return nil, err
	}
	p := &Plan{
		table: table, options: options, built: map[string]verifier.Verifier{},
		pool: newPool(cmp.Or(options.Jobs, runtime.GOMAXPROCS(0)), options.Timeout),
	}
	if p.Verify, err = assemble(root, p.fromUser); err != nil {
		return nil, err
	}
	if p.modules != nil || p.commands != nil {
		p.Verify = verifier.MergeLogs(p.Verify)
	}
	return p, nil
}

// Start loads the user's functions. Call Close whatever it returns.
func (p *Plan) Start() error {
	for _, module := range p.modules {
		if err := module.Start(); err != nil {
			return err
		}
	}
	return nil
}

// Settle fails if one of the user's commands has written a reply too many. Call it before the last
// rows of a step leave.
func (p *Plan) Settle() error {
	for _, command := range p.commands {
		if err := command.Settle(); err != nil {
			return err
		}
	}
	return nil
}

// Finish is Settle for the end of the input.
func (p *Plan) Finish() error {
	for _, command := range p.commands {
		if err := command.Finish(); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the user's processes.
func (p *Plan) Close() {
	for _, module := range p.modules {
		module.Close()
	}
	for _, command := range p.commands {
		command.Close()
	}
}

func (p *Plan) fromUser(leaf *node) (verifier.Verifier, error) {
	switch leaf.name {
	case rowPart:
		if leaf.settings != "" {
			return nil, errors.New("verifier row: it takes no settings")
		}
		return p.rowsOwn, nil
	case pythonPart:
		p.RunsUsersCode = true
		return p.function(leaf)
	case execPart:
		p.RunsUsersCode = true
		return p.command(leaf)
	}
	if judges := p.options.Judges; judges != nil && slices.Contains(judges.Names(), leaf.name) {
		p.Serial, p.Batched = true, true
		return judges.New(leaf.spec())
	}
	return p.builtIn(leaf)
}

// builtIn builds each verifier once, since one may have a sandbox to probe or a schema to compile.
func (p *Plan) builtIn(leaf *node) (verifier.Verifier, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if verify, ok := p.built[leaf.spec()]; ok {
		return verify, nil
	}
	verify, err := p.table.New(leaf.spec())
	if err != nil {
		return nil, err
	}
	if len(p.built) == maxBuilt {
		clear(p.built)
	}
	verify = p.pool.spread(verify)
	p.built[leaf.spec()] = verify
	return verify, nil
}

func (p *Plan) function(leaf *node) (verifier.Verifier, error) {
	argument, err := leaf.argument()
	if err != nil {
		return nil, err
	}
	source, function, err := python.Parse(argument)
	if err != nil {
		return nil, err
	}
	leaf.label = cmp.Or(leaf.label, function.Name)
	p.WholeSteps = true
	p.Serial = true

	// The functions of one file share its processes, and so its globals, as they would in a trainer.
	at := slices.IndexFunc(p.Sources, func(other string) bool { return filepath.Clean(other) == filepath.Clean(source) })
	if at < 0 {
		at = len(p.Sources)
		p.Sources = append(p.Sources, source)
		p.modules = append(p.modules, verifier.NewModule(source, max(p.options.Jobs, 1), p.options.Timeout))
	}
	return p.modules[at].Add(function, p.options.Notef), nil
}

func (p *Plan) command(leaf *node) (verifier.Verifier, error) {
	line, err := leaf.argument()
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(line) == "" {
		return nil, errors.New("exec needs a command")
	}
	jobs := max(p.options.Jobs, 1)
	// A lone process sees the rows in their order, so that it may keep state.
	p.Serial = p.Serial || jobs == 1
	command := verifier.NewCommand(line, jobs, p.options.Timeout, p.options.Warnf)
	p.commands = append(p.commands, command)
	return newPool(jobs, 0).spread(command.Verify), nil
}

func (n *node) spec() string { return n.name + ":" + n.settings }

// argument returns what follows the name of a part that takes no settings.
func (n *node) argument() (string, error) {
	if !method.IsQuoted(n.settings) {
		return n.settings, nil
	}
	value, rest, err := method.CutQuoted(n.settings)
	if err == nil && rest != "" {
		err = fmt.Errorf("verifier %s: %q follows the closing quote", n.name, rest)
	}
	return value, err
}

// Package compose turns an expression such as "math + 0.1*format" into one verifier, which checks
// rows in parallel and outlives a crash of any of its parts.
package compose

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/verifier"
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
}

// A Plan is an expression that is ready to check rows, once it has been started.
type Plan struct {
	Verify verifier.Verifier
	// WholeSteps says that Verify needs a step at a time, and Serial that it must see batches one
	// after the other. Batched says that it is faster on many rows at once.
	WholeSteps, Serial, Batched bool
	// Sources are the files and modules of the Python functions.
	Sources []string

	table   *method.Registry[verifier.Verifier]
	options Options
	pool    *pool
	starts  []func() error
	closes  []func()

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
python:FILE:FUNC  a reward function written for TRL or verl
exec:"CMD"        a command that answers each row with a line of JSON

A + 0.1*B  a weighted sum
A then B   a sum that stops at the first part that the row does not pass
A if B     the reward of A where the row passes B, else 0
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
	return p, nil
}

// Start loads the user's functions. Call Close whatever it returns.
func (p *Plan) Start() error {
	for _, start := range p.starts {
		if err := start(); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the user's processes.
func (p *Plan) Close() {
	for _, end := range p.closes {
		end()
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
		return p.function(leaf)
	case execPart:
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
	colon := strings.LastIndex(argument, ":")
	if colon < 1 || colon == len(argument)-1 {
		return nil, fmt.Errorf("python takes FILE:FUNC, such as rewards.py:accuracy, not %q", argument)
	}
	source, name := argument[:colon], argument[colon+1:]
	leaf.label = cmp.Or(leaf.label, name)
	p.WholeSteps, p.Serial, p.Sources = true, true, append(p.Sources, source)

	var function *verifier.Function
	p.starts = append(p.starts, func() (err error) {
		if function, err = verifier.StartFunction(source, name, max(p.options.Jobs, 1), p.options.Timeout); err == nil {
			p.closes = append(p.closes, function.Close)
		}
		return err
	})
	return func(rows *format.Batch) ([]verifier.Verdict, error) { return function.Verify(rows) }, nil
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
	p.closes = append(p.closes, command.Close)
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

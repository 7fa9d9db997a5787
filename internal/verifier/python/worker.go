// Package python runs a user's reward function, or tool, in a long-lived Python process.
package python

import (
	"cmp"
	_ "embed" // for worker.py
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/child"
)

//go:embed worker.py
var workerSource string

// Importing PyTorch from a cold network file system takes minutes, whatever a call may take.
const minLoadTime = 10 * time.Minute

// A Style is the trainer whose calling convention a function follows.
type Style string

// The styles, as worker.py names them.
const (
	TRL       Style = "trl"        // f(prompts, completions, **columns), for many rows
	Verl      Style = "verl"       // compute_score(data_source, solution_str, ...), for one row
	VerlBatch Style = "verl-batch" // compute_score(data_sources, solution_strs, ...)
)

// A Request is one call of the function.
type Request struct {
	Rows        int
	Columns     format.Object // its keyword arguments, each a list by row
	Step, Steps int64         // for trainer_state
}

// A Score is what the function returned for one row.
type Score struct {
	Reward    *float64 // nil for None, and when Error is set
	Correct   *bool
	Extracted string
	Reason    string
	Error     string // why the value is no reward
}

type reply struct {
	Style  Style
	Scores []Score
	Schema json.RawMessage // of a tool
	Result string          // of its call
	Error  string
}

// A Worker calls one function, one call at a time. After a timeout or a crash, the next call starts
// a new process.
type Worker struct {
	Source   string        // a file, or the name of a module
	Function string        // its name in Source
	Timeout  time.Duration // for one call
	Style    Style         // set by Start
	process  *child.Dialogue
}

// Start loads the function, unless it is loaded.
func (w *Worker) Start() error {
	if w.process != nil {
		return nil
	}
	p, loaded, err := start(w.Timeout, workerSource, w.Source, w.Function)
	w.process, w.Style = p, cmp.Or(loaded.Style, w.Style)
	return err
}

// start runs a program with its arguments, and reads its first reply.
func start(timeout time.Duration, program ...string) (*child.Dialogue, reply, error) {
	interpreter := cmp.Or(os.Getenv("RLPIPE_PYTHON"), "python3")
	// -u keeps what the function printed before a crash; -B leaves no __pycache__ beside the user's file.
	cmd := exec.Command(interpreter, append([]string{"-u", "-B", "-c"}, program...)...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr // our stdout is the stream
	p, err := child.StartDialogue("the Python process", cmd, func(requests, replies *os.File) {
		cmd.ExtraFiles = []*os.File{requests, replies}
	})
	if err != nil {
		return nil, reply{}, fmt.Errorf("cannot start Python: %w; RLPIPE_PYTHON names the interpreter", err)
	}
	loaded, err := exchange(p, nil, max(timeout, minLoadTime))
	if err == nil && loaded.Error != "" {
		err = errors.New(loaded.Error)
	}
	if err != nil {
		p.Stop(0)
		return nil, reply{}, fmt.Errorf("cannot load it: %w", err)
	}
	return p, loaded, nil
}

// Call returns a Score for each completion, or the reason why the whole call failed.
func (w *Worker) Call(request Request) ([]Score, error) {
	line := format.AppendJSON(nil, format.Object{
		{Name: "rows", Value: request.Rows}, {Name: "columns", Value: request.Columns},
		{Name: "step", Value: request.Step}, {Name: "steps", Value: request.Steps},
	})
	if err := w.Start(); err != nil {
		return nil, err
	}
	answer, err := exchange(w.process, line, w.Timeout)
	if err != nil {
		w.process.Stop(0)
		w.process = nil
		return nil, err
	}
	if answer.Error != "" {
		return nil, errors.New(answer.Error)
	}
	return answer.Scores, nil
}

// Close ends the process and all that it started.
func (w *Worker) Close() {
	if w.process != nil {
		w.process.Stop(child.ExitTime)
		w.process = nil
	}
}

func exchange(p *child.Dialogue, request []byte, timeout time.Duration) (reply, error) {
	line, err := p.Exchange(request, timeout)
	if err != nil {
		return reply{}, err
	}
	var answer reply
	if err := json.Unmarshal(line, &answer); err != nil {
		return reply{}, fmt.Errorf("it wrote to the worker's descriptor 4: %w", err)
	}
	return answer, nil
}

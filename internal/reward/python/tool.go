package python

import (
	_ "embed" // for tool.py
	"encoding/json"
	"fmt"
	"time"

	"github.com/rlpipe/rlpipe/internal/sys/child"
)

//go:embed tool.py
var toolSource string

// A Tool is a user's Python function that a model can call. It is safe for concurrent use, and starts
// more processes when calls have to wait.
type Tool struct {
	// Schema describes the function to the model, in the form of OpenAI's function calling.
	Schema json.RawMessage

	timeout time.Duration
	pool    child.Pool
}

// waitForProcess is how long a call waits for a busy process before a new process is started.
const waitForProcess = 50 * time.Millisecond

// StartTool loads a function from source, which is a file or a module.
func StartTool(source, function string, timeout time.Duration) (*Tool, error) {
	t := &Tool{timeout: timeout}
	startProcess := func() (*child.Dialogue, error) {
		process, loaded, err := start(timeout, toolSource, source, function)
		if t.Schema == nil {
			t.Schema = loaded.Schema
		}
		return process, err
	}
	t.pool = child.Pool{Wait: waitForProcess, Start: startProcess}
	// The first process starts now, to get the schema and any error in the user's file.
	process, err := t.pool.Take()
	if err != nil {
		return nil, fmt.Errorf("%s:%s: %w", source, function, err)
	}
	t.pool.Return(process)
	return t, nil
}

// Call returns the function's result as text, or else the exception that it raised.
// An error means that the process died or timed out.
func (t *Tool) Call(arguments json.RawMessage) (result, raised string, err error) {
	process, err := t.pool.Take()
	if err != nil {
		return "", "", err
	}
	line, _ := json.Marshal(arguments) // arguments is valid JSON; Marshal only puts it on one line
	answer, err := exchange(process, line, t.timeout)
	if err != nil {
		t.pool.Discard(process)
		return "", "", err
	}
	t.pool.Return(process)
	return answer.Result, answer.Error, nil
}

// Close ends the processes.
func (t *Tool) Close() { t.pool.Close() }

package python

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"time"

	"github.com/rlpipe/rlpipe/internal/sys/child"
)

//go:embed tool.py
var toolSource string

// A Tool is a user's function that a model calls. It is safe for concurrent use: when calls are slow, more processes start.
type Tool struct {
	Schema json.RawMessage

	timeout time.Duration
	pool    child.Pool
}

// StartTool loads a function of source, a file or a module.
func StartTool(source, function string, timeout time.Duration) (*Tool, error) {
	t := &Tool{timeout: timeout}
	t.pool = child.Pool{Wait: 50 * time.Millisecond, Start: func() (*child.Dialogue, error) {
		p, loaded, err := start(timeout, toolSource, source, function)
		if t.Schema == nil {
			t.Schema = loaded.Schema
		}
		return p, err
	}}
	p, err := t.pool.Take()
	if err != nil {
		return nil, fmt.Errorf("%s:%s: %w", source, function, err)
	}
	t.pool.Return(p)
	return t, nil
}

// Call gives the function's result as text, or what it raised. An error says that the process died or took too long.
func (t *Tool) Call(arguments json.RawMessage) (result, raised string, err error) {
	p, err := t.pool.Take()
	if err != nil {
		return "", "", err
	}
	line, _ := json.Marshal(arguments) // it was read as JSON; this makes it one line
	answer, err := exchange(p, line, t.timeout)
	if err != nil {
		t.pool.Discard(p)
		return "", "", err
	}
	t.pool.Return(p)
	return answer.Result, answer.Error, nil
}

// Close ends the processes.
func (t *Tool) Close() { t.pool.Close() }

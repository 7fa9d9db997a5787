package tool

import (
	"encoding/json"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/reward/python"
)

// A function is a user's Python function. It runs in child processes, outside the sandbox.
type function struct {
	file    string
	name    string
	workers *python.Tool
}

func openFunction(file, name string, timeout time.Duration) (Tool, error) {
	workers, err := python.StartTool(file, name, timeout)
	if err != nil {
		return nil, err
	}
	return &function{file: file, name: name, workers: workers}, nil
}

func (f *function) Info() Info { return Info{Name: f.name, Schema: f.workers.Schema, Source: f.file} }

func (f *function) Call(arguments json.RawMessage, _ *format.Batch) (Result, error) {
	text, exception, err := f.workers.Call(arguments)
	if exception != "" {
		// The exception is stored with the rollout, so it must hold no secret.
		return Failure(redact.Known(exception)), nil
	}
	return Result{Text: text}, err
}

func (f *function) Close() { f.workers.Close() }

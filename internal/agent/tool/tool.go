// Package tool has the functions that a model can call.
package tool

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
	"github.com/rlpipe/rlpipe/internal/reward/python"
)

// A Tool is safe for concurrent use.
type Tool struct {
	Name   string
	Schema json.RawMessage // its name, description and parameters
	// Call takes a JSON object, and the episode's row. An error makes the episode unscorable.
	Call   func(arguments json.RawMessage, row *format.Batch) (Result, error)
	Counts string // if not empty, a column that counts the calls which did not fail
	Needs  string // if not empty, a column that each row must have
	Source string // the file of a user's function
	Close  func() // may be nil
}

// A Result is what the model is told.
type Result struct {
	Text   string
	Failed bool
}

// Failure is a result for a call that was the model's mistake.
func Failure(why string) Result { return Result{"Error: " + why, true} }

// ofText is a tool with one parameter, which is text.
func ofText(name, description, parameter string, call func(text string, row *format.Batch) (Result, error)) Tool {
	schema := fmt.Sprintf(`{"name": %q, "description": %q, "parameters": {"type": "object", "properties": {%q: {"type": "string"}}, "required": [%[3]q]}}`, name, description, parameter)
	return Tool{Name: name, Schema: json.RawMessage(schema), Call: func(arguments json.RawMessage, row *format.Batch) (Result, error) {
		var given map[string]any
		_ = json.Unmarshal(arguments, &given) // then the parameter is missing
		text, isText := given[parameter].(string)
		if !isText {
			return Failure(fmt.Sprintf("%s takes %q, a string", name, parameter)), nil
		}
		return call(text, row)
	}}
}

// Table holds the built-in tools.
var Table = method.NewRegistry("tool",
	method.Fixed("calculator", "the value of an expression", ofText("calculator", "Computes an expression.", "expression", calculate)),
	pythonEntry, searchEntry,
)

const longestExpression = 1000

func calculate(expression string, _ *format.Batch) (Result, error) {
	if len(expression) > longestExpression {
		return Failure("the expression is too long"), nil
	}
	value, err := formula.Calculate(expression)
	if err != nil {
		return Failure(err.Error()), nil
	}
	return Result{Text: value}, nil
}

// Open takes a name of the table, or FILE:FUNC. Timeout is for one call of the latter.
func Open(spec string, timeout time.Duration) (Tool, error) {
	name, _, _ := strings.Cut(spec, ":")
	colon := strings.LastIndex(spec, ":")
	if colon < 1 || strings.Contains(spec[colon:], "=") || slices.Contains(Table.Names(), name) {
		return Table.New(spec)
	}
	source, name := spec[:colon], spec[colon+1:]
	function, err := python.StartTool(source, name, timeout)
	if err != nil {
		return Tool{}, err
	}
	return Tool{Name: name, Schema: function.Schema, Source: source, Close: function.Close, Call: func(arguments json.RawMessage, _ *format.Batch) (Result, error) {
		text, raised, err := function.Call(arguments)
		if raised != "" {
			return Failure(redact.Known(raised)), nil // the model sees it, and the rollout keeps it
		}
		return Result{Text: text}, err
	}}, nil
}

func clipped(text string, bytes int) string {
	if len(text) > bytes {
		text = text[:bytes] + "…"
	}
	return strings.TrimRight(strings.ToValidUTF8(text, ""), "\n")
}

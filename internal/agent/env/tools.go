package env

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/tool"
)

// mostCalls of one turn are answered.
const mostCalls = 16

// oneTurn ends at the first action.
var oneTurn = Environment{Turns: 10, Start: func(Problem) (Episode, Reply, error) {
	return Episode{Step: func(Action) (Reply, error) { return Reply{Done: true}, nil }}, Reply{}, nil
}}

// WithTools answers the turns that call tools, and gives the others to inner. If that is nil, they end the episode.
func WithTools(inner *Environment, tools []tool.Tool) Environment {
	if inner == nil {
		inner = &oneTurn
	}
	e := *inner
	var schemas []json.RawMessage
	for _, t := range tools {
		if schemas = append(schemas, fmt.Appendf(nil, `{"type": "function", "function": %s}`, t.Schema)); t.Source != "" {
			e.Sources = append(e.Sources, t.Source)
		}
	}
	e.Close = func() {
		for _, t := range append(tools, tool.Tool{Close: inner.Close}) {
			if t.Close != nil {
				t.Close()
			}
		}
	}
	e.Start = func(problem Problem) (Episode, Reply, error) {
		for _, t := range tools {
			if _, isList := problem.Row.Value(t.Needs, 0).([]any); t.Needs != "" && !isList {
				return Episode{}, Reply{}, BadRow{fmt.Errorf("no list %s, which the tool %s needs", t.Needs, t.Name)}
			}
		}
		episode, asked, err := inner.Start(problem)
		step, use := episode.Step, &toolUse{tools: tools, row: problem.Row, served: map[string]int64{}}
		equip := func(reply *Reply) {
			if !slices.Contains(inner.Helpers, reply.Role) {
				reply.Tools = slices.Concat(reply.Tools, schemas)
			}
			reply.Columns = append(reply.Columns, use.columns()...)
		}
		episode.Step = func(a Action) (reply Reply, err error) {
			if len(a.Calls) == 0 {
				asked, err = step(a)
				equip(&asked)
				return asked, err
			}
			reply = Reply{Role: a.Role, Stop: asked.Stop, Tokens: asked.Tokens}
			reply.Messages, err = use.answer(a.Calls)
			equip(&reply)
			return reply, err
		}
		equip(&asked)
		return episode, asked, err
	}
	return e
}

// toolUse is the calls of one episode.
type toolUse struct {
	tools         []tool.Tool
	row           *format.Batch
	calls, failed float64
	served        map[string]int64
}

func (u *toolUse) answer(calls []Call) (messages []format.Message, err error) {
	var names []string
	for _, t := range u.tools {
		names = append(names, t.Name)
	}
	for _, call := range calls[:min(len(calls), mostCalls)] {
		result := tool.Failure("the call cannot be read")
		if at := slices.Index(names, call.Name); at >= 0 {
			if result, err = u.tools[at].Call(call.Arguments, u.row); err != nil {
				return nil, fmt.Errorf("the tool %s: %w", call.Name, err)
			}
		} else if call.Name != "" {
			result = tool.Failure("the tools are " + strings.Join(names, ", "))
		}
		if u.calls++; result.Failed {
			u.failed++
		} else {
			u.served[call.Name]++
		}
		messages = append(messages, format.Message{Role: "tool", Content: result.Text, More: format.Object{field("name", call.Name)}})
	}
	return messages, nil
}

// columns has TRL's names for the metrics.
func (u *toolUse) columns() format.Object {
	all := format.Object{field(format.MetricPrefix+"tools/call_frequency", u.calls), field(format.MetricPrefix+"tools/failure_frequency", u.failed/u.calls)}
	for _, t := range u.tools {
		if t.Counts != "" {
			all = append(all, field(t.Counts, u.served[t.Name]))
		}
	}
	return all
}

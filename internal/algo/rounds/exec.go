package rounds

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

var execMethod = method.Entry[Rule]{
	Name:    "exec",
	Summary: "a program of your own that reads and writes JSON Lines; also written exec:CMD",
	New:     func() Rule { return &execRule{} },
}

const (
	// maxExecRounds turns a program that never finishes a step into an error.
	maxExecRounds = 1000
	maxReplyBytes = 1 << 30
)

// execRule leaves the decisions to a user's program. In each round the program gets a line with the prompts, or with
// the rollouts of its last requests. It answers with a line of new requests, or of the step's rollouts.
// docs/rounds.md describes the lines.
type execRule struct {
	command string

	program *child.Dialogue // nil until the first step starts the program
}

// An execReply is one line from the program. It has either requests or rollouts.
type execReply struct {
	Requests json.RawMessage
	Rollouts json.RawMessage
	State    json.RawMessage
}

// expandExecShorthand rewrites exec:CMD as exec:command="CMD", so that the user need not quote CMD a second time.
func expandExecShorthand(spec string) string {
	command, isExec := strings.CutPrefix(spec, "exec:")
	if !isExec || strings.HasPrefix(command, "command=") {
		return spec
	}
	return "exec:command=" + method.Quote(command)
}

func (e *execRule) Settings() []method.Setting {
	return []method.Setting{method.String(&e.command, "command", "", "the command, which /bin/sh runs")}
}

func (e *execRule) Init() error {
	if e.command == "" {
		return errors.New("it needs a command, as in 'exec:python3 rule.py'")
	}
	return nil
}

func (*execRule) KeepsState() {}

func (e *execRule) Close() {
	if e.program != nil {
		e.program.Stop(child.ExitTime)
	}
}

func (e *execRule) Rollouts(step *Step) (*format.Batch, error) {
	rows := step.Prompts
	for round := range maxExecRounds {
		reply, err := e.ask(step, round, rows)
		if err != nil {
			return nil, fmt.Errorf("the rule %q, in round %d of step %d: %w", e.command, round, step.Number, err)
		}
		if reply.State != nil {
			step.State = reply.State
		}
		if reply.Rollouts != nil {
			return parseRows(reply.Rollouts, "the rule's rollouts")
		}
		requests, err := parseRows(reply.Requests, "the rule's requests")
		if err != nil {
			return nil, err
		}
		rows, err = step.Round(requests)
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the rule %q has not finished step %d in %d rounds", e.command, step.Number, maxExecRounds)
}

// ask sends the program one line, and returns its reply.
func (e *execRule) ask(step *Step, round int, rows *format.Batch) (execReply, error) {
	if e.program == nil {
		program, err := child.StartShell("it", e.command)
		if err != nil {
			return execReply{}, err
		}
		program.MaxReplyBytes = maxReplyBytes
		e.program = program
	}
	var reply execReply
	decode := func(line []byte) error {
		err := json.Unmarshal(line, &reply)
		hasRequests := reply.Requests != nil
		hasRollouts := reply.Rollouts != nil
		if err != nil || hasRequests == hasRollouts {
			return fmt.Errorf(`it must print one line of JSON with either "requests" or "rollouts", and no NaN, `+
				`but it printed %.80q; other output belongs on stderr`, line)
		}
		return nil
	}
	if err := e.program.Ask(encodeExecLine(step, round, rows), step.Timeout, decode); err != nil {
		return execReply{}, err
	}
	if reply.Rollouts != nil {
		// An extra line of output would be read as the reply to the next message. Check for one now, before update
		// trains on the rows.
		return reply, child.Settle(e.program)
	}
	return reply, nil
}

func encodeExecLine(step *Step, round int, rows *format.Batch) []byte {
	list := make([]any, rows.Len())
	for i := range list {
		list[i] = rows.Row(i)
	}
	state, _ := json.Marshal(step.State) // The state came from JSON, so this cannot fail. Nil becomes null.
	line := fmt.Appendf(nil, `{"step":%d,"round":%d,"state":%s,"rows":`, step.Number, round, state)
	line = format.AppendJSON(line, list)
	return append(line, '}')
}

package rounds

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

// mostRounds turns a program that never finishes a step into an error.
const mostRounds = 1000

// Spelled is spec with exec:CMD written as a setting, so that CMD needs no quotes of its own.
func Spelled(spec string) string {
	if command, found := strings.CutPrefix(spec, "exec:"); found && !strings.HasPrefix(command, "command=") {
		return `exec:command="` + strings.ReplaceAll(command, `"`, `""`) + `"`
	}
	return spec
}

// A program is a rule that answers each line of rows with a line of requests, or of the step's rollouts.
type program struct {
	command  string
	dialogue *child.Dialogue
}

type reply struct{ Requests, Rollouts, State json.RawMessage }

func external(command string) (Rule, error) {
	if command == "" {
		return Rule{}, errors.New("it needs a command, as in 'exec:python3 rule.py'")
	}
	p := &program{command: command}
	return Rule{Remembers: true, Make: p.step, Close: func() {
		if p.dialogue != nil {
			p.dialogue.Stop(child.ExitTime)
		}
	}}, nil
}

func (p *program) step(s *Step) (*format.Batch, error) {
	rows := s.Prompts
	for round := range mostRounds {
		r, err := p.ask(s, round, rows)
		if err != nil {
			return nil, fmt.Errorf("the rule %q, in round %d of step %d: %w", p.command, round, s.Number, err)
		}
		if r.State != nil {
			s.State = r.State
		}
		if r.Rollouts != nil {
			return parseRows(r.Rollouts, "the rule's rollouts")
		}
		if rows, err = parseRows(r.Requests, "the rule's requests"); err == nil {
			rows, err = s.Round(rows)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the rule %q has not finished step %d in %d rounds", p.command, s.Number, mostRounds)
}

func (p *program) ask(s *Step, round int, rows *format.Batch) (r reply, err error) {
	if p.dialogue == nil {
		if p.dialogue, err = child.StartShell("it", p.command); err != nil {
			return r, err
		}
		p.dialogue.MaxReplyBytes = 1 << 30
	}
	list := make([]any, rows.Len())
	for i := range list {
		list[i] = rows.Row(i)
	}
	state, _ := json.Marshal(s.State) // it came from JSON; nil becomes null
	request := fmt.Appendf(nil, `{"step":%d,"round":%d,"state":%s,"rows":`, s.Number, round, state)
	request = append(format.AppendJSON(request, list), '}')
	err = p.dialogue.Ask(request, s.Timeout, func(line []byte) error {
		if err := json.Unmarshal(line, &r); err != nil || (r.Requests == nil) == (r.Rollouts == nil) {
			return fmt.Errorf(`it must print one line of JSON with either "requests" or "rollouts", and no NaN, `+
				`but it printed %.80q; other output belongs on stderr`, line)
		}
		return nil
	})
	if err == nil && r.Rollouts != nil {
		err = child.Settle(p.dialogue) // before the step leaves for update
	}
	return r, err
}

// parseRows reads a JSON object, or a list of them.
func parseRows(text []byte, name string) (*format.Batch, error) {
	return readAll(bytes.NewReader(text), name)
}

func readAll(from io.Reader, name string) (*format.Batch, error) {
	reader := format.NewReader(from, name)
	defer reader.Close()
	var parts []*format.Batch
	for {
		part, err := reader.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, format.ErrEmpty) {
			return format.Concat(parts...), nil
		} else if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
}

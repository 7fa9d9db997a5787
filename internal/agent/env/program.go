package env

// This file runs a user's program as an environment. docs/environments.md has the protocol: the program reads
// a JSON object on each line, and answers with a JSON object on one line.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

// A program is a user's environment. It has a process for each running episode, so that a slow or crashed process
// affects no other episode.
// A process whose episode has ended goes back to the pool.
type program struct {
	pool    *child.Pool
	timeout time.Duration
}

func openProgram(command string, timeout time.Duration) (Environment, error) {
	if strings.TrimSpace(command) == "" {
		return Environment{}, errors.New("the environment exec needs a command, as in 'exec:python3 game.py'")
	}
	startProcess := func() (*child.Dialogue, error) { return child.StartShell("the environment", command) }
	p := &program{pool: &child.Pool{Start: startProcess}, timeout: timeout}
	return Environment{
		Start:   p.start,
		Turns:   defaultTurns,
		Sources: child.ScriptsIn(command),
		Close:   p.pool.Close,
	}, nil
}

func (p *program) start(problem Problem) (Episode, Reply, error) {
	process, err := p.pool.Take()
	if err != nil {
		return Episode{}, Reply{}, err
	}
	e := &programEpisode{program: p, process: process}
	reset := format.Object{
		{Name: "op", Value: "reset"},
		{Name: "seed", Value: problem.Seed},
		{Name: "row", Value: problem.Row.Row(0)},
	}
	first, err := e.askForReply(format.AppendJSON(nil, reset))
	// The episode must be closed even after an error, as it holds the process.
	return Episode{Step: e.step, Score: e.score, Close: e.close}, first, err
}

// A programEpisode is one episode of a program, with the process that plays it.
type programEpisode struct {
	*program
	process *child.Dialogue
	broken  bool // the process has broken the protocol, and cannot be used again
}

func (e *programEpisode) step(a Action) (Reply, error) {
	return e.askForReply(actionRequest("step", a))
}

func (e *programEpisode) score(a Action) (float64, error) {
	answer, err := e.ask(actionRequest("score", a))
	if err != nil {
		return 0, err
	}
	if answer.Reward == nil {
		return 0, errors.New("the environment answered score without a reward")
	}
	return *answer.Reward, nil
}

func (e *programEpisode) close() {
	if e.broken {
		e.pool.Discard(e.process)
		return
	}
	e.pool.Return(e.process)
}

func (e *programEpisode) askForReply(request []byte) (Reply, error) {
	answer, err := e.ask(request)
	if err != nil {
		return Reply{}, err
	}
	return answer.reply()
}

// ask sends one line to the process, and reads its answer.
func (e *programEpisode) ask(request []byte) (programAnswer, error) {
	var answer programAnswer
	err := e.process.Ask(request, e.timeout, answer.parse)
	if err == nil && answer.Done {
		err = child.Settle(e.process)
	}
	if err != nil {
		e.broken = true
	}
	switch {
	case errors.Is(err, child.ErrTimeout):
		err = fmt.Errorf("the environment gave no answer within %v (--env-timeout)", e.timeout)
	case errors.Is(err, child.ErrExtraReply):
		// Earlier episodes of this process may have read the wrong answers, so their rewards cannot be trusted.
		err = FatalError{err}
	case err == nil && answer.Error != "":
		err = fmt.Errorf("the environment says: %.500s", answer.Error)
	}
	return answer, err
}

func actionRequest(op string, a Action) []byte {
	calls := append([]Call{}, a.Calls...) // a list even if it is empty
	// This cannot fail, as the calls' arguments were read as JSON.
	line, _ := json.Marshal(map[string]any{"op": op, "role": a.Role, "action": a.Text, "calls": calls})
	return line
}

// A programAnswer is one line of the program's output.
type programAnswer struct {
	Observation *string
	Messages    json.RawMessage
	Role        string
	Text        string
	Fresh       bool
	Stop        []string
	Tools       []json.RawMessage
	Reward      *float64
	Done        bool
	Rewards     map[string]float64
	Correct     *bool
	Reason      string
	Columns     map[string]any
	Error       string
}

// parse refuses unknown keys, so that a misspelt reward is not mistaken for an answer without a reward.
func (a *programAnswer) parse(line []byte) error {
	*a = programAnswer{}
	line = bytes.TrimSpace(line)
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(a)
	if err == nil && bytes.HasPrefix(line, []byte("{")) {
		return nil
	}
	problem := "it is no object"
	if err != nil {
		problem = strings.TrimPrefix(err.Error(), "json: ")
	}
	const example = `{"observation": "...", "reward": 0, "done": false}`
	return fmt.Errorf("the environment wrote %.80q, not an object such as %s (%s); other output belongs on stderr",
		line, example, problem)
}

func (a *programAnswer) reply() (Reply, error) {
	messages, err := parseMessages(a.Messages)
	if err != nil {
		return Reply{}, fmt.Errorf("the environment's messages must be a list of objects with role and content, "+
			"not %.80s", a.Messages)
	}
	if a.Observation != nil {
		messages = append(messages, userMessage(*a.Observation)...)
	}
	columns, err := checkedColumns(a.Columns)
	if err != nil {
		return Reply{}, err
	}
	return Reply{
		Role:     a.Role,
		Messages: messages,
		Fresh:    a.Fresh,
		Text:     a.Text,
		Stop:     a.Stop,
		Tools:    a.Tools,
		Reward:   a.Reward,
		Done:     a.Done,
		Outcome:  Outcome{Rewards: a.Rewards, Correct: a.Correct, Reason: a.Reason, Columns: columns},
	}, nil
}

// parseMessages parses a JSON list with the stream's reader, so that it accepts the same forms as the column messages.
func parseMessages(list json.RawMessage) ([]format.Message, error) {
	if list == nil || string(list) == "null" {
		return nil, nil
	}
	reader := format.NewReader(bytes.NewReader(fmt.Appendf(nil, `{"messages": %s}`, list)), "")
	defer reader.Close()
	row, err := reader.Next()
	if err != nil {
		return nil, err
	}
	conversations, err := format.Messages.Get(row)
	if err != nil {
		return nil, err
	}
	return conversations[0], nil
}

// checkedColumns returns the program's columns in the order of their names.
func checkedColumns(byName map[string]any) (format.Object, error) {
	var columns format.Object
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if !isScalar(byName[name]) || format.Known(name) {
			return nil, fmt.Errorf("the environment's column %.80q must be a number, a boolean or a text, "+
				"under a name that the stream does not use", name)
		}
		columns = append(columns, format.Field{Name: name, Value: byName[name]})
	}
	return columns, nil
}

func isScalar(value any) bool {
	switch value.(type) {
	case float64, bool, string:
		return true
	}
	return false
}

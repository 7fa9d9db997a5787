package env

import (
	"bytes"
	"cmp"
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

// answer is a line from a user's program. docs/environments.md has the meaning of its keys.
type answer struct {
	Observation *string
	Messages    json.RawMessage
	Role, Text  string
	Fresh, Done bool
	Stop        []string
	Tools       []json.RawMessage
	Reward      *float64
	Rewards     map[string]float64
	Correct     *bool
	Reason      string
	Columns     map[string]any
	Error       string
}

// program has a process for each episode that is under way, so that a slow or dead one touches no other.
func program(command string, timeout time.Duration) (Environment, error) {
	if strings.TrimSpace(command) == "" {
		return Environment{}, errors.New("the environment exec needs a command, as in 'exec:python3 game.py'")
	}
	pool := &child.Pool{Start: func() (*child.Dialogue, error) { return child.StartShell("the environment", command) }}
	return Environment{Turns: 10, Sources: child.ScriptsIn(command), Close: pool.Close, Start: func(problem Problem) (Episode, Reply, error) {
		process, err := pool.Take()
		if err != nil {
			return Episode{}, Reply{}, err
		}
		sound := true
		ask := func(request []byte) (a answer, err error) {
			err = process.Ask(request, timeout, func(line []byte) (err error) {
				a, err = readAnswer(line)
				return err
			})
			if err == nil && a.Done {
				err = child.Settle(process)
			}
			switch {
			case errors.Is(err, child.ErrTimeout):
				err = fmt.Errorf("the environment gave no answer within %v (--env-timeout)", timeout)
			case errors.Is(err, child.ErrExtraReply):
				// Earlier episodes of this process may have got each other's answers.
				err = BadRow{err}
			}
			if sound = sound && err == nil; err == nil && a.Error != "" {
				err = fmt.Errorf("the environment says: %.500s", a.Error)
			}
			return a, err
		}
		episode := Episode{
			Step: func(a Action) (Reply, error) { return replyOf(ask(a.request("step"))) },
			Score: func(a Action) (float64, error) {
				scored, err := ask(a.request("score"))
				if err == nil && scored.Reward == nil {
					err = errors.New("the environment answered score without a reward")
				}
				if err != nil {
					return 0, err
				}
				return *scored.Reward, nil
			},
			Close: func() {
				if sound {
					pool.Return(process)
				} else {
					pool.Discard(process)
				}
			},
		}
		first, err := replyOf(ask(format.AppendJSON(nil, format.Object{field("op", "reset"), field("seed", problem.Seed), field("row", problem.Row.Row(0))})))
		return episode, first, err
	}}, nil
}

func (a Action) request(op string) []byte {
	line, _ := json.Marshal(map[string]any{"op": op, "role": a.Role, "action": a.Text, "calls": append([]Call{}, a.Calls...)}) // the arguments were read as JSON
	return line
}

// readAnswer refuses unknown keys, so that a misspelt reward is not taken for none.
func readAnswer(line []byte) (a answer, err error) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&a); err != nil || !bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")) {
		return a, fmt.Errorf(`the environment wrote %.80q, not an object such as {"observation": "...", "reward": 0, "done": false} (%v); other output belongs on stderr`,
			bytes.TrimSpace(line), strings.TrimPrefix(fmt.Sprint(cmp.Or(err, errors.New("it is no object"))), "json: "))
	}
	return a, nil
}

func replyOf(a answer, err error) (Reply, error) {
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{Role: a.Role, Fresh: a.Fresh, Text: a.Text, Stop: a.Stop, Tools: a.Tools, Reward: a.Reward, Done: a.Done, Outcome: Outcome{Rewards: a.Rewards, Correct: a.Correct, Reason: a.Reason}}
	if a.Messages != nil && string(a.Messages) != "null" {
		if reply.Messages, err = chatOf(a.Messages); err != nil {
			return reply, fmt.Errorf("the environment's messages must be a list of objects with role and content, not %.80s", a.Messages)
		}
	}
	if a.Observation != nil {
		reply.Messages = append(reply.Messages, said("user", *a.Observation)...)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Columns)) {
		switch a.Columns[name].(type) {
		case float64, bool, string:
			if !format.Known(name) {
				reply.Columns = append(reply.Columns, field(name, a.Columns[name]))
				continue
			}
		}
		return reply, fmt.Errorf("the environment's column %.80q must be a number, a boolean or a text, under a name that the stream does not use", name)
	}
	return reply, nil
}

func chatOf(messages json.RawMessage) ([]format.Message, error) {
	reader := format.NewReader(bytes.NewReader(fmt.Appendf(nil, `{"messages": %s}`, messages)), "")
	defer reader.Close()
	row, err := reader.Next()
	if err != nil {
		return nil, err
	}
	chats, err := format.Messages.Get(row)
	if err != nil {
		return nil, err
	}
	return chats[0], nil
}

// Package env has what a model acts in: games, tools, other models, and users' own programs.
package env

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
)

// An Environment starts episodes, from any goroutine.
type Environment struct {
	Start   func(Problem) (Episode, Reply, error)
	Turns   int      // the limit, unless the user sets one; helpers' turns do not count
	Helpers []string // roles that never learn; the base model plays them unless it is told otherwise
	Sources []string // files that it depends on
	Close   func()   // may be nil
}

// A Problem is what an episode is about. The rollouts of a group have the same.
type Problem struct {
	Row  *format.Batch // one row
	Seed int64
}

// A BadRow error ends the stage. Any other makes only its episode unscorable.
type BadRow struct{ error }

// An Episode is one run of an environment.
type Episode struct {
	Step func(Action) (Reply, error)
	// Score gives the reward of an action without taking it. Options lists the actions that make sense. Both may be nil.
	Score   func(Action) (float64, error)
	Options func() []string
	Close   func() // may be nil
}

// An Action is one turn by a model.
type Action struct {
	Role, Text string
	Calls      []Call // of tools, in the text
}

// A Call has no Name if it could not be read.
type Call struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// A Reply says who acts next, and what they are shown. A role's first turn follows the row's prompt.
type Reply struct {
	Role     string
	Messages []format.Message
	Fresh    bool // the messages are all that the role sees, but for the prompt's system message
	// Text goes inside the role's turn: at its start if there are messages, and else after what the role last wrote.
	Text    string
	Advice  bool     // a helper wrote Text
	Stop    []string // end the turn
	Tokens  int      // the most for the turn; 0 is no limit
	Tools   []json.RawMessage
	Reward  *float64 // for the last turn that was not a helper's
	Done    bool
	Outcome // so far, as a limit may end the episode at any turn
}

// An Outcome's fields stand until a later one sets them.
type Outcome struct {
	Rewards map[string]float64 // by role, where "" is any; without them each role gets the sum of its turns' rewards
	Correct *bool
	Reason  string
	Columns format.Object // numbers, booleans and texts
}

// Merge takes in a later outcome.
func (o *Outcome) Merge(later Outcome) {
	if later.Rewards != nil {
		o.Rewards = later.Rewards
	}
	if later.Correct != nil {
		o.Correct = later.Correct
	}
	if later.Reason != "" {
		o.Reason = later.Reason
	}
	for _, field := range later.Columns {
		o.Columns = append(slices.DeleteFunc(o.Columns, func(old format.Field) bool { return old.Name == field.Name }), field)
	}
}

// Shown is a conversation after the reply's messages. A user's message that follows another joins it, as many templates want turns to alternate.
func (r Reply) Shown(before []format.Message) []format.Message {
	shown := slices.Clone(before)
	if r.Fresh {
		shown = slices.DeleteFunc(shown, func(m format.Message) bool {
			return m.Role != "system" || len(r.Messages) > 0 && r.Messages[0].Role == "system"
		})
	}
	for _, m := range r.Messages {
		if last := len(shown) - 1; last >= 0 && shown[last].Role == "user" && m.Role == "user" {
			shown[last].Content += "\n\n" + m.Content
		} else {
			shown = append(shown, m)
		}
	}
	return shown
}

func said(role, text string) []format.Message { return []format.Message{{Role: role, Content: text}} }

// Open takes a name of the table, or exec:CMD. Timeout is for each answer of that.
func Open(spec string, timeout time.Duration) (Environment, error) {
	if command, found := strings.CutPrefix(spec, "exec:"); found {
		return program(command, timeout)
	}
	return Table.New(spec)
}

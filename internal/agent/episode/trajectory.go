package episode

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
)

// InlineRole is the role, in a trajectory's turns, of text that the environment put inside the model's turn.
const InlineRole = "environment"

// A Trajectory is what one role has seen and written in one conversation. It becomes a row.
type Trajectory struct {
	Role    string
	Opening []format.Message // the messages before the first turn; nil if the prompt is raw text
	Tools   string           // the schemas on offer, as a JSON list
	Turns   []format.Message // all messages after the opening
	Rewards []float32        // the reward of each of the role's turns; 0 for a turn without a reward
	Length  int              // len(Tokens), or for a ChatModel the server's count of the sampled tokens

	// The other fields are empty for a [ChatModel].
	Prompt []int32
	Tokens []int32
	Spans  []int32 // the start and the end in Tokens of each of the role's turns
	// These have a value for each of Tokens. A token that was not sampled has a log-probability and entropy of 0.
	LogProbs []float32
	Entropy  []float32
	Mask     []bool // the loss uses the token
	ByHelper []bool // a helper's model wrote the token
	// StartsInReasoning says that the reasoning was already open when the role began its last turn.
	StartsInReasoning bool
	StartsInChannel   string // the header of that reasoning, if it is in a channel
	// Routes has the experts that each token used, or "" if they are not known. It may end early.
	Routes []string

	player       Player
	conversation conversation
	limit        int  // the largest Length that is allowed
	truncated    bool // a limit ended the last turn
}

// A Model takes a role's turns. It is a [TokenModel] or a [ChatModel].
type Model interface {
	newConversation(t *Trajectory, seed uint64) conversation
}

// A conversation keeps one trajectory in the form that its model reads, and samples its turns.
type conversation interface {
	// open makes the prompt from the episode's input and the environment's first reply to this role.
	open(input Input, first env.Reply) error
	// canContinueTurn reports whether text can be added to the model's last turn.
	canContinueTurn() bool
	// observe adds a later reply.
	observe(reply env.Reply) error
	// sample has the model take a turn. Truncated says that the turn reached maxTokens.
	sample(ctx context.Context, maxTokens int, stops []string) (action env.Action, truncated bool, err error)
	close(ctx context.Context)
}

var errNeedsChat = errors.New("tools, and a server's own model, need a chat, and the prompt is raw text; " +
	"leave out --raw")

func newTrajectory(role string, player Player, seed uint64, limit int) *Trajectory {
	t := &Trajectory{Role: role, player: player, limit: limit}
	t.conversation = player.Model.newConversation(t, seed)
	return t
}

// Completion returns the role's own turns, with a newline between them.
func (t *Trajectory) Completion() string {
	var own []string
	for _, turn := range t.Turns {
		if turn.Role == "assistant" {
			own = append(own, turn.Content)
		}
	}
	return strings.Join(own, "\n")
}

// tokensLeft returns how many more tokens the trajectory may get.
func (t *Trajectory) tokensLeft() int { return t.limit - t.Length }

// open chooses the tools and makes the prompt. The environment's tools take precedence. If it offers none, a trained
// role gets the row's tools, and any other role gets no tools.
func (t *Trajectory) open(input Input, first env.Reply) error {
	switch {
	case first.Tools != nil:
		tools, err := json.Marshal(first.Tools)
		if err != nil {
			return err
		}
		t.Tools = string(tools)
	case t.player.Trained:
		t.Tools = input.Tools
	}
	return t.conversation.open(input, first)
}

// observe shows the role the reply to its last turn.
func (t *Trajectory) observe(reply env.Reply) error {
	if len(reply.Messages) == 0 && reply.Text == "" {
		return errors.New("the environment's reply has nothing to show, and does not end the episode")
	}
	// Text cannot be appended to a turn that has been closed, so it becomes a user's message.
	if len(reply.Messages) == 0 && !t.conversation.canContinueTurn() {
		reply.Messages = []format.Message{{Role: "user", Content: reply.Text}}
		reply.Text = ""
	}
	t.Turns = append(t.Turns, reply.Messages...)
	return t.conversation.observe(reply)
}

// addOwnTurn records a turn by the role, which has no reward yet.
func (t *Trajectory) addOwnTurn(turn format.Message) {
	t.Turns = append(t.Turns, turn)
	t.Rewards = append(t.Rewards, 0)
}

// startsAsRawText reports whether a role's conversation begins with a prompt that has no chat messages.
func startsAsRawText(input Input, first env.Reply) bool { return input.Messages == nil && !first.Fresh }

package episode

// This file keeps a conversation as chat messages, for a model behind a server's chat API.
// The server applies the chat template itself, so the trajectory has no tokens.

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// A ChatModel is a [Model] that answers a list of messages with text.
type ChatModel func(ctx context.Context, request ChatRequest) (server.Completion, error)

// A ChatRequest asks a [ChatModel] for the next turn of a conversation.
type ChatRequest struct {
	Messages  []format.Message
	Tools     string // the tools' schemas, as a JSON list
	Seed      uint64
	MaxTokens int
	Stop      []string
}

func (m ChatModel) newConversation(t *Trajectory, seed uint64) conversation {
	return &chatConversation{Trajectory: t, model: m, seed: seed}
}

// A chatConversation is the [conversation] of a [ChatModel].
type chatConversation struct {
	*Trajectory
	model    ChatModel
	seed     uint64
	messages []format.Message // the conversation in the form that is sent to the server
}

func (c *chatConversation) open(input Input, first env.Reply) error {
	if startsAsRawText(input, first) {
		return errNeedsChat
	}
	c.Opening = first.Shown(input.Messages)
	c.messages = slices.Clone(c.Opening)
	return nil
}

func (c *chatConversation) canContinueTurn() bool { return false }

func (c *chatConversation) observe(reply env.Reply) error {
	// The results answer the calls of the last message, in order.
	firstCall := len(c.messages) - 1
	for i, m := range reply.Messages {
		m.Content = template.WithoutSpecials(m.Content)
		if isToolResult(m) {
			m.More = format.Object{{Name: "tool_call_id", Value: callID(firstCall + i)}}
		}
		c.messages = append(c.messages, m)
	}
	return nil
}

func (c *chatConversation) sample(ctx context.Context, maxTokens int, stops []string) (env.Action, bool, error) {
	position := len(c.messages)
	completion, err := c.model(ctx, ChatRequest{
		Messages:  c.messages,
		Tools:     c.Tools,
		Seed:      c.seed + uint64(position)<<server.UnusedSeedBits,
		MaxTokens: maxTokens,
		Stop:      stops,
	})
	if err != nil {
		return env.Action{}, false, err
	}
	c.Length += max(1, completion.Length) // some servers count no tokens

	action := env.Action{Role: c.Role, Text: completion.Text}
	if completion.Finish == FinishStop {
		action.Text = withClosingTag(action.Text, stops)
	}
	turn := format.Message{Role: "assistant", Content: action.Text}
	if completion.ToolCalls != "" {
		action.Calls = parseJSONCalls(completion.ToolCalls)
		var calls []any
		for i, call := range action.Calls {
			calls = append(calls, toolCall(callID(position+i), call.Name, cmp.Or(string(call.Arguments), "{}")))
		}
		turn = withToolCalls(turn, calls...)
	}
	c.messages = append(c.messages, turn)
	c.addOwnTurn(turn)
	return action, completion.Finish == FinishLength, nil
}

func (c *chatConversation) close(context.Context) {}

// withClosingTag appends a stop string such as </action> if text has opened that tag and not closed it.
// Some servers leave out the string that they stopped at, and do not say which string it was.
func withClosingTag(text string, stops []string) string {
	for _, stop := range stops {
		name, isClosingTag := strings.CutPrefix(stop, "</")
		if isClosingTag && strings.LastIndex(text, "<"+name) > strings.LastIndex(text, stop) {
			return text + stop
		}
	}
	return text
}

package episode

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// speakInChat has a server take the turn. That renders the conversation itself, so the thread has no tokens.
func (t *Thread) speakInChat(ctx context.Context, most int, stops []string) (a env.Action, cut bool, err error) {
	reply, err := t.player.Chat(ctx, t.chat, t.Tools, t.seed+uint64(len(t.chat))<<33, most, stops)
	if err != nil {
		return a, false, err
	}
	t.Length += max(1, reply.Length)
	a = t.record(withStop(reply.Text, stops, reply.Finish == "stop"))
	turn := format.Message{Role: "assistant", Content: a.Text}
	if reply.ToolCalls != "" {
		var calls []any
		a.Calls = objectCalls(reply.ToolCalls)
		for i, call := range a.Calls {
			function := format.Object{{Name: "name", Value: call.Name}, {Name: "arguments", Value: cmp.Or(string(call.Arguments), "{}")}}
			calls = append(calls, format.Object{{Name: "id", Value: callID(len(t.chat) + i)}, {Name: "type", Value: "function"}, {Name: "function", Value: function}})
		}
		turn.More = format.Object{{Name: "tool_calls", Value: calls}}
	}
	t.chat, t.Turns[len(t.Turns)-1] = append(t.chat, turn), turn
	return a, reply.Finish == "length", nil
}

func callID(number int) string { return fmt.Sprintf("call%05d", number) }

// withStop puts back a closing tag that the server stopped at and left out.
func withStop(text string, stops []string, stopped bool) string {
	for _, stop := range stops {
		if name, isTag := strings.CutPrefix(stop, "</"); isTag && stopped && strings.LastIndex(text, "<"+name) > strings.LastIndex(text, stop) {
			return text + stop
		}
	}
	return text
}

func (t *Thread) hearInChat(messages []format.Message) {
	first := len(t.chat) - 1
	for i, m := range messages {
		if m.Content = template.WithoutSpecials(m.Content); isResult(m) {
			m.More = format.Object{{Name: "tool_call_id", Value: callID(first + i)}}
		}
		t.chat = append(t.chat, m)
	}
}

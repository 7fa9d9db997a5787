package episode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

// A Dialect is how one model's conversations are written. It learns that by rendering examples with the chat template.
type Dialect struct {
	*tokenizer.Tokenizer
	stopIDs []int32
	render  Renderer
	defuse  func(string) string
	syntax  func() *syntax
}

// A Renderer applies a chat template. Open asks for the model's next turn.
type Renderer func(messages []format.Message, tools string, open bool) (string, error)

// NewDialect takes the ids that end a turn.
func NewDialect(t *tokenizer.Tokenizer, stopIDs []int32, render Renderer) *Dialect {
	d := &Dialect{Tokenizer: t, stopIDs: stopIDs, render: render, defuse: t.Defuser(resultOpen, resultClose)}
	d.syntax = sync.OnceValue(d.learnSyntax)
	return d
}

// With returns the dialect of the same model under other settings of its chat template.
func (d *Dialect) With(render Renderer) *Dialect {
	with := *d
	with.render = render
	with.syntax = sync.OnceValue(with.learnSyntax)
	return &with
}

// These stand in examples, where nothing else looks like them.
const (
	someText, someName = "zqText", "zqName"
	firstKey, lastKey  = "zqKeyA", "zqKeyB"
	firstValue         = "zqValueA"
	lastValue          = "zqValueB"
)

var question = format.Message{Role: "user", Content: "?"}

// renderAll writes tools in a common way of its own, if the template knows nothing of them.
func (d *Dialect) renderAll(messages []format.Message, tools string, open bool) (string, error) {
	if (tools != "" || slices.ContainsFunc(messages, isResult)) && d.syntax().foreign {
		messages, tools = withoutTools(messages, tools), ""
		if _, err := d.render([]format.Message{{Role: "system", Content: "?"}, question}, "", true); err != nil && messages[0].Role == "system" {
			messages[0].Role = "user" // as this template takes no system message
			messages = env.Reply{Messages: messages}.Shown(nil)
		}
	}
	return d.render(messages, tools, open)
}

func isResult(m format.Message) bool { return m.Role == "tool" }

// defused keeps what an environment says from ending its turn, or starting another.
func (d *Dialect) defused(messages []format.Message) []format.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		messages[i].Content = d.defuse(messages[i].Content)
	}
	return messages
}

// untilStop splits text at the first token that ends a turn.
func (d *Dialect) untilStop(text string) (before, rest string) {
	end := len(text)
	for _, id := range d.stopIDs {
		if stop := d.Decode([]int32{id}, false); stop != "" && strings.Contains(text[:end], stop) {
			end = strings.Index(text, stop)
		}
	}
	return text[:end], text[end:]
}

// between is the tokens from the end of the model's turn to the start of its next. Stopped says that it wrote its own stop token.
// The turn itself is not rendered again: a template may rewrite it, and its text may not give the same ids.
func (d *Dialect) between(messages []format.Message, tools string, stopped bool) ([]int32, error) {
	turn, anchor := format.Message{Role: "assistant", Content: someText}, someText
	if messages = d.defused(messages); isResult(messages[0]) && !d.syntax().foreign {
		var calls []any
		for i := 0; i < len(messages) && isResult(messages[i]); i++ {
			id := callID(i)
			name, _ := messages[i].More.Get("name")
			anchor, calls = fmt.Sprint(lastValue, i), append(calls, exampleCall(id, cmp.Or[any](name, someName), fmt.Sprint(lastValue, i)))
			messages[i].More = append(format.Object{{Name: "tool_call_id", Value: id}}, messages[i].More...)
		}
		turn = format.Message{Role: "assistant", More: format.Object{{Name: "tool_calls", Value: calls}}}
	}
	text, err := d.renderAll(append([]format.Message{question, turn}, messages...), tools, true)
	if err != nil {
		return nil, err
	}
	_, after, found := strings.Cut(text, anchor)
	if !found {
		return nil, errors.New("the chat template leaves out earlier turns")
	}
	if _, rest := d.untilStop(after); rest != "" {
		if ids := d.Encode(rest, false); stopped && slices.Contains(d.stopIDs, ids[0]) {
			return ids[1:], nil
		}
		after = rest
	}
	return d.Encode(after, false), nil
}

// write is the text of an assistant's message, as the model would write it.
func (d *Dialect) write(m format.Message, tools string) (string, error) {
	if _, calls := m.More.Get("tool_calls"); !calls {
		return m.Content, nil
	}
	before, beforeErr := d.renderAll([]format.Message{question}, tools, true)
	whole, err := d.renderAll([]format.Message{question, m}, tools, false)
	text, _ := d.untilStop(whole[parting(before, whole):])
	return text, cmp.Or(beforeErr, err)
}

// endOfTurn is the stop token that the template writes after the model's turn.
func (d *Dialect) endOfTurn(inChat bool) int32 {
	text, _ := d.render([]format.Message{question, {Role: "assistant", Content: someText}}, "", false) // without one, any stop token will do
	_, after, _ := strings.Cut(text, someText)
	if _, rest := d.untilStop(after); rest != "" && inChat {
		return d.Encode(rest, false)[0]
	}
	return d.stopIDs[len(d.stopIDs)-1]
}

// parting is where two renderings begin to differ. A tag that they only start alike, such as <think> and <tool_call>, is not cut.
func parting(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	if opened := strings.LastIndex(a[:n], "<"); n < len(a) && opened > strings.LastIndex(a[:n], ">") {
		return opened
	}
	return len(strings.ToValidUTF8(a[:n], ""))
}

func commonSuffix(a, b string) string {
	for !strings.HasSuffix(b, a) {
		a = a[1:]
	}
	return strings.ToValidUTF8(a, "")
}

package episode

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

// A ChatFormat knows how one model's conversations are written: what stands between two turns, and what a tool
// call looks like. It has no table of model families. It renders small examples with the model's own chat
// template, and infers the format from the rendered text. It is safe for concurrent use.
type ChatFormat struct {
	tokenizer *tokenizer.Tokenizer
	stopIDs   []int32
	render    Renderer
	// escape breaks up special tokens in an environment's text, so that the text cannot end a turn or start another.
	escape     func(string) string
	callSyntax func() *callSyntax // infers the syntax once, on first use
}

// A Renderer applies a chat template. Tools is a JSON list of schemas, or empty.
// AddGenerationPrompt has the text end where the model's next turn begins, as in transformers.
type Renderer func(messages []format.Message, tools string, addGenerationPrompt bool) (string, error)

// The values of a Renderer's last argument.
const (
	withGenerationPrompt    = true
	withoutGenerationPrompt = false
)

// The examples are made of these placeholders, which no template writes of its own accord.
const (
	exampleText        = "zqText"
	exampleTool        = "zqName"
	exampleFirstKey    = "zqKeyA"
	exampleFirstValue  = "zqValueA"
	exampleSecondKey   = "zqKeyB"
	exampleSecondValue = "zqValueB"
)

var (
	exampleQuestion = format.Message{Role: "user", Content: "?"}
	exampleAnswer   = format.Message{Role: "assistant", Content: exampleText}
)

// NewChatFormat returns the format of a model. StopIDs are the tokens that end its turn, as [WithEndOfTurn]
// returns them.
func NewChatFormat(t *tokenizer.Tokenizer, stopIDs []int32, render Renderer) *ChatFormat {
	f := &ChatFormat{tokenizer: t, stopIDs: stopIDs, escape: t.Defuser(resultOpen, resultClose)}
	return f.WithRenderer(render)
}

// WithRenderer returns the format of the same model under other variables for its chat template.
func (f *ChatFormat) WithRenderer(render Renderer) *ChatFormat {
	other := *f
	other.render = render
	other.callSyntax = sync.OnceValue(other.learnCallSyntax)
	return &other
}

// WithEndOfTurn adds to a model's stop ids the special token with which its chat template closes the model's turn.
// A base model's stop ids may lack that token: Qwen's base models stop at <|endoftext|>, while their template writes
// <|im_end|>.
func WithEndOfTurn(stopIDs []int32, t *tokenizer.Tokenizer, render Renderer) []int32 {
	ids := t.Encode(strings.TrimSpace(textAfterAnswer(render)), tokenizer.NoAddedSpecials)
	if len(ids) == 0 || !t.IsSpecial(ids[0]) || slices.Contains(stopIDs, ids[0]) {
		return stopIDs
	}
	// The new id goes first, because endOfText uses the last stop id to end raw text.
	return slices.Concat(ids[:1], stopIDs)
}

// textAfterAnswer returns what the template writes after the model's turn. It is empty without a template.
func textAfterAnswer(render Renderer) string {
	text, _ := render([]format.Message{exampleQuestion, exampleAnswer}, "", withoutGenerationPrompt)
	_, after, _ := strings.Cut(text, exampleText)
	return after
}

func (f *ChatFormat) encode(text string) []int32 {
	return f.tokenizer.Encode(text, tokenizer.NoAddedSpecials)
}

func (f *ChatFormat) decode(tokens []int32) string {
	return f.tokenizer.Decode(tokens, tokenizer.KeepSpecials)
}

func (f *ChatFormat) isStop(token int32) bool { return slices.Contains(f.stopIDs, token) }

// endOfText returns the stop token that ends raw text.
func (f *ChatFormat) endOfText() int32 { return f.stopIDs[len(f.stopIDs)-1] }

// endOfTurn returns the stop token that the template writes after the model's turn.
func (f *ChatFormat) endOfTurn() int32 {
	_, fromStop := f.cutAtStop(textAfterAnswer(f.render))
	if fromStop == "" {
		return f.endOfText()
	}
	return f.encode(fromStop)[0]
}

// cutAtStop splits text just before its first stop token. FromStop is empty if text has no stop token.
func (f *ChatFormat) cutAtStop(text string) (before, fromStop string) {
	end := len(text)
	for _, id := range f.stopIDs {
		stop := f.decode([]int32{id})
		if stop != "" && strings.Contains(text[:end], stop) {
			end = strings.Index(text, stop)
		}
	}
	return text[:end], text[end:]
}

// escapeMessages returns a copy of messages whose content is escaped.
func (f *ChatFormat) escapeMessages(messages []format.Message) []format.Message {
	escaped := slices.Clone(messages)
	for i := range escaped {
		escaped[i].Content = f.escape(escaped[i].Content)
	}
	return escaped
}

// renderWithTools applies the chat template. If the template does not support tools, the schemas, calls and results
// are first rewritten as plain text.
func (f *ChatFormat) renderWithTools(
	messages []format.Message, tools string, addGenerationPrompt bool,
) (string, error) {
	usesTools := tools != "" || slices.ContainsFunc(messages, isToolResult)
	if !usesTools || !f.callSyntax().templateLacksTools {
		return f.render(messages, tools, addGenerationPrompt)
	}
	plain := toolsAsPlainText(messages, tools)
	if plain[0].Role == "system" && !f.takesSystemMessage() {
		plain = systemAsUser(plain)
	}
	return f.render(plain, "", addGenerationPrompt)
}

func (f *ChatFormat) takesSystemMessage() bool {
	_, err := f.render([]format.Message{{Role: "system", Content: "?"}, exampleQuestion}, "", withGenerationPrompt)
	return err == nil
}

// tokensBetweenTurns returns the tokens from the end of the model's turn, through messages, to the start of its
// next turn. EndedAtStop says that the model has already written the token that closes its turn.
//
// The model's real turn is not rendered again, because a template may rewrite it, and its text may not give the
// same ids. An example turn is rendered in its place, and the text up to the end of that example turn is cut off.
func (f *ChatFormat) tokensBetweenTurns(messages []format.Message, tools string, endedAtStop bool) ([]int32, error) {
	messages = f.escapeMessages(messages)
	standIn := exampleAnswer
	lastPlaceholder := exampleText
	if isToolResult(messages[0]) && !f.callSyntax().templateLacksTools {
		standIn, lastPlaceholder = callsAnsweredBy(messages)
	}
	conversation := slices.Concat([]format.Message{exampleQuestion, standIn}, messages)
	text, err := f.renderWithTools(conversation, tools, withGenerationPrompt)
	if err != nil {
		return nil, err
	}
	_, after, found := strings.Cut(text, lastPlaceholder)
	if !found {
		return nil, errors.New("the chat template leaves out earlier turns")
	}
	_, fromStop := f.cutAtStop(after)
	if fromStop == "" {
		return f.encode(after), nil
	}
	tokens := f.encode(fromStop)
	if endedAtStop && f.isStop(tokens[0]) {
		return tokens[1:], nil
	}
	return tokens, nil
}

// callsAnsweredBy returns an example turn with a call for each tool result that messages begins with, since
// templates check that results match calls. It gives those results the ids of their calls, in place.
func callsAnsweredBy(messages []format.Message) (turn format.Message, lastPlaceholder string) {
	var calls []any
	for i := 0; i < len(messages) && isToolResult(messages[i]); i++ {
		name, _ := messages[i].More.Get("name")
		if name == nil {
			name = exampleTool
		}
		lastPlaceholder = fmt.Sprint(exampleSecondValue, i)
		calls = append(calls, exampleCall(callID(i), name, lastPlaceholder))
		messages[i].More = append(format.Object{{Name: "tool_call_id", Value: callID(i)}}, messages[i].More...)
	}
	return withToolCalls(format.Message{Role: "assistant"}, calls...), lastPlaceholder
}

// assistantText returns an assistant's message, with its tool calls, as the model would write it.
func (f *ChatFormat) assistantText(m format.Message, tools string) (string, error) {
	_, hasCalls := m.More.Get(toolCallsKey)
	if !hasCalls {
		return m.Content, nil
	}
	prompt, err := f.renderWithTools([]format.Message{exampleQuestion}, tools, withGenerationPrompt)
	if err != nil {
		return "", err
	}
	whole, err := f.renderWithTools([]format.Message{exampleQuestion, m}, tools, withoutGenerationPrompt)
	if err != nil {
		return "", err
	}
	text, _ := f.cutAtStop(whole[sharedPrefixLength(prompt, whole):])
	return text, nil
}

// sharedPrefixLength returns where two renderings begin to differ. That is never inside a character, nor inside
// a tag that only starts alike in both, as <think> and <tool_call> do.
func sharedPrefixLength(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	shared := a[:n]
	lastTag := strings.LastIndex(shared, "<")
	endsInsideTag := lastTag > strings.LastIndex(shared, ">")
	if n < len(a) && endsInsideTag {
		return lastTag
	}
	return len(strings.ToValidUTF8(shared, ""))
}

package episode

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

// A ChatFormat knows how one model's conversations are written: what stands between two turns, and what a tool
// call looks like. It has no table of model families. It renders small examples with the model's own chat
// template, and infers the format from the rendered text. It is safe for concurrent use.
type ChatFormat struct {
	tokenizer *tokenizer.Tokenizer
	stopIDs   []int32
	render    Renderer
	escape    Escaper // for an environment's text

	// These are learned from the template once, on first use.
	toolSupport func() toolSupport
	callSyntax  func() *callSyntax
	turnClosers func() []int32 // the tokens that close a turn without calls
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
	exampleResult   = format.Message{
		Role:    "tool",
		Content: "zqResult",
		More:    format.Object{{Name: "name", Value: exampleTool}},
	}
)

// NewChatFormat returns the format of a model. StopIDs are the tokens that end its turn, as [StopIDs]
// returns them.
func NewChatFormat(t *tokenizer.Tokenizer, stopIDs []int32, render Renderer) *ChatFormat {
	f := &ChatFormat{tokenizer: t, stopIDs: stopIDs}
	markers := []string{resultOpen, resultClose}
	for _, id := range stopIDs {
		stop := f.decode([]int32{id})
		if t.HasAddedToken(stop) { // some tokenizers do not mark their stop tokens as special
			markers = append(markers, stop)
		}
	}
	f.escape = t.Defuser(markers...)
	return f.WithRenderer(render)
}

// WithRenderer returns the format of the same model under other variables for its chat template.
func (f *ChatFormat) WithRenderer(render Renderer) *ChatFormat {
	other := *f
	other.render = render
	other.toolSupport = sync.OnceValue(other.learnToolSupport)
	other.callSyntax = sync.OnceValue(other.learnCallSyntax)
	other.turnClosers = sync.OnceValue(func() []int32 { return []int32{other.endOfTurn(), other.closerOfEarlierTurn()} })
	return &other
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

// renderWithTools applies the chat template. Any schemas, calls and results that the template does not support are
// first rewritten into a form that it does.
func (f *ChatFormat) renderWithTools(
	messages []format.Message, tools string, addGenerationPrompt bool,
) (string, error) {
	if tools == "" && !slices.ContainsFunc(messages, isToolResult) {
		return f.render(messages, tools, addGenerationPrompt)
	}
	support := f.toolSupport()
	if !support.none {
		messages, tools = support.adapt(messages, tools)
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

// A pastTurn is what the tokens after a model's turn depend on.
type pastTurn struct {
	stop  int32 // the stop token that the model ended the turn with, or noToken
	calls []env.Call
}

// tokensBetweenTurns returns the tokens from the end of the model's turn, through messages, to the start of its
// next turn.
//
// The model's real turn is not rendered again, because a template may rewrite it, and its text may not give the
// same ids. An example turn is rendered in its place, and the text up to the end of that example turn is cut off.
func (f *ChatFormat) tokensBetweenTurns(last pastTurn, messages []format.Message, tools string) ([]int32, error) {
	messages = f.escape.Messages(messages)
	standIn := exampleAnswer
	lastPlaceholder := exampleText
	if isToolResult(messages[0]) && !f.toolSupport().none {
		standIn, lastPlaceholder = callsAnsweredBy(messages, last.calls)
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
	tokens := f.encode(cmp.Or(fromStop, after))
	if len(tokens) == 0 || last.stop == noToken {
		return tokens, nil
	}
	// A sampled token stays, so any stop token takes the place of the template's closer. It cannot replace Gemma 4's
	// <|tool_response>, which also opens the result.
	if tokens[0] == last.stop || slices.Contains(f.turnClosers(), tokens[0]) {
		return tokens[1:], nil
	}
	return tokens, nil
}

// writeCalls returns an assistant's message with tool calls as the model would write it, and the token that ends it.
func (f *ChatFormat) writeCalls(m format.Message, tools string) (text string, stop int32, err error) {
	prompt, err := f.renderWithTools([]format.Message{exampleQuestion}, tools, withGenerationPrompt)
	if err != nil {
		return "", noToken, err
	}
	whole, err := f.renderWithTools([]format.Message{exampleQuestion, m}, tools, withoutGenerationPrompt)
	if err != nil {
		return "", noToken, err
	}
	text, _ = f.cutAtStop(whole[sharedPrefixLength(prompt, whole):])
	// A result always follows, so the turn does not end as a conversation's last turn would.
	after, err := f.tokensBetweenTurns(pastTurn{stop: noToken}, []format.Message{exampleResult}, tools)
	if len(after) > 0 && f.isStop(after[0]) {
		return text, after[0], nil
	}
	return text, f.endOfTurn(), err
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

package episode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
)

// A Player is the model behind a role. It has either a Dialect and Open, or Chat.
type Player struct {
	Learns    bool // its threads become rows
	MaxTokens int  // of each thread, if it does not learn

	Dialect *Dialect
	Context int
	Open    func(ctx context.Context, prompt []int32, seed uint64, limit int) Stream

	Chat func(ctx context.Context, messages []format.Message, tools string, seed uint64, most int, stops []string) (server.Completion, error)
}

// A Stream samples the turns of one thread.
type Stream interface {
	// Continue is given all of the thread's tokens so far, and returns those that follow.
	Continue(ctx context.Context, tokens []int32, most int, stops []string) (Sampled, error)
	Close(ctx context.Context)
}

// Sampled is the tokens of a turn. Either list may be nil.
type Sampled struct {
	Tokens            []int32
	LogProbs, Entropy []float32
	Cut               bool // by the limit
}

// A Thread is what one role has seen and written in one context.
type Thread struct {
	Role    string
	Opening []format.Message // nil for a raw prompt
	Tools   string
	Turns   []format.Message // after the opening
	// Spans has the start and end in Tokens of each of the role's turns, and Rewards has its reward, or 0.
	Spans   []int32
	Rewards []float32

	Prompt, Tokens    []int32
	LogProbs, Entropy []float32
	Mask, Advised     []bool
	Length            int // of Tokens, or what a server says of its turns

	player  *Player
	stream  Stream
	seed    uint64
	limit   int
	stopped bool             // the last turn ended with a stop token
	cut     bool             // a limit ended the last turn
	chat    []format.Message // for a server
}

// InlineRole marks, in Turns, the text that an environment put inside the policy's turn.
const InlineRole = "environment"

var errFull = errors.New("the tokens have run out")

// Completion is the role's own text.
func (t *Thread) Completion() string {
	var own []string
	for _, turn := range t.Turns {
		if turn.Role == "assistant" {
			own = append(own, turn.Content)
		}
	}
	return strings.Join(own, "\n")
}

// open takes the problem's messages, or else its raw prompt.
func (t *Thread) open(s Script, reply env.Reply) (err error) {
	d := t.player.Dialect
	if t.Tools = s.Tools; reply.Tools != nil {
		tools, _ := json.Marshal(reply.Tools) // each was read as JSON
		t.Tools = string(tools)
	} else if !t.player.Learns {
		t.Tools = ""
	}
	if d != nil && t.Tools != "" && d.syntax().unknown {
		return stageError{fmt.Errorf("the chat template writes a tool call as %.200q, which cannot be read back; JSON can, and so can tags around each key and value", d.exampleOfCall())}
	} else if d != nil {
		reply.Messages = d.defused(reply.Messages)
	}
	if s.Messages == nil && !reply.Fresh {
		if d == nil || t.Tools != "" {
			return errors.New("tools, and a server's own model, need a chat, and the prompt is raw text; leave out --raw")
		}
		t.Prompt = slices.Concat(s.Prompt, t.rawTurn(reply.Messages))
	} else if t.Opening = reply.Shown(s.Messages); d == nil {
		t.chat = t.Opening
		return nil
	} else {
		text, err := d.renderAll(t.Opening, t.Tools, true)
		if t.Prompt = d.Encode(text, false); err != nil {
			return err
		}
	}
	if t.limit = min(t.limit, t.player.Context-len(t.Prompt)); t.limit < 1 || len(t.Prompt) == 0 {
		return fmt.Errorf("a prompt has %d tokens, and the model's context holds %d", len(t.Prompt), t.player.Context)
	}
	return t.insert(reply)
}

func (t *Thread) rawTurn(messages []format.Message) []int32 {
	text := ""
	for _, m := range messages {
		text += "\n" + t.player.Dialect.defuse(m.Content) + "\n"
	}
	return t.player.Dialect.Encode(text, false)
}

func (t *Thread) add(tokens Sampled, trained, advised bool) {
	n := len(tokens.Tokens)
	padded := func(values []float32) []float32 { return append(values, make([]float32, n-len(values))...) }
	t.Tokens, t.LogProbs, t.Entropy = append(t.Tokens, tokens.Tokens...), append(t.LogProbs, padded(tokens.LogProbs)...), append(t.Entropy, padded(tokens.Entropy)...)
	t.Mask, t.Advised = append(t.Mask, slices.Repeat([]bool{trained}, n)...), append(t.Advised, slices.Repeat([]bool{advised}, n)...)
	t.Length = len(t.Tokens)
}

// give adds an environment's tokens, if they leave room for one of the role's.
func (t *Thread) give(tokens []int32, advised bool) error {
	if len(t.Tokens)+len(tokens) >= t.limit {
		return errFull
	}
	t.add(Sampled{Tokens: tokens}, false, advised)
	return nil
}

func (t *Thread) insert(reply env.Reply) error {
	if reply.Text == "" {
		return nil
	}
	t.Turns = append(t.Turns, format.Message{Role: InlineRole, Content: reply.Text})
	return t.give(t.player.Dialect.Encode(t.player.Dialect.defuse(reply.Text), false), reply.Advice)
}

// hear shows the role a reply to its last turn.
func (t *Thread) hear(reply env.Reply) (err error) {
	d := t.player.Dialect
	if len(reply.Messages) == 0 && reply.Text == "" {
		return errors.New("the environment's reply has nothing to show, and does not end the episode")
	} else if len(reply.Messages) == 0 && (t.stopped || d == nil) { // there is no turn to go on with
		reply.Messages, reply.Text = []format.Message{{Role: "user", Content: reply.Text}}, ""
	}
	if t.Turns = append(t.Turns, reply.Messages...); d == nil {
		t.hearInChat(reply.Messages)
		return nil
	}
	var tokens []int32
	if t.Opening == nil {
		tokens = t.rawTurn(reply.Messages)
	} else if len(reply.Messages) > 0 {
		tokens, err = d.between(reply.Messages, t.Tools, t.stopped)
	}
	if err == nil {
		err = t.give(tokens, false)
	}
	if err != nil {
		return err
	}
	return t.insert(reply)
}

// speak takes a turn. Cut says that the limit ended it.
func (t *Thread) speak(ctx context.Context, most int, stops []string) (a env.Action, cut bool, err error) {
	if t.player.Dialect == nil {
		return t.speakInChat(ctx, most, stops)
	}
	if t.stream == nil {
		t.stream = t.player.Open(ctx, t.Prompt, t.seed, t.limit)
	}
	turn, err := t.stream.Continue(ctx, t.Tokens, most, stops)
	if err != nil {
		return a, false, err
	}
	return t.take(turn, true), turn.Cut, nil
}

// take makes some tokens the role's turn.
func (t *Thread) take(turn Sampled, trained bool) env.Action {
	d, own := t.player.Dialect, turn.Tokens
	t.Spans = append(t.Spans, int32(len(t.Tokens)), int32(len(t.Tokens)+len(own)))
	t.add(turn, trained, false)
	if t.stopped = slices.Contains(d.stopIDs, own[len(own)-1]); t.stopped {
		own = own[:len(own)-1]
	}
	a := t.record(d.Decode(own, false))
	if t.Tools != "" {
		a.Calls = d.syntax().calls(a.Text, t.Tools)
	}
	return a
}

func (t *Thread) record(text string) env.Action {
	t.Turns, t.Rewards = append(t.Turns, format.Message{Role: "assistant", Content: text}), append(t.Rewards, 0)
	return env.Action{Role: t.Role, Text: text}
}

// recite gives the tokens that the role would write for a message. It ends with a stop token, unless a stop string would come first.
func (t *Thread) recite(m format.Message, stops []string) ([]int32, error) {
	d := t.player.Dialect
	text, err := d.write(m, t.Tools)
	tokens := d.Encode(text, false)
	if !slices.ContainsFunc(stops, func(stop string) bool { return strings.HasSuffix(text, stop) }) {
		tokens = append(tokens, d.endOfTurn(t.Opening != nil))
	}
	return tokens, err
}

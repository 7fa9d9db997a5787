package policy

import (
	"errors"
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/hf/chat"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

// Text turns rows into the base model's tokens, and back.
type Text struct {
	*tokenizer.Tokenizer
	template *chat.Template
	options  chat.Options
}

// Text reads the tokenizer and the chat template. Args is --template-args.
func (s Source) Text(args string) (*Text, error) {
	tok, err := tokenizer.Load(s.Base.Model.Dir)
	if err != nil {
		return nil, err
	}
	template, err := chat.Load(s.Base.Model.Dir)
	return &Text{tok, template, chat.Options{Args: []byte(args), Now: s.Today(), Continue: true}}, err
}

// WithArgs returns t with a row's own variables for the chat template.
func (t *Text) WithArgs(args format.Object) *Text {
	with := *t
	with.options.Args = []byte(MergeArgs(string(t.options.Args), args))
	return &with
}

// Prompts gives each row's messages, else its prompt, as tokens. It is nil for a row with neither.
func (t *Text) Prompts(b *format.Batch) ([][]int32, error) {
	messages, noMessages, messagesErr := format.Messages.Optional(b)
	tools, _, toolsErr := format.Tools.Optional(b)
	if err := errors.Join(messagesErr, toolsErr); err != nil {
		return nil, err
	}
	ids := make([][]int32, b.Len())
	for i := range ids {
		if err := CheckTextOnly(b, i); err != nil {
			return nil, err
		}
		args, err := format.TemplateArgs(b, i)
		if err != nil {
			return nil, err
		}
		var prompt chat.Prompt
		switch {
		case !noMessages[i] && len(messages[i]) > 0:
			prompt = chat.Prompt{Messages: asJSON(messages[i]), Tools: []byte(tools[i])}
		case b.Value(format.Prompt.Name(), i) == nil:
			continue
		default:
			text, err := format.Prompt.Get(b.Slice(i, i+1))
			if err != nil {
				return nil, fmt.Errorf("%w; pass the data through prompts first", err)
			}
			prompt.Text = text[0]
		}
		encoded, err := t.template.Encode(t.Tokenizer, prompt, t.WithArgs(args).options)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", b.Where(i), err)
		}
		ids[i] = append([]int32{}, encoded...)
	}
	return ids, nil
}

func asJSON(messages []format.Message) []byte {
	turns := make([]any, len(messages))
	for i, turn := range messages {
		turns[i] = turn.Object()
	}
	return format.AppendJSON(nil, turns)
}

// Render applies the chat template. Open asks for the model's next turn, or for the rest of one that the messages end in.
func (t *Text) Render(messages []format.Message, tools string, open bool) (string, error) {
	options := t.options
	options.NoGenerationPrompt = !open
	options.Continue = open
	return t.template.Render(asJSON(messages), []byte(tools), options)
}

// CheckPrompt refuses a prompt that the model cannot read.
func CheckPrompt(ids []int32, vocabulary int) error {
	if ids == nil {
		return errors.New("no prompt: the row needs messages, prompt or prompt_tokens; prompts adds them")
	} else if len(ids) == 0 {
		return errors.New("the prompt is empty")
	}
	return CheckTokens(ids, vocabulary)
}

// CheckTokens refuses ids that the model lacks.
func CheckTokens(ids []int32, vocabulary int) error {
	for _, id := range ids {
		if id < 0 || int(id) >= vocabulary {
			return fmt.Errorf("token %d is outside the model's vocabulary of %d; were these tokens made for another model?", id, vocabulary)
		}
	}
	return nil
}

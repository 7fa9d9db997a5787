package dataset

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/derive"
)

var questionColumns = []string{"messages", "prompt", "question", "problem", "query", "text"}

// quotedTurns matches what pandas and str() make of a list of turns.
var quotedTurns = regexp.MustCompile(`^\[\s*\{\s*['"](role|content)['"]\s*:`)

// A prompt is chat turns, or else raw text.
type prompt struct {
	turns []format.Message
	text  string
}

type promptList []prompt

func (a *Adapter) prompts(b *format.Batch, layouts []layout) (promptList, error) {
	fields := a.findAll(b, questionColumns)
	template, err := bind(a.options.Template, b)
	if err != nil {
		return nil, err
	}
	prompts := make(promptList, b.Len())
	for i := range prompts {
		var p prompt
		var from field
		var value any
		if at := slices.IndexFunc(fields, func(f field) bool { value = f.value(i); return value != nil }); at >= 0 {
			from = fields[at]
			if p, err = a.read(from, i, value); err != nil {
				return nil, err
			}
		} else if template == nil || template.asksQuestion(fields) {
			return nil, noQuestion(b, i, fields)
		}
		worded := layouts[i].word != nil && p.turns == nil && from.name != ""
		if worded {
			p.text = layouts[i].word(row{b, i}, p.text, a.options.Raw)
		}
		if template != nil {
			p = p.withQuestion(template.fill(i, from, p.question()))
		}
		if prompts[i], err = a.shape(p, from, worded); err != nil {
			return nil, fmt.Errorf("%s: %w", b.Where(i), err)
		}
		for _, name := range []string{format.Messages.Name(), format.Prompt.Name()} {
			if !a.changed[name] && (name != from.name || a.rewrites() || worded) && b.Value(name, i) != nil {
				a.changed[name] = true
			}
		}
	}
	return prompts, nil
}

func (a *Adapter) rewrites() bool { return a.options.Template != nil || a.options.System != "" }

func noQuestion(b *format.Batch, i int, fields []field) error {
	if fields == nil {
		return fmt.Errorf("%s: no column of questions (%s); name yours with --column question=NAME; the columns are %s",
			b.Where(i), strings.Join(questionColumns, ", "), columnsOf(b))
	}
	return fmt.Errorf("%s: %q is empty; fill it in or remove the row", b.Where(i), fields[0].name)
}

// read returns a row's prompt as the data has it.
func (a *Adapter) read(f field, i int, v any) (prompt, error) {
	text, isText := v.(string)
	switch v.(type) {
	case []any, format.Object:
	default:
		if !isText || !strings.HasPrefix(text, "[") && f.usual != format.Messages.Name() {
			return prompt{text: derive.AsText(v)}, nil
		}
	}
	// In CSV, turns are JSON in a cell.
	if a.turns.Name() != f.name { // making one takes as long as reading a row
		a.turns = format.NewColumn[[]format.Message](f.name)
	}
	lists, err := a.turns.Get(f.data.Slice(i, i+1))
	switch {
	case err != nil && quotedTurns.MatchString(text):
		return prompt{}, fmt.Errorf("%s: %q holds chat turns as text that cannot be read as turns; save them as a list, in JSON Lines or Parquet", f.data.Where(i), f.name)
	case err != nil && isText && f.usual != format.Messages.Name():
		return prompt{text: text}, nil
	case err != nil:
		return prompt{}, err
	}
	turns := lists[0]
	if n := len(turns); f.usual == format.Messages.Name() && n > 0 && turns[n-1].Role == "assistant" {
		// Supervised data: the reply would give the answer away.
		a.note(fmt.Sprintf("the last turn of %q is the assistant's, and is left out of the prompt", f.name))
		turns, a.changed[f.name] = turns[:n-1], true
	}
	if len(turns) == 0 {
		return prompt{}, fmt.Errorf("%s: %q has no turn to reply to; fill it in or remove the row", f.data.Where(i), f.name)
	}
	return prompt{turns: turns}, nil
}

// lastUser returns the place of the last user turn, or -1.
func (p prompt) lastUser() int {
	for i, turn := range slices.Backward(p.turns) {
		if turn.Role == "user" {
			return i
		}
	}
	return -1
}

func (p prompt) question() string {
	if at := p.lastUser(); at >= 0 {
		return p.turns[at].Content
	}
	return p.text
}

func (p prompt) withQuestion(text string) prompt {
	if p.turns == nil {
		return prompt{text: text}
	}
	turns, at := slices.Clone(p.turns), p.lastUser()
	if at < 0 {
		return prompt{turns: append(turns, format.Message{Role: "user", Content: text})}
	}
	turns[at].Content = text
	return prompt{turns: turns}
}

// shape makes a prompt chat or raw text, as the options and its column say.
func (a *Adapter) shape(p prompt, from field, worded bool) (prompt, error) {
	how := "as chat turns"
	switch {
	case a.options.Raw:
		if p.turns != nil && (len(p.turns) > 1 || p.lastUser() < 0) {
			return p, fmt.Errorf("--raw cannot make one text of the chat turns in %q; leave it out", from.name)
		}
		p, how = prompt{text: p.question()}, "as raw text"
	case p.turns != nil:
	case from.usual == format.Prompt.Name() && !a.rewrites() && !worded:
		how = "as raw text with no chat template, as in TRL (--template {question} makes each a user message)"
	default:
		p, how = prompt{turns: []format.Message{{Role: "user", Content: p.text}}}, "each as a user message"
	}
	if system := a.options.System; system != "" {
		if p.turns[0].Role == "system" {
			a.note("--system replaces the data's own system message")
			p.turns = p.turns[1:]
		}
		p.turns = append([]format.Message{{Role: "system", Content: system}}, p.turns...)
	}
	source := `"` + from.name + `"`
	if from.name == "" {
		source = "--template"
	}
	a.note("prompts from " + source + ", " + how)
	return p, nil
}

// set adds messages, prompt or both, as the rows need.
func (list promptList) set(b *format.Batch) *format.Batch {
	turns, texts := make([][]format.Message, len(list)), make([]string, len(list))
	chat, raw := make([]bool, len(list)), make([]bool, len(list))
	for i, p := range list {
		turns[i], texts[i], chat[i], raw[i] = p.turns, p.text, p.turns != nil, p.turns == nil
	}
	if slices.Contains(chat, true) {
		b = format.Messages.Set(b, turns, raw)
	}
	if slices.Contains(raw, true) {
		b = format.Prompt.Set(b, texts, chat)
	}
	return b
}

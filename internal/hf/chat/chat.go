// Package chat renders a model's own Jinja chat template as transformers does,
// and turns a prompt into token ids.
package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ardanlabs/jinja"

	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

// Template is a model's chat template, or its set of named ones. It is safe for concurrent use.
type Template struct {
	dir         string
	byName      map[string]func() (*jinja.Template, error) // compiled on first use, as raw prompts need none
	namedTokens map[string]string
}

// Prompt is a conversation or, when Messages is empty, raw text.
type Prompt struct {
	Messages []byte // a JSON array of objects; the order of keys reaches the template
	Tools    []byte // a JSON array of tool schemas, or empty
	Text     string
}

// Options are the settings of a rendering. The zero value asks the model for its next turn.
type Options struct {
	Args               []byte    // a JSON object of further template variables, or empty
	Now                time.Time // what strftime_now sees; zero is the clock. A run pins it, to be reproducible
	NoGenerationPrompt bool
	// Continue has the model go on with a last turn that is the assistant's, and not start another.
	// It is transformers' continue_final_message, which TRL sets for such a prompt.
	Continue bool
}

// Load reads the templates of a model folder. Files (chat_template.jinja,
// additional_chat_templates/NAME.jinja) win over tokenizer_config.json.
// A model with no template loads too, and takes raw text only.
func Load(dir string) (*Template, error) {
	config, err := tokenizer.ReadConfig(dir)
	if err != nil {
		return nil, err
	}
	sources, err := templateFiles(dir)
	if err == nil && len(sources) == 0 {
		sources, err = configuredTemplates(config.ChatTemplate)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the chat template of %s: %w", dir, err)
	}
	t := &Template{dir: dir, namedTokens: config.NamedTokens, byName: map[string]func() (*jinja.Template, error){}}
	for name, source := range sources {
		t.byName[name] = sync.OnceValues(func() (*jinja.Template, error) { return jinja.Compile(rewrite(source)) })
	}
	return t, nil
}

func templateFiles(dir string) (map[string]string, error) {
	paths := map[string]string{"default": filepath.Join(dir, "chat_template.jinja")}
	extraDir := filepath.Join(dir, "additional_chat_templates")
	extra, _ := os.ReadDir(extraDir) // few models have this folder
	for _, entry := range extra {
		if name, ok := strings.CutSuffix(entry.Name(), ".jinja"); ok {
			paths[name] = filepath.Join(extraDir, entry.Name())
		}
	}
	sources := map[string]string{}
	for name, path := range paths {
		if source, err := os.ReadFile(path); err == nil {
			sources[name] = strings.TrimPrefix(string(source), "\uFEFF")
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return sources, nil
}

func configuredTemplates(raw json.RawMessage) (map[string]string, error) {
	sources := map[string]string{}
	var single string
	var list []struct{ Name, Template string }
	switch {
	case raw == nil:
	case json.Unmarshal(raw, &single) == nil:
		if single != "" {
			sources["default"] = single
		}
	case json.Unmarshal(raw, &list) == nil:
		for _, entry := range list {
			sources[entry.Name] = entry.Template
		}
	default:
		return nil, errors.New("chat_template in tokenizer_config.json is neither a string nor a list of named templates")
	}
	return sources, nil
}

// Encode returns a prompt's token ids. A conversation gets the special tokens
// that its template writes and no others. Raw text gets those that the
// tokenizer adds, but not a second BOS if it starts with one.
func (t *Template) Encode(tok *tokenizer.Tokenizer, p Prompt, opts Options) ([]int32, error) {
	if len(p.Messages) > 0 {
		text, err := t.Render(p.Messages, p.Tools, opts)
		if err != nil {
			return nil, err
		}
		return tok.Encode(text, false), nil
	}
	ids := tok.Encode(p.Text, true)
	if bos, ok := tok.BOS(); ok && len(ids) > 1 && ids[0] == bos && ids[1] == bos {
		if bare := tok.Encode(p.Text, false); len(bare) < len(ids) {
			return ids[1:], nil
		}
	}
	return ids, nil
}

// Render returns the text of a conversation. messages and tools are as in Prompt.
func (t *Template) Render(messages, tools []byte, opts Options) (text string, err error) {
	vars, err := t.variables(messages, tools, opts)
	if err != nil {
		return "", err
	}
	continued := false
	if opts.Continue {
		if continued, err = markOpenTurn(vars["messages"]); err != nil {
			return "", err
		}
	}
	if continued {
		vars["add_generation_prompt"] = jinja.NewBool(false)
	}
	compile, err := t.choose(!vars["tools"].IsNone())
	if err != nil {
		return "", err
	}
	defer func() {
		if cause := recover(); cause != nil { // the engine panics on some wrong types
			err = fmt.Errorf("the chat template failed: %v", cause)
		}
	}()
	template, err := compile()
	if err != nil {
		return "", fmt.Errorf("the chat template of %s is not supported: %s", t.dir, oneLine(err))
	}
	if text, err = template.RenderValues(vars); err != nil {
		return "", fmt.Errorf("the chat template refuses this conversation: %s", oneLine(err))
	}
	if continued {
		return cutAtOpenTurn(text)
	}
	return text, nil
}

func (t *Template) choose(hasTools bool) (func() (*jinja.Template, error), error) {
	if compile, ok := t.byName["tool_use"]; ok && hasTools {
		return compile, nil
	}
	if compile, ok := t.byName["default"]; ok {
		return compile, nil
	}
	if len(t.byName) == 0 {
		return nil, fmt.Errorf("the model in %s has no chat template: give it plain text with `prompts --raw`, or use its instruction-tuned version", t.dir)
	}
	return nil, fmt.Errorf("the model in %s has the chat templates %q but no default: save one as chat_template.jinja, or use `prompts --raw`",
		t.dir, slices.Sorted(maps.Keys(t.byName)))
}

func (t *Template) variables(messages, tools []byte, opts Options) (map[string]jinja.Value, error) {
	vars := functions(opts.Now)
	for name, token := range t.namedTokens {
		vars[name] = jinja.NewString(token)
	}
	vars["tools"], vars["documents"] = jinja.None(), jinja.None()
	vars["add_generation_prompt"] = jinja.NewBool(!opts.NoGenerationPrompt)
	if len(opts.Args) > 0 {
		args, err := parseJSON(opts.Args)
		if err != nil || !args.IsDict() {
			return nil, errors.New(`--template-args must be a JSON object, such as '{"enable_thinking": false}'`)
		}
		maps.Copy(vars, args.AsDict().Data)
	}
	if len(tools) > 0 {
		list, err := parseJSON(tools)
		if err != nil {
			return nil, fmt.Errorf("tools: %w", err)
		}
		if list.IsList() {
			vars["tools"] = list
		} else if !list.IsNone() {
			return nil, errors.New("tools must be a JSON array of schemas")
		}
	}
	var err error
	vars["messages"], err = parseMessages(messages)
	return vars, err
}

func parseMessages(data []byte) (jinja.Value, error) {
	list, err := parseJSON(data)
	if err != nil {
		return list, fmt.Errorf("messages: %w", err)
	}
	if !list.IsList() || list.AsList().Len() == 0 {
		return list, errors.New("messages must be a list of at least one message")
	}
	for i, item := range list.AsList().Items {
		if !item.IsDict() || !item.AsDict().Data["role"].IsString() {
			return list, fmt.Errorf("message %d has no role", i+1)
		}
		// A table gives every message the fields that any has, and templates ask "'tool_calls' in message".
		// transformers drops null fields too, even content, which a template would write as "None".
		message := item.AsDict()
		maps.DeleteFunc(message.Data, func(_ string, v jinja.Value) bool { return v.IsNone() })
		message.Keys = slices.DeleteFunc(message.Keys, func(key string) bool { return !message.Has(key) })
		// The engine would write nothing where transformers fails.
		if !message.Has("content") && message.Data["role"].AsString() != "assistant" {
			return list, fmt.Errorf("message %d has no content", i+1)
		}
	}
	return list, nil
}

// oneLine keeps a template's own message from breaking the line or driving the terminal.
func oneLine(err error) string {
	return strings.Join(strings.FieldsFunc(err.Error(), func(r rune) bool { return r <= ' ' || r >= 0x7f && r <= 0x9f }), " ")
}

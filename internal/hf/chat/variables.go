package chat

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ardanlabs/jinja"
)

// variables returns everything that a template can refer to.
func (t *Template) variables(messages, tools []byte, opts Options) (map[string]jinja.Value, error) {
	vars := functions(opts.Now)
	for name, token := range t.namedTokens {
		vars[name] = jinja.NewString(token)
	}
	vars["tools"] = jinja.None()
	vars["documents"] = jinja.None()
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

// parseMessages parses a conversation, and checks that each message has what templates rely on.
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
		// Null fields are dropped, as transformers drops them. In a table such as Parquet, every message has all the
		// fields that occur in any message, with null for the missing ones. But templates test "'tool_calls' in
		// message" and would print null content as "None".
		message := item.AsDict()
		maps.DeleteFunc(message.Data, func(_ string, v jinja.Value) bool { return v.IsNone() })
		message.Keys = slices.DeleteFunc(message.Keys, func(key string) bool { return !message.Has(key) })
		// Transformers fails on a message without content, while our engine would silently print nothing.
		if !message.Has("content") && message.Data["role"].AsString() != "assistant" {
			return list, fmt.Errorf("message %d has no content", i+1)
		}
		aliasReasoning(message)
	}
	return list, nil
}

// reasoningFields are the names under which a turn may carry its reasoning, in order of preference.
var reasoningFields = []string{"reasoning_content", "thinking", "reasoning"}

// aliasReasoning gives a turn's reasoning the names that templates read: reasoning_content for most,
// and thinking for gpt-oss. It follows transformers' _alias_reasoning_fields, down to the order of the keys,
// which shows in a template that prints a whole message.
func aliasReasoning(message *jinja.Dict) {
	at := slices.IndexFunc(reasoningFields, message.Has)
	if at < 0 {
		return
	}
	reasoning := message.Data[reasoningFields[at]]
	if !message.Has("thinking") {
		message.Set("thinking", reasoning)
	}
	message.Set("reasoning_content", reasoning)
	others := slices.DeleteFunc(message.Keys, func(key string) bool { return key == "thinking" })
	message.Keys = slices.Insert(others, 0, "thinking")
}

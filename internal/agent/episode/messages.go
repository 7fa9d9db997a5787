package episode

// This file builds the chat messages of tool calls and results.

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
)

// toolCallsKey is the field of an assistant's message that lists its calls.
const toolCallsKey = "tool_calls"

// The tags of the Hermes format, which is used for calls and results if the template does not support tools.
const (
	callOpen    = "<tool_call>"
	callClose   = "</tool_call>"
	resultOpen  = "<tool_response>"
	resultClose = "</tool_response>"
)

func isToolResult(m format.Message) bool { return m.Role == "tool" }

// callID has nine characters, as Mistral's template demands.
func callID(number int) string { return fmt.Sprintf("call%05d", number) }

// toolCall returns a call in the form of OpenAI's API.
func toolCall(id string, name, arguments any) format.Object {
	function := format.Object{{Name: "name", Value: name}, {Name: "arguments", Value: arguments}}
	return format.Object{{Name: "id", Value: id}, {Name: "type", Value: "function"}, {Name: "function", Value: function}}
}

// exampleCall returns a call with two arguments. Its keys and its first value are the example placeholders.
func exampleCall(id string, name any, lastValue string) format.Object {
	arguments := format.Object{
		{Name: exampleFirstKey, Value: exampleFirstValue},
		{Name: exampleSecondKey, Value: lastValue},
	}
	return toolCall(id, name, arguments)
}

func withToolCalls(m format.Message, calls ...any) format.Message {
	m.More = format.Object{{Name: toolCallsKey, Value: calls}}
	return m
}

// callsOf returns the calls in a message's field tool_calls.
func callsOf(m format.Message) []env.Call {
	calls, _ := m.More.Get(toolCallsKey)
	if calls == nil {
		return nil
	}
	return parseJSONCalls(string(format.AppendJSON(nil, calls)))
}

// A template may print a call's name and id next to a bracket of its own, which would complete a special token.
// So a model's choice of them is used only in these forms.
var (
	safeName   = regexp.MustCompile(`^[\pL\pN_./:-]*$`)
	safeCallID = regexp.MustCompile(`^[[:alnum:]]{9}$`)
)

// callsAnsweredBy returns an example turn with a call for each tool result that messages begins with, since
// templates check that results match calls. It gives those results the ids and names of their calls, in place.
// Made holds the calls that the model really made.
func callsAnsweredBy(messages []format.Message, made []env.Call) (turn format.Message, lastPlaceholder string) {
	var calls []any
	for i := 0; i < len(messages) && isToolResult(messages[i]); i++ {
		id := callID(i)
		name := exampleTool
		if i < len(made) {
			name = made[i].Name
			if safeCallID.MatchString(made[i].ID) {
				id = made[i].ID
			}
		}
		named, _ := messages[i].More.Get("name")
		if named != nil {
			name = fmt.Sprint(named)
		}
		if !safeName.MatchString(name) {
			name = "unknown"
		}
		lastPlaceholder = fmt.Sprint(exampleSecondValue, i)
		calls = append(calls, exampleCall(id, name, lastPlaceholder))
		messages[i].More = withField(messages[i].More, "tool_call_id", id)
		if named != nil {
			messages[i].More = withField(messages[i].More, "name", name)
		}
	}
	return withToolCalls(format.Message{Role: "assistant"}, calls...), lastPlaceholder
}

// withField returns a copy of object in which a field has this value.
func withField(object format.Object, name string, value any) format.Object {
	others := slices.DeleteFunc(slices.Clone(object), func(f format.Field) bool { return f.Name == name })
	return append(others, format.Field{Name: name, Value: value})
}

// toolsAsPlainText rewrites a conversation for a template that does not support tools. The schemas go into the system
// message, each call into the text of its turn, and each result into a user's message.
func toolsAsPlainText(messages []format.Message, tools string) []format.Message {
	var plain []format.Message
	if tools != "" {
		system := describeTools(tools)
		if messages[0].Role == "system" {
			system = messages[0].Content + "\n\n" + system
			messages = messages[1:]
		}
		plain = append(plain, format.Message{Role: "system", Content: system})
	}
	for _, m := range messages {
		plain = env.AppendMessages(plain, asPlainMessage(m))
	}
	return plain
}

func describeTools(tools string) string {
	text := "You can call these tools:"
	for _, schema := range functionSchemas(tools) {
		text += "\n" + schema
	}
	return text + "\nTo call one, reply " + callOpen + `{"name": ..., "arguments": {...}}` + callClose
}

func asPlainMessage(m format.Message) format.Message {
	content := m.Content
	for _, call := range callsOf(m) {
		content += fmt.Sprintf(`%s{"name": %q, "arguments": %s}%s`, callOpen, call.Name, call.Arguments, callClose)
	}
	if isToolResult(m) {
		return format.Message{Role: "user", Content: resultOpen + "\n" + content + "\n" + resultClose}
	}
	return format.Message{Role: m.Role, Content: content}
}

// systemAsUser moves the system message, messages[0], to the start of the first user message.
func systemAsUser(messages []format.Message) []format.Message {
	messages = slices.Clone(messages)
	messages[0].Role = "user"
	return env.AppendMessages(nil, messages...)
}

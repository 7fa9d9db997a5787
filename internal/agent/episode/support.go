package episode

// This file makes up for what a chat template cannot do with tools.

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
)

// A toolSupport says which parts of a conversation with tools a template cannot render by itself.
// The zero value is that of a template which renders them all.
type toolSupport struct {
	// none says that the template shows no schemas, or no results. Then all is written as plain text.
	none bool
	// inSystemMessage says that the template takes the schemas from a field of the system message, as Phi-4-mini's does.
	inSystemMessage bool
	// writeCalls is set if the template leaves out a turn's tool_calls, and expects them in its text.
	writeCalls func([]env.Call) string
}

// exampleTools offers a tool whose name no template writes of its own accord.
const (
	offeredTool  = "zqOffered"
	exampleTools = `[{"type": "function", "function": {"name": "` + offeredTool + `", "description": "?", ` +
		`"parameters": {"type": "object", "properties": {}, "required": []}}}]`
)

// learnToolSupport finds out which parts of an example the template shows.
func (f *ChatFormat) learnToolSupport() toolSupport {
	var support toolSupport
	shows := func(placeholder string, messages ...format.Message) bool {
		adapted, tools := support.adapt(messages, exampleTools)
		text, err := f.render(adapted, tools, withoutGenerationPrompt)
		return err == nil && strings.Contains(text, placeholder)
	}
	if !shows(offeredTool, exampleQuestion) {
		support.inSystemMessage = true
	}
	if !shows(offeredTool, exampleQuestion) {
		return toolSupport{none: true}
	}
	result := []format.Message{exampleResult}
	call, _ := callsAnsweredBy(result, nil)
	if shows(exampleTool, exampleQuestion, call) {
		return support
	}
	support.writeCalls = f.conventionalCalls()
	if !shows(exampleResult.Content, exampleQuestion, call, result[0]) {
		return toolSupport{none: true}
	}
	return support
}

// adapt rewrites a conversation and its schemas into the form that the template renders.
func (s toolSupport) adapt(messages []format.Message, tools string) ([]format.Message, string) {
	messages = slices.Clone(messages)
	if s.writeCalls != nil {
		for i := range messages {
			messages[i] = withCallsInText(messages[i], s.writeCalls)
		}
	}
	if !s.inSystemMessage || tools == "" {
		return messages, tools
	}
	if messages[0].Role != "system" {
		system := format.Message{Role: "system", Content: "You are a helpful assistant with some tools."}
		messages = slices.Insert(messages, 0, system)
	}
	list := "[" + strings.Join(functionSchemas(tools), ", ") + "]"
	messages[0].More = slices.Concat(messages[0].More, format.Object{{Name: "tools", Value: list}})
	return messages, ""
}

// functionSchemas returns the schema of each function in a JSON list of tools.
func functionSchemas(tools string) []string {
	var list []struct{ Function json.RawMessage }
	_ = json.Unmarshal([]byte(tools), &list) // a list of another form describes no tool
	var schemas []string
	for _, tool := range list {
		schemas = append(schemas, string(tool.Function))
	}
	return schemas
}

func withCallsInText(m format.Message, write func([]env.Call) string) format.Message {
	calls := callsOf(m)
	if len(calls) > 0 {
		m.Content += write(calls)
		m.More = slices.DeleteFunc(slices.Clone(m.More), func(f format.Field) bool { return f.Name == toolCallsKey })
	}
	return m
}

// The tokens around the calls of LFM2, and of Granite 3 and Phi-4-mini. Granite has no closing token.
const (
	pythonCallsOpen  = "<|tool_call_start|>"
	pythonCallsClose = "<|tool_call_end|>"
	jsonCallsOpen    = "<|tool_call|>"
	jsonCallsClose   = "<|/tool_call|>"
)

// conventionalCalls returns how a model writes calls that its template does not. Its tokens for them tell.
func (f *ChatFormat) conventionalCalls() func([]env.Call) string {
	has := f.tokenizer.HasAddedToken
	switch {
	case has(pythonCallsOpen):
		return callList(pythonCallsOpen+"[", asPythonCall, ", ", "]"+pythonCallsClose)
	case has(jsonCallsClose):
		return callList(jsonCallsOpen+"[", asJSONCall, ", ", "]"+jsonCallsClose)
	case has(jsonCallsOpen):
		return callList(jsonCallsOpen+"[", asJSONCall, ", ", "]")
	}
	return callList(callOpen+"\n", asJSONCall, "\n"+callClose+"\n"+callOpen+"\n", "\n"+callClose) // SmolLM3
}

func callList(before string, write func(env.Call) string, between, after string) func([]env.Call) string {
	return func(calls []env.Call) string {
		var texts []string
		for _, call := range calls {
			texts = append(texts, write(call))
		}
		return before + strings.Join(texts, between) + after
	}
}

func asJSONCall(call env.Call) string {
	arguments, _ := format.ParseJSON(string(call.Arguments)) // they were read as JSON
	return spacedJSON(format.Object{{Name: "name", Value: call.Name}, {Name: "arguments", Value: arguments}})
}

var pythonConstants = map[string]string{"true": "True", "false": "False", "null": "None"}

func asPythonCall(call env.Call) string {
	parsed, _ := format.ParseJSON(string(call.Arguments)) // they were read as a JSON object
	arguments, _ := parsed.(format.Object)
	var texts []string
	for _, argument := range arguments {
		value := spacedJSON(argument.Value)
		constant, isConstant := pythonConstants[value]
		if isConstant {
			value = constant
		}
		texts = append(texts, argument.Name+"="+value)
	}
	return call.Name + "(" + strings.Join(texts, ", ") + ")"
}

// spacedJSON writes a space after each comma and colon, as Python does and as models have learned.
func spacedJSON(value any) string {
	var parts []string
	switch value := value.(type) {
	case format.Object:
		for _, field := range value {
			parts = append(parts, spacedJSON(field.Name)+": "+spacedJSON(field.Value))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, spacedJSON(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return string(format.AppendJSON(nil, value))
}

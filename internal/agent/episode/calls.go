package episode

// This file reads the tool calls in a model's turn.

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// parse returns the calls in a turn, but not those in its reasoning. Tools holds the tools' schemas, as a JSON list.
// A call that cannot be parsed has no name.
func (s *callSyntax) parse(turn, tools string) []env.Call {
	turn = afterReasoning(turn)
	if s.opening == "" {
		return parseBareCalls(turn)
	}
	var calls []env.Call
	for _, text := range strings.Split(turn, s.opening)[1:] {
		if s.style == jsonObject {
			calls = append(calls, parseJSONCalls(text)...)
		} else {
			calls = append(calls, s.parseNamedCall(text, tools))
		}
	}
	return calls
}

// afterReasoning leaves out the reasoning, in which a model may draft a call that it does not mean to make.
func afterReasoning(turn string) string { return turn[final.ReasoningEnd(turn):] }

// parseBareCalls reads a turn that is nothing but JSON, as Llama 3 writes a call.
// No tag marks it as a call, so text that cannot be parsed as a call is an ordinary answer.
func parseBareCalls(turn string) []env.Call {
	text := strings.TrimPrefix(strings.TrimSpace(turn), "<|python_tag|>")
	return slices.DeleteFunc(parseJSONCalls(text), isUnreadable)
}

func isUnreadable(call env.Call) bool { return call.Name == "" }

// parseNamedCall reads the call that text starts with, in a style that has the tool's name before the arguments.
func (s *callSyntax) parseNamedCall(text, tools string) env.Call {
	match := s.name.FindStringSubmatch(text)
	if match == nil {
		return env.Call{}
	}
	name := match[1]
	rest := text[len(match[0]):]
	if s.style == taggedPairs {
		return env.Call{Name: name, Arguments: s.parsePairs(rest, name, tools)}
	}
	arguments, ok := leadingJSON(rest)
	if !ok {
		return env.Call{}
	}
	return env.Call{Name: name, Arguments: arguments}
}

// parsePairs returns the tagged keys and values in text as a JSON object. Such values have no quotes, so only the
// tool's schema says whether 12 is a number or a string.
func (s *callSyntax) parsePairs(text, tool, tools string) json.RawMessage {
	types, isOffered := parameterTypes(tool, tools)
	arguments := map[string]any{}
	for _, pair := range s.pair.FindAllStringSubmatch(text, -1) {
		key := pair[1]
		value := pair[2]
		if isOffered && types[key].Type != "string" && json.Valid([]byte(value)) {
			arguments[key] = json.RawMessage(value)
		} else {
			arguments[key] = value
		}
	}
	encoded, _ := json.Marshal(arguments) // each value is a string or valid JSON
	return encoded
}

// A parameterSchema is the JSON schema of one parameter. Its type is a string, or a list of them.
type parameterSchema struct{ Type any }

func parameterTypes(tool, tools string) (byName map[string]parameterSchema, isOffered bool) {
	var schemas []struct {
		Function struct {
			Name       string
			Parameters struct{ Properties map[string]parameterSchema }
		}
	}
	_ = json.Unmarshal([]byte(tools), &schemas) // a schema of another form names no types
	for _, schema := range schemas {
		if schema.Function.Name == tool {
			return schema.Function.Parameters.Properties, true
		}
	}
	return nil, false
}

// leadingJSON returns the JSON value that text starts with, and ignores what follows it.
func leadingJSON(text string) (value json.RawMessage, ok bool) {
	err := json.NewDecoder(strings.NewReader(text)).Decode(&value)
	return value, err == nil
}

// A jsonCall is a call as a model writes it, or as OpenAI's API wraps it.
type jsonCall struct {
	Name       string
	Arguments  json.RawMessage
	Parameters json.RawMessage // Llama's name for the arguments
	Function   *jsonCall       // the call inside the API's wrapper
}

// parseJSONCalls reads the JSON that text starts with, which is a call or a list of calls.
func parseJSONCalls(text string) []env.Call {
	unreadable := []env.Call{{}}
	value, ok := leadingJSON(text)
	if !ok {
		return unreadable
	}
	var single jsonCall
	if json.Unmarshal(value, &single) == nil {
		return []env.Call{single.call()}
	}
	var list []jsonCall
	if json.Unmarshal(value, &list) != nil {
		return unreadable
	}
	var calls []env.Call
	for _, item := range list {
		calls = append(calls, item.call())
	}
	return calls
}

func (c jsonCall) call() env.Call {
	if c.Function != nil {
		c = *c.Function
	}
	arguments := json.RawMessage(cmp.Or(string(c.Arguments), string(c.Parameters), "{}"))
	// The API has the arguments as a string that holds JSON.
	var inner string
	if json.Unmarshal(arguments, &inner) == nil {
		arguments = json.RawMessage(inner)
	}
	if !json.Valid(arguments) || arguments[0] != '{' {
		return env.Call{}
	}
	return env.Call{Name: c.Name, Arguments: arguments}
}

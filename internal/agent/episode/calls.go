package episode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
)

// A syntax is how a template writes a call, in one of three ways: a JSON object with the name and the
// arguments; the name, and then the arguments as JSON; or the name, and then each key and value between markers.
type syntax struct {
	unknown bool           // the template has a way that is none of these
	foreign bool           // the template has none, so it is Hermes's
	opening string         // before each call; if empty, the whole turn is one
	name    *regexp.Regexp // in the second and third ways: the name, and all up to the arguments
	pair    *regexp.Regexp // in the third
}

const (
	callOpen, callClose     = "<tool_call>", "</tool_call>"
	resultOpen, resultClose = "<tool_response>", "</tool_response>"
	wordPattern             = `([\w.-]+)`
)

func exampleCall(id string, name any, last string) format.Object {
	arguments := format.Object{{Name: firstKey, Value: firstValue}, {Name: lastKey, Value: last}}
	return format.Object{{Name: "id", Value: id}, {Name: "type", Value: "function"}, {Name: "function", Value: format.Object{{Name: "name", Value: name}, {Name: "arguments", Value: arguments}}}}
}

// exampleOfCall is what the model writes to make one. Text before it shows where it starts, in the templates that allow any.
func (d *Dialect) exampleOfCall() string {
	const tools = `[{"type": "function", "function": {"name": "zqOffered", "description": "?", "parameters": {"type": "object", "properties": {}, "required": []}}}]`
	before, err := d.render([]format.Message{question}, tools, true)
	if err != nil || !strings.Contains(before, "zqOffered") {
		return ""
	}
	for _, content := range []string{someText, ""} {
		turn := format.Message{Role: "assistant", Content: content, More: format.Object{{Name: "tool_calls", Value: []any{exampleCall("call00000", someName, lastValue)}}}}
		if whole, err := d.render([]format.Message{question, turn}, tools, false); err == nil && strings.Contains(whole, someName) {
			start, end := parting(before, whole), strings.Index(whole, someName)
			if at := strings.Index(whole[:end], someText); at >= 0 {
				start = at + len(someText)
			}
			call, _ := d.untilStop(whole[end:])
			return whole[min(start, end):end] + call
		}
	}
	return ""
}

var (
	exampleParts = regexp.MustCompile(`(?s)^(.*?)` + someName + `(.*?)` + firstKey + `(.*?)` + firstValue + `(.*?)` + lastKey + `.*?` + lastValue)
	spaces       = regexp.MustCompile(`\s`)
)

// loosely matches a marker with or without its white space.
func loosely(marker string) string { return spaces.ReplaceAllString(regexp.QuoteMeta(marker), `\s?`) }

// learnSyntax checks what it has learned by reading the example back.
func (d *Dialect) learnSyntax() *syntax {
	example := d.exampleOfCall()
	s := syntaxOf(example)
	var arguments map[string]string
	if calls := s.calls(example, ""); !s.foreign {
		s.unknown = len(calls) != 1 || calls[0].Name != someName || json.Unmarshal(calls[0].Arguments, &arguments) != nil ||
			arguments[firstKey] != firstValue || arguments[lastKey] != lastValue
	}
	return s
}

func syntaxOf(example string) *syntax {
	parts := exampleParts.FindStringSubmatch(example)
	if parts == nil {
		return &syntax{foreign: true, opening: callOpen}
	}
	opening, afterName, afterKey, afterValue := parts[1], parts[2], parts[3], parts[4]
	if before, _, isObject := strings.Cut(opening, "{"); isObject {
		return &syntax{opening: strings.Trim(strings.TrimSuffix(strings.TrimSpace(before), "["), " \n")}
	}
	s := &syntax{opening: strings.TrimSpace(opening)}
	if strings.HasSuffix(afterName, `{"`) {
		s.name = regexp.MustCompile(`^\s*` + wordPattern + `[^{]*`)
		return s
	}
	keyOpen := commonSuffix(afterName, afterValue)
	s.name = regexp.MustCompile(`^\s*` + wordPattern)
	s.pair = regexp.MustCompile(`(?s)` + loosely(keyOpen) + wordPattern + loosely(afterKey) + `(.*?)` + loosely(strings.TrimSuffix(afterValue, keyOpen)))
	return s
}

// calls reads those of a turn, but not of its reasoning. Tools is their schemas.
func (s *syntax) calls(turn, tools string) (calls []env.Call) {
	if at := strings.LastIndex(turn, "</think>"); at >= 0 {
		turn = turn[at+len("</think>"):]
	}
	if s.opening == "" { // then text that is no call is an answer
		return slices.DeleteFunc(objectCalls(strings.TrimPrefix(strings.TrimSpace(turn), "<|python_tag|>")), func(c env.Call) bool { return c.Name == "" })
	}
	for _, text := range strings.Split(turn, s.opening)[1:] {
		if s.name == nil {
			calls = append(calls, objectCalls(text)...)
			continue
		}
		var call env.Call
		switch name := s.name.FindStringSubmatch(text); {
		case name == nil:
		case s.pair != nil:
			call = env.Call{Name: name[1], Arguments: s.pairs(text[len(name[0]):], name[1], tools)}
		case json.NewDecoder(strings.NewReader(text[len(name[0]):])).Decode(&call.Arguments) == nil:
			call.Name = name[1]
		}
		calls = append(calls, call)
	}
	return calls
}

// A jsonCall is as a model writes it, or as an API wraps it.
type jsonCall struct {
	Name                  string
	Arguments, Parameters json.RawMessage
	Function              *jsonCall
}

// objectCalls reads the JSON that text starts with: a call, or a list of them.
func objectCalls(text string) (calls []env.Call) {
	var raw json.RawMessage
	list := make([]jsonCall, 1)
	if json.NewDecoder(strings.NewReader(text)).Decode(&raw) != nil || json.Unmarshal(raw, &list[0]) != nil && json.Unmarshal(raw, &list) != nil {
		return []env.Call{{}}
	}
	for _, c := range list {
		c = *cmp.Or(c.Function, &c)
		arguments := json.RawMessage(cmp.Or(string(c.Arguments), string(c.Parameters), "{}"))
		if quoted := ""; json.Unmarshal(arguments, &quoted) == nil {
			arguments = json.RawMessage(quoted)
		}
		if json.Valid(arguments) && arguments[0] == '{' {
			calls = append(calls, env.Call{Name: c.Name, Arguments: arguments})
		} else {
			calls = append(calls, env.Call{})
		}
	}
	return calls
}

// pairs takes a value as JSON, unless the schema asks for a string.
func (s *syntax) pairs(text, name, tools string) json.RawMessage {
	var schemas []struct {
		Function struct {
			Name       string
			Parameters struct{ Properties map[string]struct{ Type any } }
		}
	}
	_ = json.Unmarshal([]byte(tools), &schemas) // a schema that does not fit names no types
	arguments := map[string]any{}
	for _, pair := range s.pair.FindAllStringSubmatch(text, -1) {
		arguments[pair[1]] = pair[2]
		for _, schema := range schemas {
			if schema.Function.Name == name && schema.Function.Parameters.Properties[pair[1]].Type != "string" && json.Valid([]byte(pair[2])) {
				arguments[pair[1]] = json.RawMessage(pair[2])
			}
		}
	}
	encoded, _ := json.Marshal(arguments) // each value is text or valid JSON
	return encoded
}

// withoutTools puts the schemas in the system message, calls in their turn's text, and results in a user's turn.
func withoutTools(messages []format.Message, tools string) (plain []format.Message) {
	if tools != "" {
		var schemas []struct{ Function json.RawMessage }
		_ = json.Unmarshal([]byte(tools), &schemas) // they were put together as JSON
		offer := "You can call these tools:"
		for _, schema := range schemas {
			offer += "\n" + string(schema.Function)
		}
		offer += "\nTo call one, reply " + callOpen + `{"name": ..., "arguments": {...}}` + callClose
		if messages[0].Role == "system" {
			offer, messages = messages[0].Content+"\n\n"+offer, messages[1:]
		}
		plain = append(plain, format.Message{Role: "system", Content: offer})
	}
	for _, m := range messages {
		if calls, found := m.More.Get("tool_calls"); found {
			for _, call := range objectCalls(string(format.AppendJSON(nil, calls))) {
				m.Content += fmt.Sprintf(`%s{"name": %q, "arguments": %s}%s`, callOpen, call.Name, call.Arguments, callClose)
			}
		}
		if isResult(m) {
			m.Role, m.Content = "user", resultOpen+"\n"+m.Content+"\n"+resultClose
		}
		plain = env.Reply{Messages: []format.Message{{Role: m.Role, Content: m.Content}}}.Shown(plain)
	}
	return plain
}

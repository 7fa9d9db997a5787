package episode

// This file reads the tool calls in a model's turn.

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// parse returns the calls in a turn, but not those in its reasoning. Tools holds the tools' schemas, as a JSON list.
// A call that cannot be parsed has no name.
func (s *callSyntax) parse(turn, tools string) []env.Call {
	if s.style == harmony {
		_, calls := parseHarmonyCall(turn)
		return calls
	}
	rest := afterReasoning(turn)
	if s.opening == "" {
		return parseBareCalls(rest)
	}
	// Each search starts after the last call, whose arguments may hold the opening as text.
	var calls []env.Call
	for {
		_, text, found := strings.Cut(rest, s.opening)
		if !found {
			return calls
		}
		var read []env.Call
		read, rest = s.readCalls(text, tools)
		if len(read) == 0 {
			read = []env.Call{{}}
			rest = text
		}
		calls = append(calls, read...)
	}
}

// readCalls reads the call, or the list of calls, that follows an opening. It returns none if they are malformed.
func (s *callSyntax) readCalls(text, tools string) (calls []env.Call, rest string) {
	switch s.style {
	case jsonObject:
		return readJSONCalls(text)
	case pythonCalls:
		return readPythonCalls(text)
	case gemmaObject:
		r := literalReader{rest: text}
		call := r.call("{", ":", "}")
		if r.failed {
			return nil, ""
		}
		return []env.Call{call}, r.rest
	default:
		return s.readNamedCall(text, tools)
	}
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

// readNamedCall reads a call in a style that has a pattern for the tool's name.
func (s *callSyntax) readNamedCall(text, tools string) (calls []env.Call, rest string) {
	beforeNextCall, _, _ := strings.Cut(text, s.opening)
	match := s.name.FindStringSubmatch(beforeNextCall)
	if match == nil {
		return nil, ""
	}
	name := match[1]
	rest = text[len(match[0]):]
	if s.style == taggedPairs {
		call, rest := s.readPairs(rest, name, tools)
		return []env.Call{call}, rest
	}
	arguments, rest, ok := leadingJSON(rest)
	if !ok {
		return nil, ""
	}
	return []env.Call{{Name: name, Arguments: arguments}}, rest
}

var (
	toolName = regexp.MustCompile(`^` + identifier)
	// nextPythonCall matches up to the bracket of a further call, after a comma or on a new line.
	nextPythonCall = regexp.MustCompile(`^\s*,?\s*` + identifier + `\(`)
)

// readPythonCalls reads calls with keyword arguments, which may stand in a list.
func readPythonCalls(text string) (calls []env.Call, rest string) {
	r := literalReader{rest: text}
	r.accept("[")
	if r.accept("{") { // LFM2 writes JSON if the system message asks for it
		return readJSONCalls(text)
	}
	for nextPythonCall.MatchString(r.rest) {
		r.accept(",")
		call := r.call("(", "=", ")")
		if r.failed {
			return nil, ""
		}
		calls = append(calls, call)
	}
	return calls, r.rest
}

// call reads a tool's name, and its arguments between opener and closer.
func (r *literalReader) call(opener, separator, closer string) env.Call {
	name := r.acceptMatch(toolName)
	if name == "" || !r.accept(opener) {
		r.failed = true
	}
	return env.Call{Name: name, Arguments: format.AppendJSON(nil, r.restOfObject(separator, closer, 0))}
}

// harmonyFunctions is the namespace of the tools that gpt-oss is offered.
const harmonyFunctions = "functions."

// parseHarmonyCall returns gpt-oss's call, if the turn has one, and where it starts. A call ends the turn, so there
// is no second one.
func parseHarmonyCall(turn string) (start int, calls []env.Call) {
	for _, m := range final.HarmonyMessages(turn) {
		if m.Recipient == "" {
			continue
		}
		arguments, _, _ := leadingJSON(m.Body)
		if len(arguments) == 0 {
			return m.Start, []env.Call{{}}
		}
		call := jsonCall{Name: strings.TrimPrefix(m.Recipient, harmonyFunctions), Arguments: arguments}
		return m.Start, []env.Call{call.call()}
	}
	return 0, nil
}

// leadingJSON returns the JSON value that text starts with, and what follows it.
func leadingJSON(text string) (value json.RawMessage, rest string, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&value)
	return value, text[decoder.InputOffset():], err == nil
}

// A jsonCall is a call as a model writes it, or as OpenAI's API wraps it.
type jsonCall struct {
	ID         any // a string, unless the model errs
	Name       string
	Arguments  json.RawMessage
	Parameters json.RawMessage // Llama's name for the arguments
	Function   *jsonCall       // the call inside the API's wrapper
}

// parseJSONCalls reads the JSON that text starts with, which is a call or a list of calls.
func parseJSONCalls(text string) []env.Call {
	calls, rest := readJSONCalls(text)
	if len(calls) == 0 && rest == text {
		return []env.Call{{}}
	}
	return calls
}

// readJSONCalls also returns what follows the calls. If they are malformed, that is all of text.
func readJSONCalls(text string) (calls []env.Call, rest string) {
	value, rest, ok := leadingJSON(text)
	if !ok {
		return nil, text
	}
	var single jsonCall
	if json.Unmarshal(value, &single) == nil {
		return []env.Call{single.call()}, rest
	}
	var list []jsonCall
	if json.Unmarshal(value, &list) != nil {
		return nil, text
	}
	for _, item := range list {
		calls = append(calls, item.call())
	}
	return calls, rest
}

func (c jsonCall) call() env.Call {
	id, _ := c.ID.(string)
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
	return env.Call{Name: c.Name, Arguments: arguments, ID: id}
}

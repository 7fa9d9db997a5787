package verifier

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
)

// This file writes an episode's turns as TRL and verl give them to a reward function.

const (
	assistantRole = "assistant"
	toolRole      = "tool"
	toolCallsKey  = "tool_calls"
)

var errUnknownCall = errors.New("the episode calls a tool in a form that cannot be read back as TRL's tool_calls")

// trlTurns returns TRL's completion for an episode. Tools is the schemas that it was offered.
func trlTurns(turns []format.Message, tools string) ([]any, error) {
	// A function takes the last turn for the model's. TRL too leaves out results that the model never read.
	end := len(turns)
	for end > 1 && turns[end-1].Role == toolRole {
		end--
	}
	var failure error
	objects := make([]any, end)
	for i, turn := range turns[:end] {
		answered := i+1 < len(turns) && turns[i+1].Role == toolRole
		if turn.Role == assistantRole && (tools != "" || answered) {
			turn = parseTurn(turn, tools, answered)
			_, calls := turn.More.Get(toolCallsKey)
			if tools != "" && answered && !calls && namesTool(turns[i+1]) {
				failure = errUnknownCall
			}
		}
		objects[i] = turn.Object()
	}
	return objects, failure
}

// namesTool is false for the result of a call that sample could not read either.
func namesTool(result format.Message) bool {
	name, _ := result.More.Get("name")
	return name != nil && name != ""
}

// parseTurn moves reasoning and tool calls out of the text, as TRL does when it has tools.
func parseTurn(turn format.Message, tools string, answered bool) format.Message {
	turn.More = slices.Clone(turn.More)
	reasoning, rest, reasoned := strings.Cut(turn.Content, "</think>")
	if _, parsed := turn.More.Get("reasoning_content"); reasoned && !parsed {
		reasoning = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(reasoning), "<think>"))
		turn.More = append(turn.More, format.Field{Name: "reasoning_content", Value: reasoning})
		turn.Content = strings.TrimSpace(rest)
	}

	// A server, or TRL itself, may have read the calls already.
	if at := slices.IndexFunc(turn.More, func(f format.Field) bool { return f.Name == toolCallsKey }); at >= 0 {
		turn.More[at].Value = withDecodedArguments(turn.More[at].Value)
		return turn
	}
	before, written := episode.WrittenCalls(turn.Content, tools, answered)
	if len(written) == 0 {
		return turn
	}
	calls := make([]any, len(written))
	for i, call := range written {
		function := format.Object{{Name: "name", Value: call.Name}, {Name: "arguments", Value: decoded(call.Arguments)}}
		calls[i] = format.Object{{Name: "type", Value: "function"}, {Name: "function", Value: function}}
	}
	turn.Content = strings.TrimSpace(before)
	turn.More = append(turn.More, format.Field{Name: toolCallsKey, Value: calls})
	return turn
}

// withDecodedArguments copies tool calls. A server gives their arguments as text, and TRL as a dict.
func withDecodedArguments(value any) any {
	switch value := value.(type) {
	case []any:
		calls := make([]any, len(value))
		for i, call := range value {
			calls[i] = withDecodedArguments(call)
		}
		return calls
	case format.Object:
		object := slices.Clone(value)
		for i, field := range object {
			text, isText := field.Value.(string)
			switch {
			case field.Name == "function":
				object[i].Value = withDecodedArguments(field.Value)
			case field.Name == "arguments" && isText && json.Valid([]byte(text)):
				object[i].Value = decoded([]byte(text))
			}
		}
		return object
	}
	return value
}

// decoded reads JSON as the stream does, which keeps the order of keys and integers of any size.
func decoded(text []byte) any {
	reader := format.NewReader(strings.NewReader(`{"value": `+string(text)+"}"), "")
	defer reader.Close()
	row, err := reader.Next()
	if err != nil {
		return string(text)
	}
	return row.Value("value", 0)
}

// verlTurns returns verl's solution_str and num_turns for an episode. Verl decodes the whole response
// without its special tokens, which leaves the roles' names, as in Qwen's template. A response ends
// with the model's last turn, and the prompt counts as a turn.
func verlTurns(turns []format.Message) (response string, count int64) {
	for len(turns) > 0 && turns[len(turns)-1].Role != assistantRole {
		turns = turns[:len(turns)-1]
	}
	var text strings.Builder
	count = 1
	speaker := ""
	for _, turn := range turns {
		role := "user"
		if turn.Role == assistantRole || turn.Role == episode.InlineRole {
			role = assistantRole
		}
		switch {
		case role != speaker:
			count++
			if speaker != "" {
				text.WriteString("\n" + role + "\n")
			}
		case role != assistantRole:
			text.WriteString("\n")
		}
		speaker = role
		text.WriteString(writtenTurn(turn))
	}
	return text.String(), max(count, singleTurnCount)
}

// singleTurnCount is verl's num_turns for a prompt and one reply.
const singleTurnCount = 2

func writtenTurn(turn format.Message) string {
	if turn.Role == toolRole {
		return "<tool_response>\n" + turn.Content + "\n</tool_response>"
	}
	// Calls that a server has read are no longer in the text.
	text := turn.Content
	value, _ := turn.More.Get(toolCallsKey)
	calls, _ := withDecodedArguments(value).([]any)
	for _, call := range calls {
		object, _ := call.(format.Object)
		if function, wrapped := object.Get("function"); wrapped {
			call = function
		}
		text += "<tool_call>\n" + string(format.AppendJSON(nil, call)) + "\n</tool_call>"
	}
	return text
}

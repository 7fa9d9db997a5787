package episode

// This file reads tool calls for a stage that has a turn's text, and no chat template to learn from.

import (
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/internal/agent/env"
)

const exampleArguments = `{"KEY1": "VALUE1", "KEY2": "VALUE2"}`

// commonCalls has an example call in the syntax of each common family of models, up to its last value.
var commonCalls = []string{
	// Hermes and Qwen3
	callOpen + `{"name": "NAME", "arguments": ` + exampleArguments + `}`,
	// Qwen3.5
	callOpen + "\n<function=NAME>\n<parameter=KEY1>\nVALUE1\n</parameter>\n<parameter=KEY2>\nVALUE2",
	// GLM
	callOpen + "NAME\n<arg_key>KEY1</arg_key>\n<arg_value>VALUE1</arg_value>\n" +
		"<arg_key>KEY2</arg_key>\n<arg_value>VALUE2",
	// Mistral
	`[TOOL_CALLS] [{"name": "NAME", "arguments": ` + exampleArguments + `}]`,
	`[TOOL_CALLS]NAME[ARGS]` + exampleArguments,
	// Granite 3 and Phi-4-mini
	jsonCallsOpen + `[{"name": "NAME", "arguments": ` + exampleArguments + `}]`,
	// LFM2 and OLMo 3
	pythonCallsOpen + `[NAME(KEY1="VALUE1", KEY2="VALUE2`,
	`<function_calls>NAME(KEY1="VALUE1", KEY2="VALUE2`,
	// Gemma 4
	`<|tool_call>call:NAME{KEY1:<|"|>VALUE1<|"|>,KEY2:<|"|>VALUE2`,
	// DeepSeek
	"<｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n```json\n" + exampleArguments,
	"<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>" + exampleArguments,
}

// deepSeekCallsOpen stands once before all the calls of a turn.
const deepSeekCallsOpen = "<｜tool▁calls▁begin｜>"

var commonSyntaxes = sync.OnceValue(func() []*callSyntax {
	placeholders := strings.NewReplacer(
		"NAME", exampleTool,
		"KEY1", exampleFirstKey,
		"VALUE1", exampleFirstValue,
		"KEY2", exampleSecondKey,
		"VALUE2", exampleSecondValue,
	)
	var syntaxes []*callSyntax
	for _, example := range commonCalls {
		syntaxes = append(syntaxes, inferCallSyntax(placeholders.Replace(example)))
	}
	return syntaxes
})

// ParseCommonCalls returns the tool calls in the text of a turn, and the text before them. Tools holds the schemas.
// Answered says that tool results follow the turn. Only then is a turn that is nothing but JSON taken for a call.
func ParseCommonCalls(turn, tools string, answered bool) (before string, calls []env.Call) {
	start, calls := parseHarmonyCall(turn)
	if len(calls) > 0 && !isUnreadable(calls[0]) {
		return turn[:start], calls
	}
	for _, syntax := range commonSyntaxes() {
		calls = slices.DeleteFunc(syntax.parse(turn, tools), isUnreadable)
		if len(calls) > 0 {
			before, _, _ = strings.Cut(turn, syntax.opening)
			return strings.TrimSuffix(before, deepSeekCallsOpen), calls
		}
	}
	if answered {
		calls = parseBareCalls(afterReasoning(turn))
	}
	if len(calls) == 0 {
		return turn, nil
	}
	return "", calls
}

package episode

import (
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/internal/agent/env"
)

// knownSyntaxes are those of the common chat templates, for a reader that has a turn's text and no template.
var knownSyntaxes = sync.OnceValue(func() (known []*syntax) {
	names := strings.NewReplacer("NAME", someName, "K1", firstKey, "V1", firstValue, "K2", lastKey, "V2", lastValue)
	const arguments = `{"K1": "V1", "K2": "V2"}`
	for _, example := range []string{
		// Hermes and Qwen3; Qwen3.5; GLM
		callOpen + `{"name": "NAME", "arguments": ` + arguments + `}`,
		callOpen + "\n<function=NAME>\n<parameter=K1>\nV1\n</parameter>\n<parameter=K2>\nV2",
		callOpen + "NAME\n<arg_key>K1</arg_key>\n<arg_value>V1</arg_value>\n<arg_key>K2</arg_key>\n<arg_value>V2",
		// Mistral
		`[TOOL_CALLS] [{"name": "NAME", "arguments": ` + arguments + `}]`,
		`[TOOL_CALLS]NAME[ARGS]` + arguments,
		// DeepSeek
		"<｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n```json\n" + arguments,
		"<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>" + arguments,
	} {
		known = append(known, syntaxOf(names.Replace(example)))
	}
	return known
})

// WrittenCalls returns the tool calls in the text of a turn, and the text before them. Tools is
// their schemas. Answered says that tool results follow the turn: only then is a turn that is
// nothing but JSON taken for a call, as Llama writes one.
func WrittenCalls(turn, tools string, answered bool) (before string, calls []env.Call) {
	for _, s := range knownSyntaxes() {
		for _, call := range s.calls(turn, tools) {
			if call.Name != "" {
				calls = append(calls, call)
			}
		}
		if calls != nil {
			before, _, _ = strings.Cut(turn, s.opening)
			return strings.TrimSuffix(before, "<｜tool▁calls▁begin｜>"), calls
		}
	}
	if answered {
		calls = new(syntax).calls(turn, tools)
	}
	if len(calls) == 0 {
		return turn, nil
	}
	return "", calls
}

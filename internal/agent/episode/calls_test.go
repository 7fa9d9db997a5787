package episode

import (
	"slices"
	"testing"
)

func TestACallInsideAnyModelsReasoningIsNotMade(t *testing.T) {
	const (
		draft = `<tool_call>{"name": "draft", "arguments": {}}</tool_call>`
		meant = `<tool_call>{"name": "meant", "arguments": {}}</tool_call>`
		// The tag in this call's argument is only quoted, and closes nothing.
		quoting = `<tool_call>{"name": "meant", "arguments": {"code": "text.split('</think>')"}}</tool_call>`
	)
	for _, turn := range []string{
		"<think>" + draft + "</think>" + meant,
		draft + "</think>" + meant,
		"[THINK]" + draft + "[/THINK]" + meant,
		"<seed:think>" + draft + "</seed:think>" + meant,
		"◁think▷" + draft + "◁/think▷" + meant,
		"<think>The reasoning is never closed. " + meant,
		quoting,
	} {
		_, calls := ParseCommonCalls(turn, "", false)
		var names []string
		for _, call := range calls {
			names = append(names, call.Name)
		}
		if !slices.Equal(names, []string{"meant"}) {
			t.Errorf("%q calls %q", turn, names)
		}
	}
}

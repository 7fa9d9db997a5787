package custom

import (
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestReasoningLeavesATurnsContentInAnyModelsTags(t *testing.T) {
	const call = `<tool_call>{"name": "calculator", "arguments": {}}</tool_call>`
	cases := []struct {
		turn      string
		reasoning any // nil if there is none
		content   string
		hasCalls  bool
	}{
		{turn: "<think>\n6*7\n</think>\n\nIt is 42.", reasoning: "6*7", content: "It is 42."},
		{turn: "6*7</think>It is 42.", reasoning: "6*7", content: "It is 42."},
		{turn: "<think>a</think>b<think>c</think>d", reasoning: "a", content: "b<think>c</think>d"},
		{turn: "[THINK]6*7[/THINK]It is 42.", reasoning: "6*7", content: "It is 42."},
		{turn: "<seed:think>6*7</seed:think>" + call, reasoning: "6*7", hasCalls: true},
		{
			turn:      "<|channel|>analysis<|message|>6*7<|end|><|start|>assistant<|channel|>final<|message|>It is 42.",
			reasoning: "6*7",
			content:   "It is 42.",
		},
		{turn: "The tag `</think>` is only quoted.", content: "The tag `</think>` is only quoted."},
		{turn: "<think>It never ends", content: "<think>It never ends"},
	}
	for _, c := range cases {
		parsed := parseTurn(format.Message{Role: assistantRole, Content: c.turn}, "[]", c.hasCalls)
		reasoning, _ := parsed.More.Get("reasoning_content")
		_, hasCalls := parsed.More.Get(toolCallsKey)
		if reasoning != c.reasoning || parsed.Content != c.content || hasCalls != c.hasCalls {
			t.Errorf("%q became %+v", c.turn, parsed)
		}
	}
}

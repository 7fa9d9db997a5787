package final

import (
	"errors"
	"strings"
	"testing"
)

const (
	analysis = "<|channel|>analysis<|message|>"
	next     = "<|end|><|start|>assistant"
	answer   = "<|channel|>final<|message|>"
)

func TestOnlyTheFinalChannelIsTheReply(t *testing.T) {
	for _, c := range []struct {
		text, want string
		err        error
	}{
		{text: analysis + "3?" + next + answer + "4<|return|>", want: "4"},
		{text: answer + "4", want: "4"},
		{text: analysis + "3?" + next + `<|channel|>final <|constrain|>json<|message|>{"a": 4}`, want: `{"a": 4}`},
		{text: analysis + "3?" + next + "<|channel|>commentary<|message|>Or 5." + next + answer + "4", want: "4"},
		{text: analysis + "3?" + next + answer + "<think>5?</think>4", want: "4"},
		{text: answer + "4" + next, want: "4"},
		{text: analysis + "It is <think>3</think> 4", err: ErrEndlessReasoning},
		{text: analysis + "I will write assistantfinal 4", err: ErrEndlessReasoning},
		{text: answer + "4" + next + analysis + "Or 5", err: ErrEndlessReasoning},
		{text: analysis + "4" + next + ` to=functions.f<|channel|>commentary json<|message|>{"a": 4}`, err: ErrToolCall},

		// gpt-oss, decoded without special tokens
		{text: "analysis2+2=3?assistantfinal4", want: "4"},
		{text: "final-4", want: "-4"},
		{text: "finally 4", want: "finally 4"},
		{text: "analysis shows 4", want: "analysis shows 4"},
		{text: "analysis2+2=4", err: ErrEndlessReasoning},
		{text: "analysis答案是4", err: ErrEndlessReasoning},
		{text: `commentary to=functions.f json{"a": 4}`, err: ErrEndlessReasoning},

		// Gemma 4
		{text: "<|channel>thought\n3?<channel|>4<turn|>", want: "4"},
		{text: "<|channel>thought\nIt is </think> 4", err: ErrEndlessReasoning},
		{text: "<|channel>thought\n3?<channel|><|tool_call>call:f{a:4}<tool_call|>", err: ErrToolCall},

		// Granite and Phi-4-mini
		{text: "<think>3?</think><response>4</response>", want: "4"},
		{text: "Here is my thought process: 3? Here is my response:4", want: "4"},
		{text: "Here is my thought process: it is 4", err: ErrEndlessReasoning},
		{text: `<|tool_call|>[{"name": "f", "arguments": {"a": 4}}]`, err: ErrToolCall},
	} {
		reply, err := Completion{Text: c.text}.Reply()
		if reply.Text != c.want || !errors.Is(err, c.err) {
			t.Errorf("%q gives %q, %v; want %q, %v", c.text, reply.Text, err, c.want, c.err)
		}
	}
}

func TestATurnCutBeforeItsAnswerHasNone(t *testing.T) {
	const reasoning = `So the answer is \boxed{4}.`
	for _, beforeAnswer := range []string{
		analysis + reasoning + next + answer,
		"analysis" + reasoning + "assistantfinal",
		"<|channel>thought\n" + reasoning + "<channel|>",
		"thought\n" + reasoning, // Gemma 4 without special tokens
	} {
		for end := range len(beforeAnswer) + 1 {
			reply, _ := Completion{Text: beforeAnswer[:end], Cut: true}.Reply()
			if strings.Contains(reply.Text, "4") {
				t.Errorf("%q gives %q", beforeAnswer[:end], reply.Text)
			}
		}
	}
}

func TestHarmonysCallIsCutFromItsReasoning(t *testing.T) {
	const call = "<|start|>assistant to=functions.f<|channel|>commentary<|message|>{}"
	reasoning, rest, found := CutReasoning(analysis + "I look.<|end|>" + call)
	if reasoning != "I look." || rest != call || !found {
		t.Errorf("got %q, %q, %v", reasoning, rest, found)
	}
}

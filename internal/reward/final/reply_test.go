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
		{text: answer + "3" + next + answer + "4", want: "3\n\n4"},
		{text: answer + "3" + next + analysis + "No." + next + answer + "4", want: "4"},
		{text: answer + "3<|end|>" + analysis + "No.</think>4", err: ErrEndlessReasoning},
		{text: "Well" + analysis + "It is </think> 4", err: ErrEndlessReasoning},
		{text: analysis + "It is <think>3</think> 4", err: ErrEndlessReasoning},
		{text: analysis + "I will write assistantfinal 4", err: ErrEndlessReasoning},
		{text: answer + "4" + next + analysis + "Or 5", err: ErrEndlessReasoning},
		{text: analysis + "4" + next + ` to=functions.f<|channel|>commentary json<|message|>{"a": 4}`, err: ErrToolCall},

		// gpt-oss, decoded without special tokens
		{text: "analysis2+2=3?assistantfinal4", want: "4"},
		{text: "final-4", want: "-4"},
		{text: "finalScore", want: "finalScore"},
		{text: `analysisI say "assistantfinal" and 4`, err: ErrEndlessReasoning},
		{text: "finally 4", want: "finally 4"},
		{text: "analysis shows 4", want: "analysis shows 4"},
		{text: "analysis2+2=4", err: ErrEndlessReasoning},
		{text: "analysis答案是4", err: ErrEndlessReasoning},
		{text: `commentary to=functions.f json{"a": 4}`, err: ErrEndlessReasoning},

		// Gemma 4
		{text: "<|channel>thought\n3?<channel|>4<turn|>", want: "4"},
		{text: "<|channel>thought\nIt is </think> 4", err: ErrEndlessReasoning},
		{text: "<|channel>thought\n</think>3?<channel|>4", want: "4"},
		{text: "<|channel>thought\n<channel|>3<|channel>thought\nNo.</think>4", err: ErrEndlessReasoning},
		{text: "Well<|channel>thought\nIt is </think> 4", err: ErrEndlessReasoning},
		{text: "<|channel>thought\n3?<channel|><|tool_call>call:f{a:4}<tool_call|>", err: ErrToolCall},

		// Granite and Phi-4-mini
		{text: "<think>3?</think><response>4</response>", want: "4"},
		{text: "<response>4</response>", want: "<response>4</response>"},
		{text: "Here is my thought process: it is 4", want: "Here is my thought process: it is 4"},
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

func TestAChannelIsCutOnlyAtItsOwnToken(t *testing.T) {
	const (
		call    = "<|start|>assistant to=functions.f<|channel|>commentary<|message|>{}"
		answers = "<|start|>assistant" + answer + "3" + next + answer + "4"
	)
	for _, c := range []struct{ turn, reasoning, rest string }{
		{analysis + "I look.<|end|>" + call, "I look.", call},
		{analysis + "I look.<|end|>" + answers, "I look.", answers},
		{analysis + "</think>3" + next + answer + "4", "</think>3", "4"},
		{"<|channel>thought\n</think>3<channel|>4", "</think>3", "4"},
		{"</think>3<channel|>4", "</think>3", "4"},
		{"<|channel>thought\n</think>3", "", "<|channel>thought\n</think>3"},
	} {
		reasoning, rest, found := CutReasoning(c.turn)
		if reasoning != c.reasoning || rest != c.rest || found != (c.reasoning != "") {
			t.Errorf("%q gives %q, %q, %v", c.turn, reasoning, rest, found)
		}
	}
}

func TestAPromptMayOpenAChannel(t *testing.T) {
	for prompt, want := range map[string]string{
		"<tool_response|><|channel>thought\n":         "<|channel>thought\n",
		"<|start|>assistant" + analysis + "First":     analysis,
		"<|turn>model\n<|channel>thought\n<channel|>": "",
		"<|im_start|>assistant\n<think>\n":            "",
	} {
		if got := OpenChannel(prompt); got != want {
			t.Errorf("%q opens %q, want %q", prompt, got, want)
		}
	}
}

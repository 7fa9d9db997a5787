package final

import (
	"errors"
	"strings"
)

// This file separates the reply from a completion's reasoning and tool calls.

// A Completion is what a model wrote, with what is known of how it began and ended.
type Completion struct {
	Text              string
	StartsInReasoning bool // the prompt opened the reasoning, so Text lacks the opening tag
	Cut               bool // the text was truncated, for example by the token limit
	EndsInToolCall    bool // the turn ends in a tool call, which a server may have removed from Text
}

// A Reply is the part of a completion that is meant for the user.
type Reply struct {
	Text string
	Cut  bool // the text was truncated
}

// The reasons why a completion has no reply.
var (
	ErrEndlessReasoning = errors.New("the reasoning never ends")
	ErrToolCall         = errors.New("it ends in a tool call")
)

// A delimiter is the text that opens something, and the text that closes it.
type delimiter struct{ open, close string }

// reasoningTags are in lower case, and are matched in any case.
var reasoningTags = []delimiter{
	{"<think>", "</think>"},
	{"<thinking>", "</thinking>"},
	{"<thought>", "</thought>"},
	{"<reasoning>", "</reasoning>"},
	{"<scratchpad>", "</scratchpad>"},
	{"[think]", "[/think]"},                                    // Magistral
	{"◁think▷", "◁/think▷"},                                    // Kimi
	{"<seed:think>", "</seed:think>"},                          // Seed-OSS
	{"<|channel>thought", "<channel|>"},                        // Gemma
	{"<|start_thinking|>", "<|end_thinking|>"},                 // Command
	{"<|begin_of_thought|>", "<|end_of_thought|>"},             // OpenThoughts
	{"<start_working_out>", "<end_working_out>"},               // Unsloth's notebooks
	{"<|channel|>analysis", "<|channel|>final"},                // gpt-oss
	{"<|channel|>commentary", "<|channel|>final"},              // gpt-oss's tool calls and their preambles
	{"assistantanalysis", "assistantfinal"},                    // gpt-oss, decoded without special tokens
	{"assistantcommentary to=", "assistantfinal"},              // gpt-oss's tool calls, decoded without special tokens
	{"<|start|>functions.", "<|channel|>final"},                // a tool's result that gpt-oss made up
	{"<|inner_prefix|>", "<|inner_suffix|>"},                   // Apertus
	{"here is my thought process:", "here is my response:"},    // Granite 3.2
	{"here are my reasoning steps:", "[begin final response]"}, // Apriel
}

// toolTags enclose tool calls, and also their results, which a model can only have made up.
// Where close is empty, the call runs to the end of the turn.
var toolTags = []delimiter{
	{"<tool_call>", "</tool_call>"},
	{"<tool_response>", "</tool_response>"},
	{"<function_calls>", "</function_calls>"},
	{"<function_call>", "</function_call>"},
	{"<function=", "</function>"},
	{"<search>", "</search>"},
	{"<information>", "</information>"},
	{"<|tool_call>", "<tool_call|>"},
	{"<|tool_call_start|>", "<|tool_call_end|>"},
	{"<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"},
	{"<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"},
	{"<|python_tag|>", "<|eom_id|>"},
	{"<|tool_call|>", "<|/tool_call|>"},
	{"[tool_calls]", ""},
}

// framing are the tokens around a reply that some decoders leave in its text.
var framing = NewVocabulary(`<|message|>, <|return|>, <|end|>, <|im_end|>, <|endoftext|>, <|eot_id|>, </s>, <eos>,
	<end_of_turn>, <｜end▁of▁sentence｜>, <|start_response|>, <|end_response|>, [end final response], <turn|>,
	<|end_of_text|>, <response>, </response>`)

// Reply returns what follows the completion's reasoning and its last tool call.
func (c Completion) Reply() (Reply, error) {
	if c.EndsInToolCall {
		return Reply{}, ErrToolCall
	}
	c, err := c.inFinalChannel()
	if err != nil {
		return Reply{}, err
	}
	if !mayHaveTags(c.Text) && !c.StartsInReasoning {
		return Reply{c.Text, c.Cut}, nil
	}
	text, ended := afterReasoning(c.Text, c.StartsInReasoning)
	if !ended {
		return Reply{}, ErrEndlessReasoning
	}
	text, called := afterToolCalls(text)
	text = withoutFraming(text)
	if called && strings.TrimSpace(text) == "" {
		return Reply{}, ErrToolCall
	}
	return Reply{text, c.Cut}, nil
}

// Gemma 4's tokens around its reasoning. Without them, only the channel's name is left: "thought\nI add them.4".
const (
	gemmaChannelOpen  = "<|channel>"
	gemmaChannelClose = "<channel|>"
	gemmaChannelName  = "thought\n"
)

// HasChannels reports whether a turn starts with one of the channels of gpt-oss or Gemma 4.
func HasChannels(turn string) bool {
	return harmonyTurn.MatchString(turn) || strings.HasPrefix(strings.TrimSpace(turn), gemmaChannelOpen)
}

// inFinalChannel narrows a turn that has channels to the one for the user. A channel ends only at its own token,
// and not at a tag such as </think> that the model writes inside it.
func (c Completion) inFinalChannel() (Completion, error) {
	var err error
	messages := HarmonyMessages(c.Text)
	switch {
	case messages != nil:
		c.Text, err = harmonyReply(messages)
		c.StartsInReasoning = false
	case HasChannels(c.Text) && !strings.Contains(c.Text, gemmaChannelClose):
		err = ErrEndlessReasoning
	case startsInBareChannel(c.Text) && !strings.Contains(c.Text, "assistantfinal"):
		err = ErrEndlessReasoning
	case strings.HasPrefix(c.Text, gemmaChannelName) && c.Cut && !strings.Contains(c.Text, gemmaChannelClose):
		err = ErrEndlessReasoning // nothing shows whether the reasoning had ended
	default:
		c.Text = withoutBareFinal(c.Text)
	}
	return c, err
}

// mayHaveTags is a quick test that avoids searching for every tag in a text whose "<" and "[" are only mathematics.
func mayHaveTags(text string) bool {
	for _, sign := range []byte("<[") {
		for rest := text; ; {
			at := strings.IndexByte(rest, sign)
			if at < 0 || at+1 == len(rest) {
				break
			}
			rest = rest[at+1:]
			if rest[0] >= 'A' && rest[0] != '\\' || rest[0] == '/' { // a letter, a bar or a slash
				return true
			}
		}
	}
	return strings.Contains(text, "◁") || strings.Contains(text, "assistant") ||
		strings.HasPrefix(text, "Here are my reasoning") || strings.HasPrefix(text, "Here is my thought process")
}

// afterReasoning returns the text after the last closing tag. ended is false if the text ends inside reasoning.
func afterReasoning(text string, opened bool) (rest string, ended bool) {
	lower := lowerCase(text)
	start := reasoningEnd(lower)
	if start == 0 && opened {
		return "", false
	}
	for _, tags := range reasoningTags {
		if lastTag(lower[start:], tags.open) >= 0 {
			return "", false
		}
	}
	return text[start:], true
}

// afterToolCalls returns the text after the last tool call, and whether there was a call.
func afterToolCalls(text string) (rest string, called bool) {
	lower := lowerCase(text)
	start := 0
	for _, tags := range toolTags {
		at := lastTag(lower, tags.open)
		if at < 0 {
			continue
		}
		length := strings.Index(lower[at:], tags.close)
		if length <= 0 {
			return "", true
		}
		start = max(start, at+length+len(tags.close))
	}
	return text[start:], start > 0
}

// lastTag returns the position of the last occurrence of tag that is not in quotes, or -1.
func lastTag(text, tag string) int {
	last := -1
	for from := 0; ; {
		at := strings.Index(text[from:], tag)
		if at < 0 {
			return last
		}
		at += from
		from = at + len(tag)
		quoted := at > 0 && from < len(text) && text[at-1] == text[from] && strings.IndexByte("`'\"", text[from]) >= 0
		if !quoted {
			last = at
		}
	}
}

func withoutFraming(text string) string {
	for {
		rest, found := framing.CutPrefix(text)
		if !found {
			rest, found = framing.CutSuffix(text)
		}
		if !found {
			return text
		}
		text = rest
	}
}

// OpensReasoning reports whether a prompt ends inside the model's reasoning. A tag in an
// instruction, such as "reason in <think> tags", opens nothing.
func OpensReasoning(prompt string) bool {
	// A template or a user may start the reasoning off with a few words.
	const reach = 256
	tail := lowerCase(prompt[max(0, len(prompt)-reach):])
	for _, tags := range reasoningTags {
		at := lastTag(tail, tags.open)
		if at < 0 {
			continue
		}
		before := strings.TrimRight(tail[:at], " ")
		after := strings.TrimSpace(strings.TrimPrefix(tail[at+len(tags.open):], "<|message|>"))
		startsTurn := strings.HasSuffix(before, "\n") || strings.HasSuffix(before, ">") ||
			strings.HasSuffix(before, "assistant:")
		if after == "" || startsTurn && !strings.ContainsAny(after, "<[◁\n") {
			return true
		}
	}
	return false
}

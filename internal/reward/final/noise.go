package final

import (
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file removes the parts of a reply that may look like an answer, but are not meant as one.

var (
	bareToolCall = lazy.Regexp(`(?s)` + jsonToolCall + `|` + reactToolCall)
	program      = lazy.Regexp("(?s)```" + programLanguage + "[ \t\r]*\n.*?(?:```|$)")
)

// isBareToolCall reports whether a reply ends in a tool call without tags, as Llama 3 and ReAct write them.
func isBareToolCall(text string) bool {
	mayBe := strings.Contains(text, `":`) || strings.Contains(text, "Action Input:")
	return mayBe && bareToolCall().MatchString(text)
}

// withoutPrograms drops the code blocks that hold a program, since "answer = 42" in code is not a final answer.
func withoutPrograms(text string) string {
	if !strings.Contains(text, "```") {
		return text
	}
	return program().ReplaceAllString(text, "\n")
}

// newTurns are the ways in which a base model starts another question after its answer.
var newTurns = []string{
	"\nQ:", "\nQuestion:", "\nProblem:", "\nHuman:", "\nUser:", "<|im_start|>", "<|endoftext|>", "<|user|>",
}

// turnEnd returns where, after from, the reply ends and a made-up next question begins.
func turnEnd(text string, from int) int {
	end := len(text)
	for _, opening := range newTurns {
		at := strings.Index(text[from:end], opening)
		if at >= 0 {
			end = from + at
		}
	}
	return end
}

const (
	// {"name": "add", "arguments": {...}} at the end of a reply
	jsonToolCall = `\{\s*"(?:name|tool|tool_name|function|action)"\s*:\s*"[^"]*"\s*,\s*` +
		`"(?:arguments|parameters|args|input|action_input)"\s*:.*\}[\s\]` + "`" + `]*$`
	// the two lines of ReAct, at the end of a reply
	reactToolCall = `(?m:^Action: .*\nAction Input: .*)\s*$`
	// what a code fence may call a program
	programLanguage = `(?i:python3?|py|tool_code|tool_call|bash|sh|cpp|c\+\+|java|javascript|js|sage|julia)`
)

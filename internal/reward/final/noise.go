package final

import (
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

var (
	bareToolCall = lazy.Regexp(`(?s)\{\s*"(?:name|tool|tool_name|function|action)"\s*:\s*"[^"]*"\s*,\s*` +
		`"(?:arguments|parameters|args|input|action_input)"\s*:.*\}[\s\]` + "`" + `]*$` +
		`|(?m:^Action: .*\nAction Input: .*)\s*$`)
	program = lazy.Regexp("(?s)```(?i:python3?|py|tool_code|tool_call|bash|sh|cpp|c\\+\\+|java|javascript|js|sage|julia)[ \t\r]*\n.*?(?:```|$)")
)

// isBareToolCall reports whether a reply ends in a call that has no tags, as Llama 3's and ReAct's have none.
func isBareToolCall(text string) bool {
	mayBe := strings.Contains(text, `":`) || strings.Contains(text, "Action Input:")
	return mayBe && bareToolCall().MatchString(text)
}

// withoutPrograms drops the code blocks that hold a program, as "answer = 42" there answers nothing.
func withoutPrograms(text string) string {
	if !strings.Contains(text, "```") {
		return text
	}
	return program().ReplaceAllString(text, "\n")
}

// newTurns are how a base model goes on to a question of its own.
var newTurns = []string{"\nQ:", "\nQuestion:", "\nProblem:", "\nHuman:", "\nUser:", "<|im_start|>", "<|endoftext|>", "<|user|>"}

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

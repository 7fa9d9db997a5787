package chat

import (
	"errors"
	"strings"

	"github.com/ardanlabs/jinja"
)

// continueTag marks where the last turn's text ends in a rendering. It is the same tag as in transformers, since
// some templates look for it.
const continueTag = "CONTINUE_FINAL_MESSAGE_TAG "

// markOpenTurn puts continueTag at the end of the last turn if that turn is the assistant's, and reports whether it
// did so.
func markOpenTurn(messages jinja.Value) (bool, error) {
	turns := messages.AsList().Items
	last := turns[len(turns)-1].AsDict()
	if last.Data["role"].AsString() != "assistant" {
		return false, nil
	}
	content := last.Data["content"]
	if !content.IsString() || last.Data["tool_calls"].IsTruthy() {
		return false, errors.New("the prompt ends in an assistant's turn with tool calls or no text, " +
			"which cannot be continued; remove that turn, or add the tools' results")
	}
	last.Set("content", jinja.NewString(content.AsString()+continueTag))
	return true, nil
}

// cutAtOpenTurn drops what the template has written to close the last turn.
func cutAtOpenTurn(text string) (string, error) {
	at := strings.LastIndex(text, strings.TrimSpace(continueTag))
	if at < 0 {
		return "", errors.New("the prompt ends in an assistant's turn, which cannot be continued, " +
			"as the chat template leaves its text out")
	}
	if strings.HasPrefix(text[at:], continueTag) {
		return text[:at], nil
	}
	// The template trims a turn's text, so the model has never seen a turn that ends in white space.
	return strings.TrimRightFunc(text[:at], isPythonSpace), nil
}

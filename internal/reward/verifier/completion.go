package verifier

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// ownEnds are the values of finish, rlpipe's and the servers', with which a model ended its text
// itself. With any other, such as length or a stopping rule's name, something cut it off.
var ownEnds = []string{"", "stop", "turns", "tool_calls", "eos", "end_turn", "stop_sequence", "completed"}

// completionOf returns the text in which a row's answer must be: its completion or, in an episode, the last turn.
func completionOf(rows *format.Batch, row int) final.Completion {
	text := func(column string) string {
		value, _ := rows.Value(column, row).(string)
		return value
	}
	finish := cmp.Or(text(format.Finish.Name()), text("finish_reason"))
	completion := final.Completion{
		Text:              text(format.Completion.Name()),
		StartsInReasoning: startsInReasoning(rows, row),
		Cut:               !slices.Contains(ownEnds, strings.ToLower(finish)),
		// A server takes the calls out of the text.
		EndsInToolCall: finish == "tool_calls",
	}
	turn, isEpisode := lastTurn(rows, row)
	if isEpisode {
		calls, _ := turn.More.Get("tool_calls")
		completion.Text = turn.Content
		completion.EndsInToolCall = calls != nil && jsonText(calls) != "[]"
	}
	return completion
}

// ReplyOf returns what follows a row's reasoning and tool calls. Its error is the reason why nothing does.
func ReplyOf(rows *format.Batch, row int) (final.Reply, error) {
	return completionOf(rows, row).Reply()
}

// findAnswer returns a row's final answer. Its error is the reason why there is none.
func findAnswer(rows *format.Batch, row int, reader final.Reader) (final.Answer, error) {
	reply, err := ReplyOf(rows, row)
	if err != nil {
		return final.Answer{}, err
	}
	return final.Find(reply, reader)
}

// startsInReasoning believes sample, which has seen the chat template's text, and else looks at the prompt.
func startsInReasoning(rows *format.Batch, row int) bool {
	opened, known := rows.Value(format.StartsInReasoning.Name(), row).(bool)
	if known {
		return opened
	}
	messages := messagesIn(rows, row, format.Messages)
	if len(messages) > 0 {
		last := messages[len(messages)-1]
		return last.Role == "assistant" && final.OpensReasoning("\n"+last.Content)
	}
	prompt, _ := rows.Value(format.Prompt.Name(), row).(string)
	return final.OpensReasoning(prompt)
}

// lastTurn returns the policy's last turn in an episode, without any text that the environment put inside it.
func lastTurn(rows *format.Batch, row int) (turn format.Message, found bool) {
	for _, message := range slices.Backward(messagesIn(rows, row, format.Turns)) {
		switch {
		case message.Role == "assistant" && found:
			turn.Content = message.Content + "\n" + turn.Content
		case message.Role == "assistant":
			turn, found = message, true
		case message.Role != "environment" && found:
			return turn, true
		}
	}
	return turn, found
}

// messagesIn is nil where a row has no such turns, or uses the column's name for something else.
func messagesIn(rows *format.Batch, row int, column format.Column[[]format.Message]) []format.Message {
	if !rows.Has(column.Name()) {
		return nil
	}
	lists, _, err := column.Optional(rows.Slice(row, row+1))
	if err != nil {
		return nil
	}
	return lists[0]
}

// questionOf is a row's last user message, or else its prompt, or nothing.
func questionOf(rows *format.Batch, row int) string {
	for _, message := range slices.Backward(messagesIn(rows, row, format.Messages)) {
		if message.Role == "user" {
			return message.Content
		}
	}
	prompt, _ := rows.Value(format.Prompt.Name(), row).(string)
	return prompt
}

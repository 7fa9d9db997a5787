package template

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// LastUserTurn returns the index of the last turn by the user, or -1 if there is none.
func LastUserTurn(turns []format.Message) int {
	for i, turn := range slices.Backward(turns) {
		if turn.Role == "user" {
			return i
		}
	}
	return -1
}

// Questions returns each row's question: the last user turn of its messages, or else its raw prompt.
func Questions(rows *format.Batch) ([]string, error) {
	scan := format.NewScanner(rows)
	chats := format.Messages.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	questions := make([]string, rows.Len())
	for i, turns := range chats.Values {
		last := LastUserTurn(turns)
		prompt, hasPrompt := rows.Value(format.Prompt.Name(), i).(string)
		switch {
		case last >= 0:
			questions[i] = turns[last].Content
		case len(turns) == 0 && hasPrompt:
			questions[i] = prompt
		default:
			return nil, fmt.Errorf("%s: a derived context needs a question, in a user's turn of messages or in prompt; "+
				"prompts adds them", rows.Where(i))
		}
	}
	return questions, nil
}

// WithQuestions returns the rows with each question replaced by the row's entry in texts.
// A row for which skip is true keeps its question. Skip may be nil.
func WithQuestions(rows *format.Batch, texts []string, skip []bool) (*format.Batch, error) {
	scan := format.NewScanner(rows)
	chats := format.Messages.Lookup(scan)
	prompts := format.Prompt.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	for i, text := range texts {
		if skip != nil && skip[i] {
			continue
		}
		if _, err := Questions(rows.Slice(i, i+1)); err != nil { // there must be a question to replace
			return nil, err
		}
		last := LastUserTurn(chats.Values[i])
		if last < 0 {
			prompts.Values[i] = text
			continue
		}
		turns := slices.Clone(chats.Values[i]) // the batch owns the original
		turns[last].Content = text
		chats.Values[i] = turns
	}
	if rows.Has(format.Messages.Name()) {
		rows = format.Messages.Store(rows, chats)
	}
	if rows.Has(format.Prompt.Name()) {
		rows = format.Prompt.Store(rows, prompts)
	}
	return rows, nil
}

package template

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// lastAsked is the place of the last user's turn, or -1.
func lastAsked(turns []format.Message) int {
	for at, turn := range slices.Backward(turns) {
		if turn.Role == "user" {
			return at
		}
	}
	return -1
}

// Questions gives each row's last turn by the user, else its raw prompt.
func Questions(rows *format.Batch) ([]string, error) {
	chats, _, err := format.Messages.Optional(rows)
	if err != nil {
		return nil, err
	}
	questions := make([]string, rows.Len())
	for i, turns := range chats {
		prompt, isText := rows.Value(format.Prompt.Name(), i).(string)
		if at := lastAsked(turns); at >= 0 {
			prompt = turns[at].Content
		} else if len(turns) > 0 || !isText {
			return nil, fmt.Errorf("%s: a derived context needs a question, in a user's turn of messages or in prompt; prompts adds them", rows.Where(i))
		}
		questions[i] = prompt
	}
	return questions, nil
}

// WithQuestions puts texts in the place of the rows' questions, but for the rows that none marks.
func WithQuestions(rows *format.Batch, texts []string, none []bool) (*format.Batch, error) {
	chats, noChat, chatsErr := format.Messages.Optional(rows)
	prompts, noPrompt, promptsErr := format.Prompt.Optional(rows)
	if err := cmp.Or(chatsErr, promptsErr); err != nil {
		return nil, err
	}
	for i, text := range texts {
		if none != nil && none[i] {
			continue
		}
		if _, err := Questions(rows.Slice(i, i+1)); err != nil {
			return nil, err
		}
		if at := lastAsked(chats[i]); at >= 0 {
			chats[i] = slices.Clone(chats[i])
			chats[i][at].Content = text
		} else {
			prompts[i] = text
		}
	}
	if rows.Has(format.Messages.Name()) {
		rows = format.Messages.Set(rows, chats, noChat)
	}
	if rows.Has(format.Prompt.Name()) {
		rows = format.Prompt.Set(rows, prompts, noPrompt)
	}
	return rows, nil
}

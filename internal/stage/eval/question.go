package eval

// This file decides whether two rows ask the same question.

import (
	"crypto/sha256"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A digest is a short hash.
type digest [16]byte

func digestOf(values ...any) digest {
	sum := sha256.Sum256(format.AppendJSON(nil, values))
	return digest(sum[:])
}

var (
	// questionColumns may hold a row's question as its data set had it, before any template.
	questionColumns = []string{
		"data_messages", "data_prompt", "messages", "prompt", "question", "problem", "query", "conversations",
		"conversation", "question_content", "question_stem", "problem_description", "instruct_prompt", "text",
	}
	// contextColumns distinguish questions that have the same words, such as "Which of these is true?".
	contextColumns = []string{"answer", "options", "choices", "context", "passage", "article", "input"}
)

// questionKeys returns the hashes that identify a row's question. Two rows that share any hash ask the same question.
func questionKeys(rows *format.Batch, i int) []digest {
	var keys []digest
	prompt := promptText(rows, i)
	if prompt != "" {
		keys = append(keys, digestOf(prompt))
	}
	var context []any
	for _, column := range contextColumns {
		context = append(context, normalizedText(rows.Value(column, i), allTurns))
	}
	for _, column := range questionColumns {
		question := normalizedText(rows.Value(column, i), userTurns)
		if question != "" {
			keys = append(keys, digestOf(question, context))
		}
	}
	return keys
}

// promptText returns all the text of a row's prompt, as the prompts stage wrote it.
func promptText(rows *format.Batch, i int) string {
	chat := normalizedText(rows.Value(format.Messages.Name(), i), allTurns)
	raw := normalizedText(rows.Value(format.Prompt.Name(), i), allTurns)
	return chat + raw
}

func allTurns(format.Message) bool       { return true }
func userTurns(turn format.Message) bool { return turn.Role == "user" }

// normalizedText returns the text of a cell with each run of white space as one space. For a chat, it joins the turns
// for which include is true. Any other list or object becomes JSON.
func normalizedText(value any, include func(format.Message) bool) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return normalizeSpace(value)
	case []format.Message:
		var contents []string
		for _, turn := range value {
			if include(turn) {
				contents = append(contents, normalizeSpace(turn.Content))
			}
		}
		return strings.Join(contents, "\n")
	case []any:
		if turns, ok := asTurns(value); ok {
			return normalizedText(turns, include)
		}
	}
	return string(format.AppendJSON(nil, value))
}

func normalizeSpace(text string) string { return strings.Join(strings.Fields(text), " ") }

// asTurns converts items to chat turns. It returns false if any item is not a turn.
func asTurns(items []any) ([]format.Message, bool) {
	var turns []format.Message
	for _, item := range items {
		turn, isTurn := format.AsMessage(item)
		if !isTurn {
			return nil, false
		}
		turns = append(turns, turn)
	}
	return turns, true
}

package dataset

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// quotedTurns matches the start of a list of turns as text, in JSON or as Python prints it.
var quotedTurns = regexp.MustCompile(`^\s*"?\[\s*"?\{\s*\\?['"‘’“”](?:role|content|from|value)\\?['"‘’“”]\s*:`)

// roles has the role for each name that data sets give a speaker, in lower case.
var roles = map[string]string{
	"system": "system",
	"user":   "user", "human": "user",
	"assistant": "assistant", "gpt": "assistant", "chatgpt": "assistant", "model": "assistant", "bot": "assistant",
	"function_call": "assistant",
	"tool":          "tool", "observation": "tool",
}

// turns returns the chat turns in row i, or nil if the value is a question in words.
func (f field) turns(i int) ([]format.Message, error) {
	value := f.value(i)
	text, isText := value.(string)
	quoted := quotedTurns.MatchString(text)
	mayBeWords := isScalar(value) && !quoted && f.usual != format.Messages.Name()
	if mayBeWords && !strings.HasPrefix(text, "[") {
		return nil, nil
	}
	if quoted && strings.HasPrefix(text, `"`) { // JSON that was encoded twice
		value, _ = format.ParseJSON(text)
	}
	items, isList := decoded(value).([]any)
	turns := make([]format.Message, len(items))
	for at, item := range items {
		turn, err := withRole(decoded(item))
		if err != nil && !mayBeWords {
			return nil, fmt.Errorf("%s: %q %w", f.data.Where(i), f.name, err)
		}
		var isTurn bool
		turns[at], isTurn = format.AsMessage(turn)
		isList = isList && isTurn
	}
	switch {
	case isList:
		return turns, nil
	case mayBeWords:
		return nil, nil
	case isText && quoted: // as text, the whole chat would be the question, with its answer
		return nil, fmt.Errorf("%s: %q holds chat turns as text that cannot be read as turns; "+
			"save them as a list, in JSON Lines or Parquet", f.data.Where(i), f.name)
	}
	return nil, fmt.Errorf("%s: %q must be a list of turns, each with a role and text as content, not %.80s",
		f.data.Where(i), f.name, format.AppendJSON(nil, value))
}

// withRole returns a turn with the keys and the roles that chat templates know.
func withRole(turn any) (any, error) {
	if name, isText := member(turn, "role").(string); isText {
		role := roles[strings.ToLower(name)]
		if role == "" || role == name { // a template may have roles of its own
			return turn, nil
		}
		return append(slices.Clone(turn.(format.Object)), format.Field{Name: "role", Value: role}), nil
	}
	speaker, isShareGPT := member(turn, "from").(string)
	if !isShareGPT {
		return turn, nil
	}
	role := roles[strings.ToLower(speaker)]
	if role == "" {
		return nil, fmt.Errorf("has a turn from %q, who may be the user or the model; "+
			"call the speakers human and gpt", speaker)
	}
	return format.Object{{Name: "role", Value: role}, {Name: "content", Value: member(turn, "value", "content")}}, nil
}

// withoutReply returns the turns before the data's own reply, which would give the answer away.
func (a *Adapter) withoutReply(turns []format.Message, from field, gold string) []format.Message {
	last := len(turns) - 1
	if last < 0 || turns[last].Role != "assistant" {
		return turns
	}
	if from.usual == format.Prompt.Name() && !givesAnswer(turns[last].Content, gold) {
		return turns // in TRL's prompt column such a turn is the start of the reply
	}
	a.note(fmt.Sprintf("the last turn of %q is the assistant's, and is left out of the prompt", from.name))
	asked := prompt{turns: turns}.lastUser()
	if a.options.Demonstrations || asked < 0 { // the last turn is to be learnt, and follows from all before it
		return turns[:last]
	}
	return turns[:asked+1] // tool calls and their results are part of the reply
}

var answerMarker = regexp.MustCompile(`\\boxed\s*\{[^}]|####\s*\S|</answer>`)

// givesAnswer reports whether the start of a reply marks an answer, or has the gold as a word of its own.
func givesAnswer(reply, gold string) bool {
	if answerMarker.MatchString(reply) {
		return true
	}
	for _, answer := range textsOf(gold) {
		word := `(?i)(?:^|[^\pL\pN])` + regexp.QuoteMeta(answer) + `(?:$|[^\pL\pN:])` // but not "Step 1:"
		if found, _ := regexp.MatchString(word, reply); found && answer != "" {
			return true
		}
	}
	return false
}

// textsOf returns a gold's aliases, or else the gold.
func textsOf(gold string) []string {
	if aliases, isList := scalarTexts(decoded(gold)); isList {
		return aliases
	}
	return []string{gold}
}

// withSystem adds the system message that ShareGPT's layout keeps in a column beside the turns.
func withSystem(turns []format.Message, from field, r row) []format.Message {
	if from.usual != "conversations" || !r.has("system") || turns[0].Role == "system" {
		return turns
	}
	return slices.Insert(turns, 0, format.Message{Role: "system", Content: r.text("system")})
}

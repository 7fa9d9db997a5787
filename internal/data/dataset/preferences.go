package dataset

// This file reads preference data, in which each row has a chosen and a rejected reply to one prompt.

import (
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// sideColumns are TRL's names for the two sides of a pair, the better one first.
var sideColumns = [2]string{"chosen", "rejected"}

// SeparatePrompts rewrites preference data so that chosen and rejected hold only the replies.
// Where those two also held the prompt, it moves to the column messages or prompt.
func (c *Converter) SeparatePrompts(data *format.Batch) (*format.Batch, error) {
	var sides [2][]field
	for side, name := range sideColumns {
		if sides[side] = c.candidateFields(data, []string{name}); sides[side] == nil {
			return nil, fmt.Errorf("%s: no column %s; name yours with --column %s=NAME; the columns are %s",
				data.Where(0), name, name, listColumns(data))
		}
	}
	questions := c.newQuestionReader(data)
	replies := [2][]any{make([]any, data.Len()), make([]any, data.Len())}
	implied := map[int]prompt{}
	for i := range data.Len() {
		pair, err := readPair(sides[0][0], sides[1][0], i)
		if err != nil {
			return nil, err
		}
		source, question := firstValue(questions.usual, i)
		if found, isImplied := pair.cutPrompt(question != nil); isImplied {
			implied[i] = withOwnTurns(found, source, i)
		} else if question == nil && c.config.Template == nil {
			return nil, fmt.Errorf("%s: the row has no prompt, and chosen and rejected do not start with a common one",
				data.Where(i))
		}
		for side := range replies {
			replies[side][i] = pair[side].value()
		}
	}
	for side, name := range sideColumns {
		data = data.Without(sides[side][0].name).With(name, replies[side])
	}
	return withImpliedPrompts(data, implied), nil
}

// withOwnTurns puts the turns of a row's own prompt before those that its replies began with, up to where they repeat
// them. What follows the repeated turns is not the prompt: in UltraFeedback, messages ends with the chosen reply.
func withOwnTurns(implied prompt, source field, i int) prompt {
	if source.data == nil || !implied.isChat() {
		return implied
	}
	own, _ := source.turns(i) // Text that is no chat only repeats the question.
	for start := range own {
		overlap := min(len(own)-start, len(implied.turns))
		if reflect.DeepEqual(own[start:][:overlap], implied.turns[:overlap]) {
			return prompt{turns: slices.Concat(own[:start], implied.turns)}
		}
	}
	return prompt{turns: slices.Concat(own, implied.turns)}
}

// A preference is the chosen and the rejected text of a row. Both are chats, or both are plain text.
type preference [2]prompt

func readPair(chosen, rejected field, i int) (preference, error) {
	var pair preference
	for side, f := range []field{chosen, rejected} {
		turns, err := f.turns(i)
		if err != nil {
			return pair, err
		}
		value := f.data.Value(fieldColumn, i) // an empty reply is a reply
		_, isText := value.(string)
		switch {
		case len(turns) > 0:
			pair[side].turns = turns
		case value == nil || turns != nil && !isText:
			return pair, fmt.Errorf("%s: %q is empty; fill it in or remove the row", f.data.Where(i), f.name)
		default:
			pair[side].text = template.AsText(value)
		}
	}
	if pair[0].isChat() != pair[1].isChat() {
		return pair, fmt.Errorf("%s: only one of chosen and rejected is a chat", chosen.data.Where(i))
	}
	return pair, nil
}

// cutPrompt removes the prompt from both sides and returns it, if they hold one.
// Plain text holds one only if the row has no other. Chats often repeat the row's own.
func (p *preference) cutPrompt(hasOther bool) (prompt, bool) {
	if !p[0].isChat() {
		if hasOther {
			return prompt{}, false
		}
		return p.cutCommonText()
	}
	if hasOther && p[0].turns[0].Role == "assistant" {
		return prompt{}, false
	}
	common := 0
	for common < min(len(p[0].turns), len(p[1].turns))-1 && reflect.DeepEqual(p[0].turns[common], p[1].turns[common]) {
		common++
	}
	for common > 0 && p[0].turns[common-1].Role == "assistant" { // a prompt that ends so would be continued
		common--
	}
	if common == 0 {
		return prompt{}, false
	}
	found := prompt{turns: p[0].turns[:common]}
	for side := range p {
		p[side].turns = p[side].turns[common:]
	}
	return found, true
}

func (p *preference) cutCommonText() (prompt, bool) {
	chosen := p[0].text
	common := 0
	for common < min(len(chosen), len(p[1].text)) && chosen[common] == p[1].text[common] {
		common++
	}
	for common > 0 && common < len(chosen) && !utf8.RuneStart(chosen[common]) {
		common--
	}
	for side := range p {
		p[side].text = p[side].text[common:]
	}
	return prompt{text: chosen[:common]}, common > 0
}

// value returns a prompt or a reply as a cell holds it.
func (p prompt) value() any {
	if !p.isChat() {
		return p.text
	}
	turns := make([]any, len(p.turns))
	for i, turn := range p.turns {
		turns[i] = turn.Object()
	}
	return turns
}

// withImpliedPrompts puts each row's prompt into the column that is read first for its kind.
func withImpliedPrompts(data *format.Batch, implied map[int]prompt) *format.Batch {
	columns := map[string][]any{}
	for i, p := range implied {
		name := format.Prompt.Name()
		if p.isChat() {
			name = format.Messages.Name()
		}
		if columns[name] == nil {
			for row := range data.Len() {
				columns[name] = append(columns[name], data.Value(name, row))
			}
		}
		columns[name][i] = p.value()
	}
	for _, name := range []string{format.Messages.Name(), format.Prompt.Name()} {
		if columns[name] != nil {
			data = data.With(name, columns[name])
		}
	}
	return data
}

// BothSides turns each prompt row from [Converter.SeparatePrompts] into two rows of its group:
// the chosen reply with a reward of 1, and then the rejected one with 0.
func BothSides(prompts *format.Batch) (*format.Batch, error) {
	count := 2 * prompts.Len()
	sources := make([]int, count)
	numbers := make([]int32, count)
	rewards := make([]float64, count)
	completions := make([]string, count)
	turns := format.NullCells[[]format.Message](count)
	hasTurns := false
	for i := range count {
		sources[i] = i / 2
		numbers[i] = int32(i)
		rewards[i] = float64(1 - i%2)
		value := prompts.Value(sideColumns[i%2], i/2)
		reply, isChat := value.([]any)
		if !isChat {
			completions[i] = template.AsText(value)
			continue
		}
		if prompts.Value(format.Messages.Name(), i/2) == nil {
			return nil, fmt.Errorf("%s: the replies are chat turns, and the prompt is raw text; "+
				"leave out --raw, or make it a user message with --template {question}", prompts.Where(i/2))
		}
		messages := make([]format.Message, len(reply))
		for n, turn := range reply {
			messages[n], _ = format.AsMessage(turn) // SeparatePrompts wrote it
		}
		completions[i] = messages[len(messages)-1].Content
		if len(messages) > 1 || messages[0].Role != "assistant" || messages[0].More != nil {
			turns.Put(i, messages)
			hasTurns = true
		}
	}
	rows := prompts.Without(sideColumns[:]...).Take(sources)
	rows = format.Completion.Set(rows, completions, nil)
	rows = format.Reward.Set(rows, rewards, nil)
	if hasTurns {
		rows = format.Turns.Store(rows, turns)
	}
	if rows.Has(format.StepRows.Name()) {
		rows = format.Row.Set(format.StepRows.Fill(rows, int32(count)), numbers, nil)
	}
	return rows, nil
}

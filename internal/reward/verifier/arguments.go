package verifier

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/python"
)

// arguments holds a step as the keyword arguments of a reward function.
type arguments struct {
	names       []string
	columns     map[string][]any
	stream      []any // the names that are the stream's, and not the data set's
	step, steps int64
	unfit       map[int]error // the rows that cannot be given as the function expects them
}

// fromData are the stream's columns that a data set has in TRL too.
var fromData = []string{format.Answer.Name(), format.Prompt.Name(), format.Messages.Name(), format.Tools.Name()}

// turnsOf returns each row's episode, or nil. A column of that name may also hold something else.
func turnsOf(rows *format.Batch) [][]format.Message {
	turns, _, err := format.Turns.Optional(rows)
	if err != nil {
		return make([][]format.Message, rows.Len())
	}
	return turns
}

// trlArguments returns every column, and what TRL adds to them.
func trlArguments(rows *format.Batch) (arguments, error) {
	a := arguments{columns: map[string][]any{}, unfit: map[int]error{}}
	if !rows.Has(format.Completion.Name()) {
		_, err := format.Completion.Get(rows)
		return a, err
	}
	messages, noMessages, err := format.Messages.Optional(rows)
	if err != nil {
		return a, err
	}
	step, _, err := format.Step.Optional(rows)
	if err != nil {
		return a, err
	}
	steps, _, err := format.Steps.Optional(rows)
	if err != nil {
		return a, err
	}
	a.step, a.steps = step[0], steps[0]

	for _, name := range rows.Names() {
		a.set(name, columnValues(rows, name))
		if format.Known(name) && !rows.Has("data_"+name) && !slices.Contains(fromData, name) {
			a.stream = append(a.stream, name)
		}
	}
	// A data set's column whose name the stream took comes back under that name. verl's data_source
	// is no such column.
	for _, name := range rows.Names() {
		if first, ok := strings.CutPrefix(name, "data_"); ok && format.Known(first) {
			a.set(first, ownValues(rows, first))
		}
	}

	tools, _, err := format.Tools.Optional(rows)
	if err != nil {
		return a, err
	}
	episodes := turnsOf(rows)
	prompts := columnValues(rows, format.Prompt.Name())
	completions := columnValues(rows, format.Completion.Name())
	for i := range prompts {
		if !noMessages[i] {
			turns := make([]any, len(messages[i]))
			for j, message := range messages[i] {
				turns[j] = message.Object()
			}
			prompts[i] = turns
		}
		_, isChat := prompts[i].([]any)
		text, isText := completions[i].(string)
		switch {
		case isChat && len(episodes[i]) > 0:
			completions[i], a.unfit[i] = trlTurns(episodes[i], tools[i])
		case isChat && isText:
			completions[i] = []any{format.Message{Role: assistantRole, Content: text}.Object()}
		}
	}
	a.set("prompts", prompts)
	a.set("completions", completions)
	if rows.Has(format.Tokens.Name()) || !rows.Has("completion_ids") {
		a.set("completion_ids", columnValues(rows, format.Tokens.Name()))
	}
	return a, nil
}

// ownValues returns the data set's column that is kept as data_NAME. prompts keeps an answer or a prompt only from
// the first batch in which it differs from the stream's, so for earlier rows the stream's value is the data's.
func ownValues(rows *format.Batch, name string) []any {
	values := columnValues(rows, "data_"+name)
	for i, value := range values {
		if value == nil && slices.Contains(fromData, name) {
			values[i] = rows.Value(name, i)
		}
	}
	return values
}

func columnValues(rows *format.Batch, name string) []any {
	column := make([]any, rows.Len())
	for i := range column {
		column[i] = rows.Value(name, i)
	}
	return column
}

func (a *arguments) set(name string, column []any) {
	if !slices.Contains(a.names, name) {
		a.names = append(a.names, name)
	}
	a.columns[name] = column
}

// request returns the call for some of the rows.
func (a arguments) request(rows []int) python.Request {
	request := python.Request{Rows: len(rows), Stream: a.stream, Step: a.step, Steps: a.steps}
	for _, name := range a.names {
		column := make([]any, len(rows))
		for j, row := range rows {
			column[j] = a.columns[name][row]
		}
		request.Columns = append(request.Columns, format.Field{Name: name, Value: column})
	}
	return request
}

// verlArguments returns the four arguments of verl's compute_score.
func verlArguments(rows *format.Batch) (arguments, error) {
	a := arguments{columns: map[string][]any{}}
	if _, _, err := format.Completion.Nullable(rows); err != nil {
		return a, err
	}
	a.set("data_source", columnValues(rows, "data_source"))
	solutions := columnValues(rows, format.Completion.Name())
	infos := make([]any, rows.Len())
	for i, turns := range turnsOf(rows) {
		count := int64(singleTurnCount)
		if len(turns) > 0 {
			solutions[i], count = verlTurns(turns)
		}
		infos[i] = extraInfo(rows, i, count)
	}
	a.set("solution_str", solutions)

	const gold = "ground_truth"
	for _, source := range []string{"reward_model." + gold, gold, format.Answer.Name()} {
		found, ok := rows.Copy(source, gold)
		if !ok {
			continue
		}
		golds := columnValues(found, gold)
		for i, earlier := range a.columns[gold] {
			if earlier != nil {
				golds[i] = earlier
			}
		}
		a.set(gold, golds)
	}

	a.set("extra_info", infos)
	return a, nil
}

// extraInfo returns the row's extra_info, with what verl's agent loop and reward managers add to it.
func extraInfo(rows *format.Batch, row int, turns int64) any {
	given := rows.Value("extra_info", row)
	info, isDict := given.(format.Object)
	if given != nil && !isDict {
		return given
	}
	var turnScores any = []any{}
	if rows.Value(format.EnvReward.Name(), row) != nil && rows.Has(format.TurnRewards.Name()) {
		turnScores = rows.Value(format.TurnRewards.Name(), row)
	}
	rolloutScores := rows.Value("reward_scores", row)
	if rolloutScores == nil {
		rolloutScores = format.Object{}
	}
	// As in verl, these replace the data's own: of a repeated key, Python keeps the last.
	return slices.Concat(info, format.Object{
		{Name: "turn_scores", Value: turnScores},
		{Name: "tool_rewards", Value: []any{}}, // tools give none here
		{Name: "num_turns", Value: turns},
		{Name: "rollout_reward_scores", Value: rolloutScores},
	})
}

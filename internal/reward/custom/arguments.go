package custom

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/python"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// arguments holds a step as the keyword arguments of a reward function. Each argument is a list with one value for
// each row.
type arguments struct {
	names       []string // the arguments' names, in the order in which they were set
	columns     map[string][]any
	streamNames []any // the names of the columns that rlpipe made, and that TRL would not pass
	step, steps int64 // global_step and max_steps in TRL's trainer_state
	// rowErrors has the rows that cannot be put in the form that the function expects. They are unscorable.
	rowErrors map[int]error
}

// dataPrefix marks a data set's column that the prompts stage renamed because rlpipe uses the same name.
const dataPrefix = "data_"

// sharedWithTRL are the columns that both rlpipe and a data set for TRL use.
var sharedWithTRL = []string{format.Answer.Name(), format.Prompt.Name(), format.Messages.Name(), format.Tools.Name()}

// trlArguments returns every column of the step, and the arguments that TRL adds to a data set's columns.
func trlArguments(rows *format.Batch) (arguments, error) {
	if err := verifier.RequireColumn(rows, format.Completion.Name()); err != nil {
		return arguments{}, err
	}
	scan := format.NewScanner(rows)
	messages := format.Messages.Lookup(scan)
	step := format.Step.Lookup(scan)
	steps := format.Steps.Lookup(scan)
	tools := format.Tools.Lookup(scan)
	if err := scan.Err(); err != nil {
		return arguments{}, err
	}
	a := arguments{columns: map[string][]any{}, step: step.Values[0], steps: steps.Values[0], rowErrors: map[int]error{}}
	a.setColumns(withoutRoutes(rows))

	episodes := verifier.Conversations(rows, format.Turns)
	prompts := columnValues(rows, format.Prompt.Name())
	completions := columnValues(rows, format.Completion.Name())
	for i := range prompts {
		if messages.Has(i) {
			prompts[i] = asObjects(messages.Values[i])
		}
		// As in TRL, a completion is a list of messages exactly when its prompt is.
		_, isChat := prompts[i].([]any)
		text, isText := completions[i].(string)
		switch {
		case isChat && len(episodes[i]) > 0:
			completions[i], a.rowErrors[i] = trlTurns(episodes[i], tools.Values[i])
		case isChat && isText:
			completions[i] = asObjects([]format.Message{{Role: assistantRole, Content: text}})
		}
	}
	a.set("prompts", prompts)
	a.set("completions", completions)
	if rows.Has(format.Tokens.Name()) || !rows.Has("completion_ids") {
		a.set("completion_ids", columnValues(rows, format.Tokens.Name()))
	}
	return a, nil
}

// withoutRoutes leaves out the experts' routes. No reward reads them, and they can be gigabytes in a step.
func withoutRoutes(rows *format.Batch) *format.Batch { return rows.Without(format.ExpertRoutes.Name()) }

// setColumns makes an argument of every column.
func (a *arguments) setColumns(rows *format.Batch) {
	for _, name := range rows.Names() {
		a.set(name, columnValues(rows, name))
		if format.Known(name) && !rows.Has(dataPrefix+name) && !slices.Contains(sharedWithTRL, name) {
			a.streamNames = append(a.streamNames, name)
		}
	}
	// A column that the prompts stage renamed to data_NAME is passed as NAME, since the function was written for the
	// data set. verl's data_source only looks like such a column.
	for _, name := range rows.Names() {
		original, hasPrefix := strings.CutPrefix(name, dataPrefix)
		if hasPrefix && format.Known(original) {
			a.set(original, dataSetValues(rows, original))
		}
	}
}

func asObjects(messages []format.Message) []any {
	objects := make([]any, len(messages))
	for i, message := range messages {
		objects[i] = message.Object()
	}
	return objects
}

// dataSetValues returns the data set's own values of a column that was renamed to data_NAME.
// The prompts stage starts to keep data_answer or data_prompt only at the first batch in which it differs
// from the stream's column. For earlier rows, the stream's value is therefore the data set's.
func dataSetValues(rows *format.Batch, name string) []any {
	values := columnValues(rows, dataPrefix+name)
	for i, value := range values {
		if value == nil && slices.Contains(sharedWithTRL, name) {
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

// request returns the call of a function on some of the rows.
func (a arguments) request(rows []int) python.Request {
	request := python.Request{Rows: len(rows), Stream: a.streamNames, Step: a.step, Steps: a.steps}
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
	scan := format.NewScanner(rows)
	format.Completion.RequireNullable(scan)
	if err := scan.Err(); err != nil {
		return arguments{}, err
	}
	solutions := columnValues(rows, format.Completion.Name())
	infos := make([]any, rows.Len())
	for i, turns := range verifier.Conversations(rows, format.Turns) {
		numTurns := int64(singleTurnCount)
		if len(turns) > 0 {
			solutions[i], numTurns = verlTurns(turns)
		}
		infos[i] = extraInfo(rows, i, numTurns)
	}

	a := arguments{columns: map[string][]any{}}
	a.set("data_source", columnValues(rows, "data_source"))
	a.set("solution_str", solutions)
	golds := groundTruths(rows)
	if golds != nil {
		a.set("ground_truth", golds)
	}
	a.set("extra_info", infos)
	return a, nil
}

// groundTruths returns each row's first non-null value among reward_model.ground_truth, ground_truth and answer. It
// returns nil if all three columns are missing.
func groundTruths(rows *format.Batch) []any {
	const name = "ground_truth"
	var golds []any
	for _, source := range []string{"reward_model." + name, name, format.Answer.Name()} {
		copied, found := rows.Copy(source, name) // Copy, unlike Value, follows a dotted path
		if !found {
			continue
		}
		values := columnValues(copied, name)
		for i, earlier := range golds {
			if earlier != nil {
				values[i] = earlier
			}
		}
		golds = values
	}
	return golds
}

// extraInfo returns the row's extra_info, with what verl's agent loop and reward managers add to it.
func extraInfo(rows *format.Batch, row int, turns int64) any {
	cell := rows.Value("extra_info", row)
	info, isDict := cell.(format.Object)
	if cell != nil && !isDict {
		return cell
	}
	var turnScores any = []any{}
	if rows.Value(format.EnvReward.Name(), row) != nil && rows.Has(format.TurnRewards.Name()) {
		turnScores = rows.Value(format.TurnRewards.Name(), row)
	}
	rolloutScores := rows.Value("reward_scores", row)
	if rolloutScores == nil {
		rolloutScores = format.Object{}
	}
	// As in verl, these keys replace the data set's keys of the same name, because Python keeps the last value of a
	// repeated key.
	return slices.Concat(info, format.Object{
		{Name: "turn_scores", Value: turnScores},
		{Name: "tool_rewards", Value: []any{}}, // rlpipe's tools give no rewards
		{Name: "num_turns", Value: turns},
		{Name: "rollout_reward_scores", Value: rolloutScores},
	})
}

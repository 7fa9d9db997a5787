package verifier

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/verifier/python"
)

// arguments holds a step as the keyword arguments of a reward function.
type arguments struct {
	names       []string
	columns     map[string][]any
	step, steps int64
}

// trlArguments returns every column, and what TRL adds to them.
func trlArguments(rows *format.Batch) (arguments, error) {
	a := arguments{columns: map[string][]any{}}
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
	}
	// A data set's column whose name the stream took comes back under that name. verl's data_source
	// is no such column.
	for _, name := range rows.Names() {
		if first, ok := strings.CutPrefix(name, "data_"); ok && format.Known(first) {
			a.set(first, a.columns[name])
		}
	}

	prompts, completions := columnValues(rows, format.Prompt.Name()), columnValues(rows, format.Completion.Name())
	for i := range prompts {
		if !noMessages[i] {
			turns := make([]any, len(messages[i]))
			for j, message := range messages[i] {
				turns[j] = message.Object()
			}
			prompts[i] = turns
		}
		_, isChat := prompts[i].([]any)
		if text, isText := completions[i].(string); isChat && isText {
			completions[i] = []any{format.Message{Role: "assistant", Content: text}.Object()}
		}
	}
	a.set("prompts", prompts)
	a.set("completions", completions)
	if rows.Has(format.Tokens.Name()) || !rows.Has("completion_ids") {
		a.set("completion_ids", columnValues(rows, format.Tokens.Name()))
	}
	return a, nil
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
	request := python.Request{Rows: len(rows), Step: a.step, Steps: a.steps}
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
	a.set("solution_str", columnValues(rows, format.Completion.Name()))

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

	infos := columnValues(rows, "extra_info")
	for i, info := range infos {
		if info == nil {
			infos[i] = format.Object{}
		}
	}
	a.set("extra_info", infos)
	return a, nil
}

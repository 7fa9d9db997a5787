package sample

// This file turns rollouts into rows. The order in which it sets new columns is their order in the stream.

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
)

// outputRows returns a row for each rollout: a copy of its prompt's row, with the columns of its completion.
func (a *actor) outputRows(
	input *format.Batch, rollouts []*rollout, assignment shard.Assignment,
) (*format.Batch, error) {
	labelled, err := withLabels(format.WithoutStale(input))
	if err != nil {
		return nil, err
	}
	rows := labelled.Take(mapSlice(rollouts, func(r *rollout) int { return r.row }))
	rows = assignment.Number(rows)

	m := a.model.traits()
	if m.fromRun || rows.Has(format.Policy.Name()) {
		// A model from outside the run writes a null policy, so that its rollouts are not mistaken for the run's own.
		rows = setNullable(rows, format.Policy, rollouts, func(r *rollout) (int64, bool) {
			return r.version, !m.outsideRun
		})
	}
	rows = set(rows, format.Seed, rollouts, func(r *rollout) int64 { return r.seed })
	rows = set(rows, format.Index, rollouts, func(r *rollout) int32 { return r.index })
	if a.context != nil {
		rows = setNullable(rows, format.SampleContext, rollouts, func(r *rollout) (string, bool) {
			return nonEmpty(r.context)
		})
	}
	rows = a.model.withCompletions(rows, rollouts)
	rows = format.Temperature.Fill(rows, float32(a.Temperature))
	rows = format.MaxTokens.Fill(rows, int32(a.MaxTokens))
	return set(rows, format.Finish, rollouts, func(r *rollout) string { return r.Finish }), nil
}

// withLabels gives a prompt_id and a group to the rows that did not come through prompts.
func withLabels(rows *format.Batch) (*format.Batch, error) {
	ids, err := format.PromptIDs(rows)
	if err != nil {
		return nil, err
	}
	groups, err := format.Groups(rows)
	if err != nil {
		return nil, err
	}
	rows = format.PromptID.Set(rows, ids, nil)
	return format.Group.Set(rows, groups, nil), nil
}

func mapSlice[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// set writes a column in which row i has value(items[i]).
func set[Item any, T format.Type](
	rows *format.Batch, column format.Column[T], items []Item, value func(Item) T,
) *format.Batch {
	return column.Set(rows, mapSlice(items, value), nil)
}

// setNullable is like set, but a row gets a null where value returns false.
func setNullable[Item any, T format.Type](
	rows *format.Batch, column format.Column[T], items []Item, value func(Item) (T, bool),
) *format.Batch {
	return column.Store(rows, cellsOf(items, value))
}

// setIfAny is like setNullable, but writes the column only if at least one row has a value.
func setIfAny[Item any, T format.Type](
	rows *format.Batch, column format.Column[T], items []Item, value func(Item) (T, bool),
) *format.Batch {
	cells := cellsOf(items, value)
	if hasAnyValue(cells) {
		return column.Store(rows, cells)
	}
	return rows
}

func hasAnyValue[T format.Type](cells format.Cells[T]) bool {
	for i := range cells.Values {
		if cells.Has(i) {
			return true
		}
	}
	return false
}

func cellsOf[Item any, T format.Type](items []Item, value func(Item) (T, bool)) format.Cells[T] {
	cells := format.NullCells[T](len(items))
	for i, item := range items {
		v, ok := value(item)
		if ok {
			cells.Put(i, v)
		}
	}
	return cells
}

// nonEmpty is a value function for setNullable and setIfAny that turns empty text into a null.
func nonEmpty(text string) (string, bool) { return text, text != "" }

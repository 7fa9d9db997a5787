package format

// This file keeps the values that do not fit the columns of an Arrow, Parquet or CSV output. Those formats fix their
// columns before all rows are known. A writer puts such values into the column extra, as a JSON object
// by column name, and a reader puts them back. So a Batch never shows that column.

import (
	"slices"
	"strings"
)

const extraName = "extra"

// misfits has, for each row of a batch, the values that go into extra.
type misfits []Object

// add records the value of column c in row i, unless the value is null.
func (m misfits) add(c *column, i int) {
	value := c.withoutNullFields(i)
	if value != nil {
		m[i] = append(m[i], Field{Name: c.name, Value: value})
	}
}

// addOtherColumns adds all the values of the columns of b that the output lacks.
func (m misfits) addOtherColumns(b *Batch, inOutput map[string]bool) {
	for index := range b.columns {
		c := &b.columns[index]
		if inOutput[c.name] {
			continue
		}
		for i := range c.cells {
			m.add(c, i)
		}
	}
}

func (m misfits) isEmpty() bool {
	return !slices.ContainsFunc(m, func(row Object) bool { return row != nil })
}

// extraValue returns the value of extra for row i: JSON text, or nil.
func (m misfits) extraValue(i int) any {
	if m[i] == nil {
		return nil
	}
	return string(AppendJSON(nil, m[i]))
}

// expandExtra moves the values in extra back to their columns.
// A value that a column already has wins, since a later stage must have set it.
func expandExtra(b *Batch) *Batch {
	extra := b.column(extraName)
	if extra == nil {
		return b
	}
	var restored rowBuilder
	for _, c := range extra.cells {
		restored.add(parseExtra(c.value(), 2*maxColumns-len(restored.columns)), origin{})
	}
	out := b.Without(extraName) // a copy, whose columns we may change
	for _, c := range restored.columns {
		existing := out.column(c.name)
		if existing == nil {
			out.columns = append(out.columns, c)
			continue
		}
		existing.cells = slices.Clone(existing.cells)
		for i, misfit := range c.cells {
			if !misfit.isAbsent() && existing.cells[i].value() == nil {
				existing.cells[i] = misfit
			}
		}
	}
	return out
}

// parseExtra returns the misfits in one value of extra. Anything but the text of a JSON object
// with at most maxKeys keys is the user's own value, which stays in a column named extra.
func parseExtra(value any, maxKeys int) Object {
	if value == nil {
		return nil
	}
	text, _ := toString(value)
	if strings.HasPrefix(text, "{") {
		parsed, err := ParseJSON(text)
		if err == nil && len(parsed.(Object)) <= maxKeys {
			return parsed.(Object)
		}
	}
	return Object{{Name: extraName, Value: value}}
}

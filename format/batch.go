package format

import (
	"fmt"
	"slices"
	"strings"
)

// A Batch is some rows with named columns. It is immutable, so it is safe to share between goroutines, and it
// needs no release. Slices that go into a batch or come out of one may be shared with it, and must not be changed.
type Batch struct {
	origins []origin // one for each row
	columns []column
	stages  []Stage
}

// New returns a batch of n rows and no columns, to be filled by [Column.Set].
func New(n int) *Batch { return &Batch{origins: make([]origin, n)} }

// FromRows returns a batch of rows, with columns in the order in which their names first occur.
// Besides the types that [Batch.Value] lists, a value may be of any type in [Type], or an int.
func FromRows(rows []Object) *Batch {
	var builder rowBuilder
	for _, row := range rows {
		builder.add(row, origin{})
	}
	return builder.take()
}

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.origins) }

// Names returns the names of the columns, in order.
func (b *Batch) Names() []string {
	return mapSlice(b.columns, func(c column) string { return c.name })
}

// Has reports whether there is a column of that name. It may be all null.
func (b *Batch) Has(name string) bool { return b.column(name) != nil }

// Stages returns a record of each command that the rows have been through, if the input carried those records. JSON
// Lines and CSV carry them only in [StagesColumn].
func (b *Batch) Stages() []Stage { return b.stages }

// Where says where row i was read, for messages: "train.jsonl, line 12".
func (b *Batch) Where(i int) string {
	if b.origins[i].input == nil {
		return fmt.Sprintf("row %d", i+1)
	}
	return b.origins[i].String()
}

// FromCSV reports whether row i was read from CSV, whose cells have no types of their own.
func (b *Batch) FromCSV(i int) bool { return b.origins[i].input != nil && b.origins[i].input.isCSV }

// Value returns row i of the named column as nil, bool, int64, float64, string, []any, [Object],
// or json.Number for a number too large for those. It is nil if there is no such column.
func (b *Batch) Value(name string, i int) any {
	c := b.column(name)
	if c == nil {
		return nil
	}
	return plain(c.withoutNullFields(i))
}

// Row returns row i, with values as [Batch.Value] gives them.
func (b *Batch) Row(i int) Object { return plain(b.storedRow(i)).(Object) }

// storedRow is Row with values of the types that they are stored in, which saves a copy.
func (b *Batch) storedRow(i int) Object {
	row := make(Object, 0, len(b.columns))
	for _, c := range b.columns {
		if !c.cells[i].isAbsent() {
			row = append(row, Field{Name: c.name, Value: c.withoutNullFields(i)})
		}
	}
	return row
}

// Slice returns the rows in the range [from, to).
func (b *Batch) Slice(from, to int) *Batch {
	out := b.clone()
	out.origins = b.origins[from:to]
	for i, c := range b.columns {
		out.columns[i].cells = c.cells[from:to]
	}
	return out
}

// Take returns the given rows in the given order. A row may be repeated.
func (b *Batch) Take(rows []int) *Batch {
	out := b.clone()
	out.origins = pick(b.origins, rows)
	for i, c := range b.columns {
		out.columns[i].cells = pick(c.cells, rows)
	}
	return out
}

func pick[T any](from []T, indices []int) []T {
	out := make([]T, len(indices))
	for i, index := range indices {
		out[i] = from[index]
	}
	return out
}

// With returns b with the named column added or overwritten. Values has one entry for each row, of the
// types that [Batch.Value] gives. For a column of a single type, use [Column.Set].
func (b *Batch) With(name string, values []any) *Batch {
	if len(values) != b.Len() {
		panic(fmt.Sprintf("format: %d values for the %d rows of %q", len(values), b.Len(), name))
	}
	return b.withColumn(column{name: name, cells: mapSlice(values, valueCell)})
}

// Without returns b without the named columns. It ignores names that b does not have.
func (b *Batch) Without(names ...string) *Batch {
	out := b.clone()
	out.columns = slices.DeleteFunc(out.columns, func(c column) bool { return slices.Contains(names, c.name) })
	return out
}

// Rename renames the column named from, and replaces any column that is already named to. It returns b unchanged if
// from does not exist.
func (b *Batch) Rename(from, to string) *Batch {
	if from == to || !b.Has(from) {
		return b
	}
	out := b.Without(to)
	out.column(from).name = to
	return out
}

// Copy returns b with the values of one column copied to another, and reports whether the source exists. The source,
// from, is a column's name or a dotted path into a column, such as "reward_model.ground_truth".
func (b *Batch) Copy(from, to string) (*Batch, bool) {
	whole := b.column(from)
	if whole != nil {
		return b.withColumn(column{name: to, field: whole.field, cells: whole.cells}), true
	}
	path := strings.Split(from, ".")
	root := b.column(path[0])
	if root == nil {
		return b, false
	}
	cells := make([]cell, b.Len())
	var someHaveValue, someLackKey bool
	for i := range cells {
		value, hasKeys := followPath(root.cells[i].value(), path[1:])
		cells[i] = valueCell(value)
		someHaveValue = someHaveValue || value != nil
		someLackKey = someLackKey || !hasKeys
	}
	// The path counts as missing only if some row lacks a key on it and no row has a value. A null proves nothing.
	return b.withColumn(column{name: to, cells: cells}), someHaveValue || !someLackKey
}

// followPath looks up keys in nested objects. It returns false for a missing key, and nil, true at a null.
func followPath(value any, keys []string) (any, bool) {
	for _, key := range keys {
		if value == nil {
			break
		}
		object, _ := value.(Object)
		inner, found := object.Get(key)
		if !found {
			return nil, false
		}
		value = inner
	}
	return value, true
}

// Concat returns the rows of all the batches, with every column that any of them has.
func Concat(batches ...*Batch) *Batch {
	if len(batches) == 1 {
		return batches[0]
	}
	out := &Batch{}
	for _, b := range batches {
		out.origins = append(out.origins, b.origins...)
		if out.stages == nil {
			out.stages = b.stages
		}
	}
	indexOf := map[string]int{} // each name's index in out.columns
	firstRow := 0
	for _, b := range batches {
		for _, c := range b.columns {
			index, seen := indexOf[c.name]
			if !seen {
				index = len(out.columns)
				indexOf[c.name] = index
				out.columns = append(out.columns, column{name: c.name, cells: make([]cell, out.Len())})
			}
			joined := &out.columns[index]
			if !joined.hasType() {
				joined.field = c.field
			}
			copy(joined.cells[firstRow:], c.cells)
		}
		firstRow += b.Len()
	}
	return out
}

// column returns nil if there is no column of that name.
func (b *Batch) column(name string) *column {
	for i := range b.columns {
		if b.columns[i].name == name {
			return &b.columns[i]
		}
	}
	return nil
}

// clone returns a batch whose list of columns may be changed. Their cells are still shared with b.
func (b *Batch) clone() *Batch {
	return &Batch{origins: b.origins, columns: slices.Clone(b.columns), stages: b.stages}
}

// withColumn returns b with c in the place of the column of that name, or else at the end.
func (b *Batch) withColumn(c column) *Batch {
	out := b.clone()
	old := out.column(c.name)
	if old != nil {
		*old = c
	} else {
		out.columns = append(out.columns, c)
	}
	return out
}

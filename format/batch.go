// Package format reads and writes the stream of rows that rlpipe's stages pass
// to each other. docs/format.md describes the stream itself.
//
// A stage takes a [Batch] from a [Reader], reads the columns it needs through
// typed descriptors such as [Reward], sets the ones it adds, and gives the
// result to a [Writer]. Columns that it does not touch pass through.
//
// Values are converted when a descriptor reads them, not before, so a data set
// that uses a known name for something else can still be read, with
// [Batch.Value] or [Batch.Row].
package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// A Batch is some rows with named columns. It is immutable, so it is safe to
// share between goroutines, and it needs no release. Slices that go into a
// batch or come out of one may be shared with it and must not be changed.
type Batch struct {
	origins []origin // one for each row
	columns []column
	stages  []Stage
}

type column struct {
	name  string
	field *arrow.Field // its type, where Arrow or a descriptor gave one
	cells []cell
}

// A cell is a value, or a reference to element i of the arrow.Array in v. The
// reference lets a column of any Arrow type be reordered and written again
// without being understood. The zero cell is a key that the row lacks.
type cell struct {
	v any
	i int
}

func valueCell(v any) cell { return cell{v, 1} }

func (c cell) absent() bool { return c.v == nil && c.i == 0 }

func (c cell) value() any {
	if a, ok := c.v.(arrow.Array); ok {
		return arrowValue(a, c.i)
	}
	return c.v
}

type origin struct {
	input  *input
	number int // from 1
}

type input struct {
	name, unit string
	csv        bool
}

func (o origin) String() string {
	return fmt.Sprintf("%s, %s %d", o.input.name, o.input.unit, o.number)
}

// A Stage records one command that the rows have been through.
type Stage struct {
	Name     string         `json:"name"`
	Settings map[string]any `json:"settings"` // by flag name; numbers are read back as json.Number
}

// New returns a batch of n rows and no columns, to be filled by [Column.Set].
func New(n int) *Batch { return &Batch{origins: make([]origin, n)} }

// FromRows returns a batch of rows, with columns in the order in which their
// names first occur. Beside the types that [Batch.Value] lists, a value may be
// of any type in [Type], or an int.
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
	names := make([]string, len(b.columns))
	for i, c := range b.columns {
		names[i] = c.name
	}
	return names
}

// Has reports whether there is a column of that name. It may be all null.
func (b *Batch) Has(name string) bool { return b.column(name) != nil }

// Stages returns the commands that the rows have been through, as far as the
// input records them. Text formats record none.
func (b *Batch) Stages() []Stage { return b.stages }

// Where says where row i was read, for messages: "train.jsonl, line 12".
func (b *Batch) Where(i int) string {
	if b.origins[i].input == nil {
		return fmt.Sprintf("row %d", i+1)
	}
	return b.origins[i].String()
}

// FromCSV reports whether row i was read from CSV, whose cells have no types of their own.
func (b *Batch) FromCSV(i int) bool { return b.origins[i].input != nil && b.origins[i].input.csv }

// Value returns row i of the named column as nil, bool, int64, float64,
// string, []any, [Object], or json.Number for a number too large for those.
// It is nil if there is no such column.
func (b *Batch) Value(name string, i int) any {
	c := b.column(name)
	if c == nil {
		return nil
	}
	return plain(c.shown(i))
}

// Row returns row i, with values as [Batch.Value] gives them.
func (b *Batch) Row(i int) Object { return plain(b.row(i)).(Object) }

func (b *Batch) row(i int) Object {
	row := make(Object, 0, len(b.columns))
	for _, c := range b.columns {
		if !c.cells[i].absent() {
			row = append(row, Field{c.name, c.shown(i)})
		}
	}
	return row
}

// shown returns a value without the padding that chat turns have in Arrow.
func (c *column) shown(i int) any {
	v := c.cells[i].value()
	if _, stored := c.cells[i].v.(arrow.Array); stored && holdsTurns(c.name) {
		if turns, ok := v.([]any); ok {
			return unpadTurns(turns)
		}
	}
	return v
}

// Slice returns rows from up to, but not including, to.
func (b *Batch) Slice(from, to int) *Batch {
	out := &Batch{b.origins[from:to], slices.Clone(b.columns), b.stages}
	for i, c := range b.columns {
		out.columns[i].cells = c.cells[from:to]
	}
	return out
}

// Take returns the given rows in the given order. A row may be repeated.
func (b *Batch) Take(rows []int) *Batch {
	out := &Batch{pick(b.origins, rows), slices.Clone(b.columns), b.stages}
	for i, c := range b.columns {
		out.columns[i].cells = pick(c.cells, rows)
	}
	return out
}

func pick[T any](from []T, rows []int) []T {
	out := make([]T, len(rows))
	for i, row := range rows {
		out[i] = from[row]
	}
	return out
}

// With returns b with the named column added or overwritten. Values has one for each row, of the
// types that [Batch.Value] gives. For a column of one type, use [Column.Set].
func (b *Batch) With(name string, values []any) *Batch {
	if len(values) != b.Len() {
		panic(fmt.Sprintf("format: %d values for the %d rows of %q", len(values), b.Len(), name))
	}
	return b.with(column{name: name, cells: mapSlice(values, valueCell)})
}

// Without returns b less those of the named columns that it has.
func (b *Batch) Without(names ...string) *Batch {
	kept := slices.DeleteFunc(slices.Clone(b.columns), func(c column) bool { return slices.Contains(names, c.name) })
	return &Batch{b.origins, kept, b.stages}
}

// Rename gives the column from the name to, in place of any column of that
// name. It returns b if there is no column from.
func (b *Batch) Rename(from, to string) *Batch {
	if from == to || !b.Has(from) {
		return b
	}
	out := b.Without(to)
	out.column(from).name = to
	return out
}

// Copy returns b with column to set to the values of from, and whether from
// exists. From is a column, or a dotted path into one, such as
// "reward_model.ground_truth".
func (b *Batch) Copy(from, to string) (*Batch, bool) {
	if c := b.column(from); c != nil {
		return b.with(column{to, c.field, c.cells}), true
	}
	path := strings.Split(from, ".")
	root := b.column(path[0])
	if root == nil {
		return b, false
	}
	cells := make([]cell, b.Len())
	found, missed := false, false
	for i := range cells {
		v, ok := root.cells[i].value(), true
		for _, key := range path[1:] {
			if v == nil {
				break
			}
			object, _ := v.(Object)
			v, ok = object.Get(key)
		}
		found, missed = found || v != nil, missed || !ok
		cells[i] = valueCell(v)
	}
	return b.with(column{name: to, cells: cells}), found || !missed
}

// Concat returns the rows of all the batches, with every column that any has.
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
	places := map[string]int{}
	at := 0
	for _, b := range batches {
		for _, c := range b.columns {
			place, seen := places[c.name]
			if !seen {
				place = len(out.columns)
				places[c.name] = place
				out.columns = append(out.columns, column{name: c.name, cells: make([]cell, out.Len())})
			}
			into := &out.columns[place]
			if into.field == nil || into.field.Type.ID() == arrow.NULL {
				into.field = c.field
			}
			copy(into.cells[at:], c.cells)
		}
		at += b.Len()
	}
	return out
}

func (b *Batch) column(name string) *column {
	for i := range b.columns {
		if b.columns[i].name == name {
			return &b.columns[i]
		}
	}
	return nil
}

// with returns b with c in the place of its namesake, or else at the end.
func (b *Batch) with(c column) *Batch {
	out := &Batch{b.origins, slices.Clone(b.columns), b.stages}
	if old := out.column(c.name); old != nil {
		*old = c
	} else {
		out.columns = append(out.columns, c)
	}
	return out
}

// A rowBuilder turns rows into batches. A column, once seen, is in every later
// batch, so that Has does not depend on how the input was cut.
type rowBuilder struct {
	origins []origin
	columns []column
	places  map[string]int
}

func (r *rowBuilder) add(row Object, from origin) {
	n := len(r.origins)
	r.origins = append(r.origins, from)
	for i := range r.columns {
		r.columns[i].cells = append(r.columns[i].cells, cell{})
	}
	for i, f := range row {
		if i >= len(r.columns) || r.columns[i].name != f.Name {
			i = r.place(f.Name)
		}
		r.columns[i].cells[n] = valueCell(f.Value)
	}
}

func (r *rowBuilder) place(name string) int {
	place, seen := r.places[name]
	if !seen {
		if r.places == nil {
			r.places = map[string]int{}
		}
		place = len(r.columns)
		r.places[name] = place
		r.columns = append(r.columns, column{name: name, cells: make([]cell, len(r.origins))})
	}
	return place
}

func (r *rowBuilder) take() *Batch {
	b := &Batch{origins: r.origins, columns: slices.Clone(r.columns)}
	r.origins = nil
	for i := range r.columns {
		r.columns[i].cells = nil
	}
	return b
}

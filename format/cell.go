package format

// This file has the parts that a Batch is made of.

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// A column has one cell for each row of a batch.
type column struct {
	name  string
	field *arrow.Field // its type, if Arrow or a descriptor gave it one
	cells []cell
}

// hasType reports whether the column has an Arrow type other than that of all nulls.
func (c *column) hasType() bool { return c.field != nil && c.field.Type.ID() != arrow.NULL }

// withoutNullFields returns the value of row i. Chat turns lose the null fields with which an Arrow struct pads them.
func (c *column) withoutNullFields(i int) any {
	value := c.cells[i].value()
	if c.cells[i].isReference() && holdsTurns(c.name) {
		if turns, ok := value.([]any); ok {
			return mapSlice(turns, unpadTurn)
		}
	}
	return value
}

// A cell is one of three things:
//
//   - a reference to element index of the arrow.Array in data. That lets a column of any Arrow type
//     be reordered and written again without being understood;
//   - any other value in data, with an index of 1 so that a null is not the zero cell;
//   - the zero cell, for a key that the row lacks. In JSON, a missing key differs from a null.
type cell struct {
	data  any
	index int
}

func valueCell(value any) cell { return cell{data: value, index: 1} }

func (c cell) isAbsent() bool { return c.data == nil && c.index == 0 }

func (c cell) isReference() bool {
	_, isArray := c.data.(arrow.Array)
	return isArray
}

func (c cell) value() any {
	if source, ok := c.data.(arrow.Array); ok {
		return arrowValue(source, c.index)
	}
	return c.data
}

// textBytes returns the length of a cell that holds text, and 0 for any other.
func (c cell) textBytes() int {
	switch data := c.data.(type) {
	case string:
		return len(data)
	case *array.String:
		return data.ValueLen(c.index)
	}
	return 0
}

// An origin is where a row was read. It is zero for a row that a stage has made.
type origin struct {
	input  *input
	number int // the line or row number, from 1
}

func (o origin) String() string {
	return fmt.Sprintf("%s, %s %d", o.input.name, o.input.unit, o.number)
}

// An input is a file or a pipe, as messages name it.
type input struct {
	name  string
	unit  string // "line" or "row"
	isCSV bool
}

// A rowBuilder turns rows into batches. A column, once seen, is in every later batch,
// so that [Batch.Has] does not depend on how the input was split into batches.
type rowBuilder struct {
	origins []origin
	columns []column
	indexOf map[string]int // each name's index in columns
}

func (r *rowBuilder) rowCount() int { return len(r.origins) }

func (r *rowBuilder) add(row Object, from origin) {
	rowIndex := r.rowCount()
	r.origins = append(r.origins, from)
	for i := range r.columns {
		r.columns[i].cells = append(r.columns[i].cells, cell{})
	}
	for index, field := range row {
		// Rows usually have their keys in the same order, which saves the look-up.
		if index >= len(r.columns) || r.columns[index].name != field.Name {
			index = r.findOrAddColumn(field.Name)
		}
		r.columns[index].cells[rowIndex] = valueCell(field.Value)
	}
}

func (r *rowBuilder) findOrAddColumn(name string) int {
	index, seen := r.indexOf[name]
	if seen {
		return index
	}
	if r.indexOf == nil {
		r.indexOf = map[string]int{}
	}
	r.indexOf[name] = len(r.columns)
	r.columns = append(r.columns, column{name: name, cells: make([]cell, r.rowCount())})
	return len(r.columns) - 1
}

// take returns the rows that were added since the last call.
func (r *rowBuilder) take() *Batch {
	b := &Batch{origins: r.origins, columns: slices.Clone(r.columns)}
	r.origins = nil
	for i := range r.columns {
		r.columns[i].cells = nil
	}
	return b
}

package format

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// A layout is the columns of an Arrow or Parquet output. They are chosen from
// the first rows and cannot change, so what does not fit later goes to extra.
type layout struct {
	slots []slot
	names map[string]bool
	extra bool
}

type slot struct {
	field arrow.Field
	// convert, if not nil, brings a value to the fixed type of a known column.
	convert func(any) (any, bool)
}

// errNoGather says that the library cannot join arrays of a column's type.
var errNoGather = errors.New("cannot join values of this Arrow type")

func sameType(t arrow.DataType) arrow.DataType { return t }

// newLayout chooses a type for each column of first, within what storable
// allows. If first is all the rows and they fit, there is no column extra.
func newLayout(first *Batch, all bool, storable func(arrow.DataType) arrow.DataType) *layout {
	l := &layout{names: map[string]bool{}, extra: true}
	for _, c := range first.columns {
		if c.name == extraName {
			continue
		}
		s := newSlot(c)
		s.field.Name, s.field.Nullable, s.field.Type = c.name, true, storable(s.field.Type)
		l.slots, l.names[c.name] = append(l.slots, s), true
	}
	if all && len(l.slots) > 0 {
		_, misfits := l.sort(first)
		l.extra = misfits.any()
	}
	return l
}

func newSlot(c column) slot {
	if fixed, ok := fixedTypeOf(c.name); ok && suits(c, fixed) {
		if holdsTurns(c.name) {
			t := messagesType(c.cells)
			return slot{arrow.Field{Type: t}, func(v any) (any, bool) {
				turns, ok := toList(toMessage)(v)
				return padTurns(turns, t), ok
			}}
		}
		return slot{arrow.Field{Type: fixed.arrow}, fixed.convert}
	}
	if c.field != nil && c.field.Type.ID() != arrow.NULL {
		return slot{field: *c.field}
	}
	t := arrow.Null
	for _, cell := range c.cells {
		if merged := mergeTypes(t, inferType(plain(cell.value()))); merged != nil {
			t = merged
		}
	}
	if c.field != nil && t.ID() == arrow.NULL {
		return slot{field: *c.field}
	}
	return slot{field: arrow.Field{Type: nullsAsText(t)}}
}

// suits reports whether a column means what its name says. One in which no
// value has the fixed type is a data set's own, and keeps its type.
func suits(c column, fixed fixedType) bool {
	empty := true
	for _, cell := range c.cells {
		if v := cell.value(); v != nil {
			if _, ok := fixed.convert(v); ok {
				return true
			}
			empty = false
		}
	}
	return empty
}

func (l *layout) schema(stages []Stage) (*arrow.Schema, error) {
	fields := mapSlice(l.slots, func(s slot) arrow.Field { return s.field })
	if l.extra {
		fields = append(fields, arrow.Field{Name: extraName, Type: arrow.BinaryTypes.String, Nullable: true})
	}
	metadata, err := encodeMetadata(stages)
	return arrow.NewSchema(fields, &metadata), err
}

// sort returns, for each slot, cells that are null, of the slot's very type, or
// values that fit it; and the values that are left over.
func (l *layout) sort(b *Batch) ([][]cell, misfits) {
	sorted, left := make([][]cell, len(l.slots)), make(misfits, b.Len())
	for at, s := range l.slots {
		sorted[at] = make([]cell, b.Len())
		c := b.column(s.field.Name)
		if c == nil {
			continue
		}
		var matched arrow.Array
		for i, from := range c.cells {
			if a, ok := from.v.(arrow.Array); ok && (a == matched || arrow.TypeEqual(a.DataType(), s.field.Type)) {
				matched, sorted[at][i] = a, from
				continue
			}
			v, ok := from.value(), true
			if v == nil {
				continue
			}
			if s.convert != nil {
				v, ok = s.convert(v)
			} else if text, isCSV := v.(csvCell); isCSV {
				v = text.guess
			}
			if ok && fits(v, s.field.Type) {
				sorted[at][i] = valueCell(v)
			} else {
				left.add(c, i)
			}
		}
	}
	left.addOthers(b, l.names)
	return sorted, left
}

func (l *layout) record(b *Batch, schema *arrow.Schema) (arrow.Record, error) {
	sorted, left := l.sort(b)
	if l.extra {
		cells := make([]cell, b.Len())
		for i := range cells {
			cells[i] = valueCell(left.text(i))
		}
		sorted = append(sorted, cells)
	}
	arrays := make([]arrow.Array, len(sorted))
	for at, cells := range sorted {
		var err error
		if arrays[at], err = gather(cells, schema.Field(at).Type); err != nil {
			return nil, fmt.Errorf("column %q: %w", schema.Field(at).Name, err)
		}
	}
	return array.NewRecord(schema, arrays, int64(b.Len())), nil
}

// gather makes one array of cells. Runs of references are copied as they are.
func gather(cells []cell, t arrow.DataType) (arrow.Array, error) {
	var parts []arrow.Array
	for len(cells) > 0 {
		n := 1
		if a, ok := cells[0].v.(arrow.Array); ok {
			for n < len(cells) && cells[n].i == cells[0].i+n && cells[n].v == cells[0].v {
				n++
			}
			if n < a.Len() {
				a = slice(a, cells[0].i, n)
			}
			parts = append(parts, a)
		} else {
			if n = slices.IndexFunc(cells, isReference); n < 0 {
				n = len(cells)
			}
			parts = append(parts, build(cells[:n], t))
		}
		cells = cells[n:]
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	if hasRunEnds(t) { // the library joins these into wrong values
		return nil, errNoGather
	}
	joined, err := array.Concatenate(parts, memory.DefaultAllocator)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoGather, err)
	}
	return joined, nil
}

func hasRunEnds(t arrow.DataType) bool {
	nested, ok := t.(arrow.NestedType)
	return t.ID() == arrow.RUN_END_ENCODED ||
		ok && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return hasRunEnds(f.Type) })
}

// slice returns n elements of a. The library cannot write a list view or a dense
// union that starts at an offset, so for those the buffers are sliced instead.
func slice(a arrow.Array, from, n int) arrow.Array {
	a = array.NewSlice(a, int64(from), int64(from+n))
	var widths []int
	switch a.(type) {
	case *array.ListView:
		widths = []int{4, 4}
	case *array.LargeListView:
		widths = []int{8, 8}
	case *array.DenseUnion:
		widths = []int{1, 4}
	default:
		return a
	}
	data := a.Data()
	buffers := make([]*memory.Buffer, 1, 3)
	if a.NullN() > 0 {
		buffers[0] = memory.NewBufferBytes(make([]byte, (n+7)/8))
		bitutil.CopyBitmap(a.NullBitmapBytes(), data.Offset(), n, buffers[0].Bytes(), 0)
	}
	for i, width := range widths {
		buffers = append(buffers, memory.SliceBuffer(data.Buffers()[i+1], data.Offset()*width, n*width))
	}
	return array.MakeFromData(array.NewData(a.DataType(), n, buffers, data.Children(), a.NullN(), 0))
}

func isReference(c cell) bool {
	_, ok := c.v.(arrow.Array)
	return ok
}

package format

// This file turns batches, whose columns may hold anything, into Arrow records of one fixed schema.

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// A layout is the columns of an Arrow or Parquet output. They are chosen from the first rows
// and cannot change, so what does not fit them later goes to the column extra.
type layout struct {
	columns  []outputColumn
	names    map[string]bool // the names in columns
	hasExtra bool
}

type outputColumn struct {
	field arrow.Field
	// convert brings a value to the type of a column that the schema reserves. It is nil for other columns.
	convert func(any) (any, bool)
}

// newLayout chooses a type for each column of the first batch. Storable maps a type to one that the format has.
// If hasAllRows says that no rows follow that batch, and all its values fit, the layout has no column extra.
func newLayout(first *Batch, hasAllRows bool, storable func(arrow.DataType) arrow.DataType) *layout {
	l := &layout{names: map[string]bool{}, hasExtra: true}
	for _, c := range first.columns {
		if c.name == extraName {
			continue
		}
		out := chooseType(c)
		out.field.Name = c.name
		out.field.Nullable = true
		out.field.Type = storable(out.field.Type)
		l.columns = append(l.columns, out)
		l.names[c.name] = true
	}
	if hasAllRows && len(l.columns) > 0 {
		_, leftOver := l.fit(first)
		l.hasExtra = !leftOver.isEmpty()
	}
	return l
}

// chooseType returns a column's output type. It prefers the type in schema.go, then the Arrow type that the column was
// read with, and last a type inferred from the values.
func chooseType(c column) outputColumn {
	fixed, isReserved := fixedTypeOf(c.name)
	if isReserved && hasReservedMeaning(c, fixed) {
		if holdsTurns(c.name) {
			return turnsColumn(c)
		}
		return outputColumn{field: arrow.Field{Type: fixed.arrow}, convert: fixed.convert}
	}
	if c.hasType() {
		return outputColumn{field: *c.field}
	}
	inferred := arrow.Null
	for _, cell := range c.cells {
		merged := mergeTypes(inferred, inferType(plain(cell.value())))
		if merged != nil { // a value that does not agree with the earlier ones will go to extra
			inferred = merged
		}
	}
	if c.field != nil && inferred.ID() == arrow.NULL {
		return outputColumn{field: *c.field}
	}
	return outputColumn{field: arrow.Field{Type: nullsAsText(inferred)}}
}

// turnsColumn returns a column with a field for each key that the chat turns in c use.
func turnsColumn(c column) outputColumn {
	listType := messagesType(c.cells)
	convert := func(value any) (any, bool) {
		turns, ok := toList(AsMessage)(value)
		return padTurns(turns, listType), ok
	}
	return outputColumn{field: arrow.Field{Type: listType}, convert: convert}
}

// hasReservedMeaning reports whether a column holds what its name says. If it has values, and none of them
// has the schema's type, the data set uses the name for something else, and the column keeps its own type.
func hasReservedMeaning(c column, fixed fixedType) bool {
	allNull := true
	for _, cell := range c.cells {
		value := cell.value()
		if value == nil {
			continue
		}
		if _, ok := fixed.convert(value); ok {
			return true
		}
		allNull = false
	}
	return allNull
}

func (l *layout) schema(stages []Stage) (*arrow.Schema, error) {
	fields := mapSlice(l.columns, func(c outputColumn) arrow.Field { return c.field })
	if l.hasExtra {
		fields = append(fields, textField(extraName))
	}
	metadata, err := encodeMetadata(stages)
	return arrow.NewSchema(fields, &metadata), err
}

// fit returns the cells of b for each of the layout's columns, and the values that are left over.
func (l *layout) fit(b *Batch) (fitted [][]cell, leftOver misfits) {
	leftOver = make(misfits, b.Len())
	fitted = make([][]cell, len(l.columns))
	for index, out := range l.columns {
		fitted[index] = make([]cell, b.Len())
		c := b.column(out.field.Name)
		if c != nil {
			out.fit(c, fitted[index], leftOver)
		}
	}
	leftOver.addOtherColumns(b, l.names)
	return fitted, leftOver
}

// fit sets fitted[i] for each cell of c that the output column can store, and adds the others to leftOver.
// Each fitted cell is a reference into an array of exactly the column's type, or a value that [fits] that type.
func (out outputColumn) fit(c *column, fitted []cell, leftOver misfits) {
	var ofSameType arrow.Array // saves comparing the types for every row
	for i, from := range c.cells {
		source, isReference := from.data.(arrow.Array)
		if isReference && (source == ofSameType || arrow.TypeEqual(source.DataType(), out.field.Type)) {
			ofSameType = source
			fitted[i] = from
			continue
		}
		value := from.value()
		if value == nil {
			continue
		}
		converted := true
		if out.convert != nil {
			value, converted = out.convert(value)
		} else if text, ok := value.(csvCell); ok {
			value = text.guess
		}
		if converted && fits(value, out.field.Type) {
			fitted[i] = valueCell(value)
		} else {
			leftOver.add(c, i)
		}
	}
}

// record returns b as a record of schema, which must be the layout's.
func (l *layout) record(b *Batch, schema *arrow.Schema) (arrow.Record, error) {
	columns, leftOver := l.fit(b)
	if l.hasExtra {
		extra := make([]cell, b.Len())
		for i := range extra {
			extra[i] = valueCell(leftOver.extraValue(i))
		}
		columns = append(columns, extra)
	}
	arrays := make([]arrow.Array, len(columns))
	for index, cells := range columns {
		field := schema.Field(index)
		gathered, err := gather(cells, field.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		arrays[index] = gathered
	}
	return array.NewRecord(schema, arrays, int64(b.Len())), nil
}

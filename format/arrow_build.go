package format

// This file makes Arrow arrays of cells.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// errCannotJoin says that the library cannot join arrays of a column's type.
var errCannotJoin = errors.New("cannot join values of this Arrow type")

// gather makes one array of type t from cells. Consecutive elements of an array are copied without being decoded.
func gather(cells []cell, t arrow.DataType) (arrow.Array, error) {
	var parts []arrow.Array
	for len(cells) > 0 {
		part := leadingPart(cells, t)
		parts = append(parts, part)
		cells = cells[part.Len():]
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	if hasRunEnds(t) { // the library joins these into wrong values
		return nil, errCannotJoin
	}
	joined, err := array.Concatenate(parts, memory.DefaultAllocator)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errCannotJoin, err)
	}
	return joined, nil
}

// leadingPart returns an array of the longest prefix of cells that can be built in one piece: either plain values, or
// references to consecutive elements of one array.
func leadingPart(cells []cell, t arrow.DataType) arrow.Array {
	first := cells[0]
	source, isReference := first.data.(arrow.Array)
	if !isReference {
		end := slices.IndexFunc(cells, cell.isReference)
		if end < 0 {
			end = len(cells)
		}
		return build(cells[:end], t)
	}
	n := 1
	for n < len(cells) && cells[n].index == first.index+n && cells[n].data == first.data {
		n++
	}
	if n == source.Len() {
		return source
	}
	return sliceArray(source, first.index, n)
}

// hasRunEnds reports whether a type is run-end encoded, or contains one that is.
func hasRunEnds(t arrow.DataType) bool {
	if t.ID() == arrow.RUN_END_ENCODED {
		return true
	}
	nested, isNested := t.(arrow.NestedType)
	return isNested && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return hasRunEnds(f.Type) })
}

// sliceArray returns n elements of a. The library cannot write a list view or a dense union
// that starts at an offset, so for those it slices the buffers instead.
func sliceArray(a arrow.Array, from, n int) arrow.Array {
	a = array.NewSlice(a, int64(from), int64(from+n))
	var itemSizes []int // the item size in bytes of each of the two buffers after the validity bitmap
	switch a.(type) {
	case *array.ListView:
		itemSizes = []int{4, 4} // offsets and sizes
	case *array.LargeListView:
		itemSizes = []int{8, 8}
	case *array.DenseUnion:
		itemSizes = []int{1, 4} // type codes and offsets
	default:
		return a
	}
	data := a.Data()
	var validity *memory.Buffer
	if a.NullN() > 0 {
		validity = memory.NewBufferBytes(make([]byte, bitutil.BytesForBits(int64(n))))
		bitutil.CopyBitmap(a.NullBitmapBytes(), data.Offset(), n, validity.Bytes(), 0)
	}
	buffers := []*memory.Buffer{validity}
	for i, size := range itemSizes {
		buffers = append(buffers, memory.SliceBuffer(data.Buffers()[i+1], data.Offset()*size, n*size))
	}
	return array.MakeFromData(array.NewData(a.DataType(), n, buffers, data.Children(), a.NullN(), 0))
}

// build makes an array of cells whose values fit t.
func build(cells []cell, t arrow.DataType) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, t)
	builder.Reserve(len(cells))
	for _, c := range cells {
		appendValue(builder, t, c.data)
	}
	return builder.NewArray()
}

func appendValue(builder array.Builder, t arrow.DataType, v any) {
	if v == nil {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(v.(bool))
	case interface{ Append(string) }:
		b.Append(v.(string))
	case *array.Int32Builder:
		n, _ := toInt32(v)
		b.Append(n)
	case *array.Int64Builder:
		n, _ := toInt64(v)
		b.Append(n)
	case *array.Float32Builder:
		f, _ := toFloat32(v)
		b.Append(f)
	case *array.Float64Builder:
		f, _ := toFloat64(v)
		b.Append(f)
	case *array.StructBuilder:
		b.Append(true)
		for i := range b.NumField() {
			f := t.(*arrow.StructType).Field(i) // b.Type() would allocate the type again for each row
			value, _ := v.(Object).Get(f.Name)
			appendValue(b.FieldBuilder(i), f.Type, value)
		}
	case *array.ListBuilder:
		b.Append(true)
		appendItems(b.ValueBuilder(), t.(*arrow.ListType).Elem(), v)
	}
}

// appendItems appends the items of a list, whose type is t. []int32 and []float32 are appended in bulk.
func appendItems(builder array.Builder, t arrow.DataType, list any) {
	switch b := builder.(type) {
	case *array.Int32Builder:
		if ids, ok := list.([]int32); ok {
			b.AppendValues(ids, nil)
			return
		}
	case *array.Float32Builder:
		if floats, ok := list.([]float32); ok {
			b.AppendValues(floats, nil)
			return
		}
	}
	items, _ := elements(list)
	for _, item := range items {
		appendValue(builder, t, item)
	}
}

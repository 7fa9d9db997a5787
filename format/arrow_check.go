package format

// The Arrow library trusts its input. The checks in this file and in flatbuffer.go come first, so that damage is
// an error where it is read, and not a panic or a huge allocation in a later stage.
//
// They signal damage by panicking, through require or an index out of range, and recover at the top.

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// maxUnbackedLength bounds the length of an array without buffers, such as an array of nulls. The input's size does
// not limit such a length.
const maxUnbackedLength = 1 << 26

// require panics unless ok.
func require(ok bool) {
	if !ok {
		panic("out of range")
	}
}

// checkRecord returns an error unless every value in a record can be read.
func checkRecord(record arrow.Record) (err error) {
	name := "" // the column that is being checked
	defer func() {
		if recover() != nil {
			err = damaged(fmt.Sprintf("column %q points outside its data", name))
		}
	}()
	if record.NumCols() > maxColumns {
		return errTooWide
	}
	if record.NumRows() < 0 || (record.NumCols() == 0 && record.NumRows() > maxUnbackedLength) {
		return damaged("a batch has an impossible number of rows")
	}
	seen := map[string]bool{}
	for i, column := range record.Columns() {
		name = record.ColumnName(i)
		if seen[name] {
			return fmt.Errorf("there are two columns named %q", name)
		}
		seen[name] = true
		require(int64(column.Len()) == record.NumRows())
		checkArray(column)
	}
	return nil
}

// checkArray panics unless every element of a can be read.
func checkArray(a arrow.Array) {
	length := a.Len()
	require(length >= 0 && length <= maxMessageBytes && a.Data().NullN() <= length)
	if length == 0 {
		return
	}
	hasBytes := checkBuffers(a)
	require(hasBytes || length <= maxUnbackedLength)
	for _, child := range a.Data().Children() {
		checkArray(array.MakeFromData(child))
	}
	checkElements(a)
}

// checkBuffers panics unless the buffers of a are large enough for its length. It reports whether any is non-empty.
func checkBuffers(a arrow.Array) (hasBytes bool) {
	data := a.Data()
	buffers := data.Buffers()
	end := data.Offset() + a.Len()
	for i, spec := range a.DataType().Layout().Buffers {
		isValidity := i == 0 // that bitmap may be left out if there are no nulls
		if i >= len(buffers) || (isValidity && buffers[i] == nil) {
			continue
		}
		size := 0
		if buffers[i] != nil {
			size = buffers[i].Len()
		}
		switch spec.Kind {
		case arrow.KindBitmap:
			require(size*8 >= end || (isValidity && size == 0 && data.NullN() == 0))
		case arrow.KindFixedWidth:
			_, isUnion := a.(array.Union) // its buffers are not numbered as its layout says
			require(isUnion || (spec.ByteWidth >= 0 && size >= end*spec.ByteWidth))
		}
		hasBytes = hasBytes || size > 0
	}
	return hasBytes
}

// checkElements panics if an offset or an index in a points outside what it refers to.
// For types whose bounds the library checks on each read, it simply reads every element.
func checkElements(a arrow.Array) {
	length := a.Len()
	switch a := a.(type) {
	case *array.Struct:
		for field := range a.NumField() {
			require(a.Field(field).Len() >= length)
		}
	case array.ListLike:
		for i := range length {
			from, to := a.ValueOffsets(i)
			require(0 <= from && from <= to && to <= int64(a.ListValues().Len()))
		}
	case interface{ Value(int) string }:
		for i := range length {
			a.Value(i)
		}
	case interface{ Value(int) []byte }:
		for i := range length {
			a.Value(i)
		}
	case *array.Dictionary:
		checkArray(a.Dictionary())
		for i := range length {
			require(a.IsNull(i) || (a.GetValueIndex(i) >= 0 && a.GetValueIndex(i) < a.Dictionary().Len()))
		}
	case array.ExtensionArray:
		checkArray(a.Storage())
	case array.Union, *array.RunEndEncoded:
		for i := range length {
			arrowValue(a, i)
		}
	case *array.Timestamp: // its time zone is looked up only when it is printed
		a.ValueStr(0)
	}
}

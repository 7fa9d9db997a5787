package format

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// The library trusts its input. These checks come first, so that damage is an
// error where it is read, and not a panic or a huge allocation in a later stage.

// checkMessage checks the counts in a message's metadata, and returns the
// length of its body. Field numbers are those of Arrow's Message.fbs and Schema.fbs.
func checkMessage(metadata []byte) (bodySize int64, err error) {
	defer func() {
		if recover() != nil {
			err = damaged("an Arrow message points outside itself")
		}
	}()
	const headerType, header, bodyLength = 1, 2, 3
	const schemaHeader, dictionaryHeader, batchHeader = 1, 2, 3
	f := &flatBuffer{data: metadata[:len(metadata):len(metadata)], left: 4 * len(metadata)}
	message := f.follow(0)
	if at := f.field(message, bodyLength); at != 0 {
		bodySize = int64(binary.LittleEndian.Uint64(f.data[at:]))
	}
	if bodySize < 0 || bodySize > maxMessageBytes {
		return 0, damaged(fmt.Sprintf("an Arrow batch claims more than the limit of %d GiB", maxMessageBytes>>30))
	}
	require(f.field(message, headerType) != 0 && f.field(message, header) != 0)
	switch table := f.follow(f.field(message, header)); f.data[f.field(message, headerType)] {
	case schemaHeader:
		const fields, customMetadata = 1, 2
		f.checkPairs(table, customMetadata)
		err = f.checkFields(table, fields, 0)
	case dictionaryHeader:
		const data = 1
		f.checkBatch(f.follow(f.field(table, data)))
	case batchHeader:
		f.checkBatch(table)
	}
	return bodySize, err
}

// A flatBuffer walks FlatBuffers tables. It panics on an offset out of range.
type flatBuffer struct {
	data []byte
	left int // bytes that may yet be visited, since tables can be shared or circular
}

func (f *flatBuffer) follow(at int) int { return at + int(binary.LittleEndian.Uint32(f.data[at:])) }

// field returns the position of a table's field, or 0 if it is absent.
func (f *flatBuffer) field(table, number int) int {
	vtable := table - int(int32(binary.LittleEndian.Uint32(f.data[table:])))
	if 4+2*number >= int(binary.LittleEndian.Uint16(f.data[vtable:])) {
		return 0
	}
	if offset := int(binary.LittleEndian.Uint16(f.data[vtable+4+2*number:])); offset != 0 {
		return table + offset
	}
	return 0
}

// vector returns the start and length of a field that is a vector or a string.
func (f *flatBuffer) vector(table, number, itemSize int) (start, n int) {
	at := f.field(table, number)
	if at == 0 {
		return 0, 0
	}
	at = f.follow(at)
	n = int(binary.LittleEndian.Uint32(f.data[at:]))
	f.left -= n * itemSize
	require(f.left >= 0 && at+4+n*itemSize <= len(f.data))
	return at + 4, n
}

func (f *flatBuffer) checkPairs(table, number int) {
	start, n := f.vector(table, number, 4)
	for i := range n {
		pair := f.follow(start + 4*i)
		f.vector(pair, 0, 1)
		f.vector(pair, 1, 1)
	}
}

func (f *flatBuffer) checkBatch(table int) {
	const variadicBufferCounts = 4
	start, n := f.vector(table, variadicBufferCounts, 8)
	for i := range n {
		require(binary.LittleEndian.Uint64(f.data[start+8*i:]) <= uint64(len(f.data)))
	}
}

func (f *flatBuffer) checkFields(table, number, depth int) error {
	const name, typeKind, typeTable, children, customMetadata = 0, 2, 3, 5, 6
	const unionKind, unionIDs = 14, 1
	start, n := f.vector(table, number, 4)
	if n > 0 && depth > maxDepth {
		return errTooDeep
	}
	for i := range n {
		field := f.follow(start + 4*i)
		f.vector(field, name, 1)
		f.checkPairs(field, customMetadata)
		if at := f.field(field, typeKind); at != 0 && f.data[at] == unionKind {
			f.vector(f.follow(f.field(field, typeTable)), unionIDs, 4)
		}
		if err := f.checkFields(field, children, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// maxBareLength bounds arrays whose length no buffer vouches for.
const maxBareLength = 1 << 26

func checkRecord(record arrow.Record) (err error) {
	name := ""
	defer func() {
		if recover() != nil {
			err = damaged(fmt.Sprintf("column %q points outside its data", name))
		}
	}()
	if record.NumCols() > maxColumns {
		return errTooWide
	}
	if record.NumRows() < 0 || record.NumCols() == 0 && record.NumRows() > maxBareLength {
		return damaged("a batch has an impossible number of rows")
	}
	seen := map[string]bool{}
	for i, a := range record.Columns() {
		if name = record.ColumnName(i); seen[name] {
			return fmt.Errorf("there are two columns named %q", name)
		}
		seen[name] = true
		require(int64(a.Len()) == record.NumRows())
		checkArray(a)
	}
	return nil
}

func require(ok bool) {
	if !ok {
		panic("out of range")
	}
}

// checkArray panics unless every element of a can be read.
func checkArray(a arrow.Array) {
	data := a.Data()
	n, end := a.Len(), data.Offset()+a.Len()
	require(n >= 0 && n <= maxMessageBytes && data.NullN() <= n)
	if n == 0 {
		return
	}
	vouched := false
	for i, spec := range a.DataType().Layout().Buffers {
		if i >= len(data.Buffers()) || data.Buffers()[i] == nil && i == 0 {
			continue
		}
		size := 0
		if buffer := data.Buffers()[i]; buffer != nil {
			size = buffer.Len()
		}
		switch spec.Kind {
		case arrow.KindBitmap:
			require(size*8 >= end || i == 0 && size == 0 && data.NullN() == 0)
		case arrow.KindFixedWidth:
			_, union := a.(array.Union) // its buffers are not numbered as its layout says
			require(union || spec.ByteWidth >= 0 && size >= end*spec.ByteWidth)
		}
		vouched = vouched || size > 0
	}
	require(vouched || n <= maxBareLength)
	for _, child := range data.Children() {
		checkArray(array.MakeFromData(child))
	}
	checkElements(a)
}

func checkElements(a arrow.Array) {
	switch a := a.(type) {
	case *array.Struct:
		for f := range a.NumField() {
			require(a.Field(f).Len() >= a.Len())
		}
	case array.ListLike:
		for i := range a.Len() {
			from, to := a.ValueOffsets(i)
			require(0 <= from && from <= to && to <= int64(a.ListValues().Len()))
		}
	case interface{ Value(int) string }:
		for i := range a.(arrow.Array).Len() {
			a.Value(i)
		}
	case interface{ Value(int) []byte }:
		for i := range a.(arrow.Array).Len() {
			a.Value(i)
		}
	case *array.Dictionary:
		checkArray(a.Dictionary())
		for i := range a.Len() {
			require(a.IsNull(i) || a.GetValueIndex(i) >= 0 && a.GetValueIndex(i) < a.Dictionary().Len())
		}
	case array.ExtensionArray:
		checkArray(a.Storage())
	case array.Union, *array.RunEndEncoded:
		for i := range a.Len() {
			arrowValue(a, i)
		}
	case *array.Timestamp: // its time zone is looked up only when it is printed
		a.ValueStr(0)
	}
}

package format

// This file checks the metadata of an Arrow message, which is a FlatBuffer, before the library parses it.
// The library would allocate whatever a damaged count asks for. The numbers of the fields are
// those in Arrow's Message.fbs and Schema.fbs.

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// checkMessage checks the counts in a message's metadata, and returns the length of the body that follows it.
func checkMessage(metadata []byte) (bodySize int64, err error) {
	defer func() {
		if recover() != nil {
			err = damaged("an Arrow message points outside itself")
		}
	}()
	const headerTypeField, headerField, bodyLengthField = 1, 2, 3
	// The same bytes may validly be visited more than once, as tables can share them.
	const visitsPerByte = 4
	f := newFlatBuffer(metadata, visitsPerByte)
	message := f.root()

	bodyLengthAt := f.field(message, bodyLengthField)
	if bodyLengthAt != 0 {
		bodySize = int64(binary.LittleEndian.Uint64(f.data[bodyLengthAt:]))
	}
	if bodySize < 0 || bodySize > maxMessageBytes {
		return 0, damaged(fmt.Sprintf("an Arrow batch claims more than the limit of %d GiB", maxMessageBytes>>30))
	}

	headerTypeAt := f.field(message, headerTypeField)
	require(headerTypeAt != 0 && f.field(message, headerField) != 0)
	header := f.subtable(message, headerField)
	const isSchema, isDictionary, isBatch = 1, 2, 3
	switch f.data[headerTypeAt] {
	case isSchema:
		const fieldsField, metadataField = 1, 2
		f.checkKeyValues(header, metadataField)
		err = f.checkFields(header, fieldsField, 0)
	case isDictionary:
		const batchField = 1
		f.checkBatch(f.subtable(header, batchField))
	case isBatch:
		f.checkBatch(header)
	}
	return bodySize, err
}

// checkKeyValues checks a field that is a vector of pairs of strings.
func (f *flatBuffer) checkKeyValues(table, field int) {
	const keyField, valueField = 0, 1
	start, count := f.vector(table, field, offsetSize)
	for i := range count {
		pair := f.follow(start + offsetSize*i)
		f.vector(pair, keyField, 1)
		f.vector(pair, valueField, 1)
	}
}

// checkBatch checks how many buffers a record batch claims for its string views.
func (f *flatBuffer) checkBatch(batch int) {
	const variadicBufferCountsField = 4
	const countSize = 8
	start, count := f.vector(batch, variadicBufferCountsField, countSize)
	for i := range count {
		require(binary.LittleEndian.Uint64(f.data[start+countSize*i:]) <= uint64(len(f.data)))
	}
}

// checkFields checks a field that is a vector of a schema's columns, or of a column's children.
func (f *flatBuffer) checkFields(table, field, depth int) error {
	const nameField, typeKindField, typeField, childrenField, metadataField = 0, 2, 3, 5, 6
	const isUnion = 14
	const unionIDsField, unionIDSize = 1, 4
	start, count := f.vector(table, field, offsetSize)
	if count > 0 && depth > maxDepth {
		return errTooDeep
	}
	for i := range count {
		column := f.follow(start + offsetSize*i)
		f.vector(column, nameField, 1)
		f.checkKeyValues(column, metadataField)
		typeKindAt := f.field(column, typeKindField)
		if typeKindAt != 0 && f.data[typeKindAt] == isUnion {
			f.vector(f.subtable(column, typeField), unionIDsField, unionIDSize)
		}
		if err := f.checkFields(column, childrenField, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// offsetSize is the size of an offset in a FlatBuffer, and of a vector's length.
const offsetSize = 4

// A flatBuffer walks the tables of a FlatBuffer, which it identifies by their positions in data.
// It panics on an offset that is out of range.
type flatBuffer struct {
	data []byte
	// budget is how many bytes may yet be visited. Without it, tables that point at each other would loop for ever.
	budget int
}

func newFlatBuffer(data []byte, visitsPerByte int) *flatBuffer {
	return &flatBuffer{data: slices.Clip(data), budget: visitsPerByte * len(data)}
}

func (f *flatBuffer) root() int { return f.follow(0) }

// follow returns the position that the offset at a position points to.
func (f *flatBuffer) follow(at int) int { return at + int(binary.LittleEndian.Uint32(f.data[at:])) }

// subtable returns the table that a field points to.
func (f *flatBuffer) subtable(table, field int) int { return f.follow(f.field(table, field)) }

// field returns the position of a table's field, or 0 if it is absent.
func (f *flatBuffer) field(table, field int) int {
	// A table starts with the distance back to its vtable. The vtable holds its own size, the table's size,
	// and then each field's offset in the table, all of 2 bytes.
	const entrySize, headerSize = 2, 4
	vtable := table - int(int32(binary.LittleEndian.Uint32(f.data[table:])))
	vtableSize := int(binary.LittleEndian.Uint16(f.data[vtable:]))
	entry := headerSize + entrySize*field
	if entry >= vtableSize {
		return 0
	}
	offset := int(binary.LittleEndian.Uint16(f.data[vtable+entry:]))
	if offset == 0 {
		return 0
	}
	return table + offset
}

// vector returns where the items of a vector or a string start, and how many there are.
// It panics if they do not all lie within the buffer.
func (f *flatBuffer) vector(table, field, itemSize int) (start, count int) {
	at := f.field(table, field)
	if at == 0 {
		return 0, 0
	}
	at = f.follow(at)
	count = int(binary.LittleEndian.Uint32(f.data[at:]))
	start = at + offsetSize
	f.budget -= count * itemSize
	require(f.budget >= 0 && start+count*itemSize <= len(f.data))
	return start, count
}

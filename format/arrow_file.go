package format

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// openArrowFile reads an Arrow file (Feather 2) by its footer, which has the schema and the place of each batch.
// What lies before the footer need not be a valid stream: Polars, for one, writes the first schema without its length.
//
// The library's file reader is not used, as it would allocate whatever a damaged length asks for.
func openArrowFile(file *io.SectionReader, name string) (Source, error) {
	// The file ends with the footer, the footer's size, and the magic bytes.
	tail := make([]byte, lengthSize+len(arrowMagic))
	footerEnd := file.Size() - int64(len(tail))
	if _, err := file.ReadAt(tail, footerEnd); err != nil || string(tail[lengthSize:]) != arrowMagic {
		return nil, ErrCut
	}
	footerSize := int64(binary.LittleEndian.Uint32(tail))
	footerStart := footerEnd - footerSize
	if footerStart < int64(len(arrowMagic)) {
		return nil, damaged("the footer is larger than the file")
	}
	footer, err := readBytes(io.NewSectionReader(file, footerStart, footerSize), footerSize)
	if err != nil {
		return nil, err
	}
	schema, offsets, err := parseFooter(footer)
	if err != nil {
		return nil, err
	}
	listed := []io.Reader{bytes.NewReader(schema)}
	for _, offset := range offsets {
		if offset < 0 || offset >= footerStart {
			return nil, damaged("the footer points outside the file")
		}
		listed = append(listed, io.NewSectionReader(file, offset, footerStart-offset))
	}
	streams := &arrowStreams{messages: messageReader{in: bufio.NewReader(nil), inFile: true, listed: listed}}
	return newRecordSource(name, streams.read), nil
}

// parseFooter returns the schema as a message with its length, and where the dictionaries and then the
// batches start. The numbers of the fields are those in Arrow's File.fbs.
func parseFooter(footer []byte) (schema []byte, offsets []int64, err error) {
	defer func() {
		if recover() != nil {
			err = damaged("the footer points outside itself")
		}
	}()
	const versionField, schemaField, dictionariesField, batchesField = 0, 1, 2, 3
	const blockSize = 24 // a block starts with its message's offset
	f := newFlatBuffer(footer, 1)
	root := f.root()
	for _, field := range []int{dictionariesField, batchesField} {
		start, count := f.vector(root, field, blockSize)
		for i := range count {
			offsets = append(offsets, int64(binary.LittleEndian.Uint64(footer[start+blockSize*i:])))
		}
	}
	versionAt := f.field(root, versionField)
	require(versionAt != 0 && f.field(root, schemaField) != 0)
	return schemaMessage(footer, f.subtable(root, schemaField), footer[versionAt]), offsets, nil
}

// nextListed returns the next of the messages that a file's footer lists.
func (r *messageReader) nextListed() (*ipc.Message, error) {
	if len(r.listed) == 0 {
		return nil, io.EOF
	}
	r.in.Reset(r.listed[0])
	r.listed = r.listed[1:]
	message, err := r.next()
	if errors.Is(err, io.EOF) {
		return nil, damaged("there is no batch where the footer says")
	}
	return message, err
}

// schemaMessage returns a message whose header is the table at schemaAt in footer.
// Offsets in a FlatBuffer are relative, so the footer can follow the message's own table unchanged.
func schemaMessage(footer []byte, schemaAt int, version byte) []byte {
	table := []byte{
		16, 0, 0, 0, // where the table starts
		10, 0, 12, 0, // the sizes of the vtable and of the table
		8, 0, 10, 0, 4, 0, // where in the table version, header_type and header are
		0, 0, // padding
		12, 0, 0, 0, // the table starts with the distance back to its vtable
		0, 0, 0, 0, // header, which is set below
		version, 0, byte(ipc.MessageSchema), 0,
		0, 0, 0, 0, // padding
	}
	const headerAt = 20
	binary.LittleEndian.PutUint32(table[headerAt:], uint32(len(table)-headerAt+schemaAt))
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(table)+len(footer)))
	return slices.Concat(length, table, footer)
}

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

// openArrowFile reads a file by its footer, which has the schema and the place of each batch. What lies
// between those need not be a stream: Polars, for one, writes the first schema without its length.
//
// The library's own reader of files is not used, as it would allocate whatever a damaged length asks for.
func openArrowFile(f *io.SectionReader, name string) (Source, error) {
	tail := make([]byte, 4+len(arrowMagic))
	end := f.Size() - int64(len(tail))
	if _, err := f.ReadAt(tail, end); err != nil || string(tail[4:]) != arrowMagic {
		return nil, ErrCut
	}
	size := int64(binary.LittleEndian.Uint32(tail))
	if size > end-int64(len(arrowMagic)) {
		return nil, damaged("the footer is larger than the file")
	}
	footer, err := readBytes(io.NewSectionReader(f, end-size, size), size)
	if err != nil {
		return nil, err
	}
	schema, offsets, err := parseFooter(footer)
	if err != nil {
		return nil, err
	}
	messages := []io.Reader{bytes.NewReader(schema)}
	for _, offset := range offsets {
		if offset < 0 || offset >= end-size {
			return nil, damaged("the footer points outside the file")
		}
		messages = append(messages, io.NewSectionReader(f, offset, end-size-offset))
	}
	streams := &arrowStreams{messages: messageReader{in: bufio.NewReader(nil), inFile: true, placed: messages}}
	return &recordSource{input: &input{name: name, unit: "row"}, read: streams.read}, nil
}

// parseFooter returns the schema as a message with its length, and where the dictionaries and then the
// batches start. Field numbers are those of Arrow's File.fbs.
func parseFooter(footer []byte) (schema []byte, offsets []int64, err error) {
	defer func() {
		if recover() != nil {
			err = damaged("the footer points outside itself")
		}
	}()
	const version, schemaField, dictionaries, batches = 0, 1, 2, 3
	const blockSize = 24
	f := &flatBuffer{data: slices.Clip(footer), left: len(footer)}
	root := f.follow(0)
	for _, field := range []int{dictionaries, batches} {
		start, n := f.vector(root, field, blockSize)
		for i := range n {
			offsets = append(offsets, int64(binary.LittleEndian.Uint64(footer[start+blockSize*i:])))
		}
	}
	require(f.field(root, version) != 0 && f.field(root, schemaField) != 0)
	schema = schemaMessage(footer, f.follow(f.field(root, schemaField)), footer[f.field(root, version)])
	return schema, offsets, nil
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

// placedMessage returns the next of the messages that a file's footer lists.
func (r *messageReader) placedMessage() (*ipc.Message, error) {
	if len(r.placed) == 0 {
		return nil, io.EOF
	}
	r.in.Reset(r.placed[0])
	r.placed = r.placed[1:]
	message, err := r.message()
	if errors.Is(err, io.EOF) {
		return nil, damaged("there is no batch where the footer says")
	}
	return message, err
}

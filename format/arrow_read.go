package format

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

const (
	arrowMagic       = "ARROW1"
	maxMetadataBytes = 64 << 20
)

// A recordSource cuts Arrow records into batches.
type recordSource struct {
	input *input
	// read returns the next record and the stages that it has been through.
	read func() (arrow.Record, []Stage, error)
	// jsonLeaves is as in restorePlanner.
	jsonLeaves map[int]bool

	record arrow.Record
	stages []Stage
	at     int // in record
	rows   int // returned so far
}

func (s *recordSource) Next() (*Batch, error) {
	for s.record == nil || s.at == int(s.record.NumRows()) {
		record, stages, err := s.read()
		if err == nil {
			err = checkRecord(record)
		}
		switch {
		case errors.Is(err, io.EOF):
			s.stages = stages
			return nil, io.EOF
		case err != nil && s.rows > 0:
			return nil, fmt.Errorf("%s, after row %d: %w", s.input.name, s.rows, err)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", s.input.name, err)
		}
		record.Retain() // and never released: the garbage collector frees it
		s.record, s.stages, s.at = record, stages, 0
	}
	n := min(int(s.record.NumRows())-s.at, heldRows)
	b := &Batch{origins: make([]origin, n), stages: s.stages}
	for i := range b.origins {
		b.origins[i] = origin{s.input, s.rows + i + 1}
	}
	restore := restorers(s.record.Schema(), s.jsonLeaves)
	for at, field := range s.record.Schema().Fields() {
		c := column{field.Name, &field, make([]cell, n)}
		for i := range c.cells {
			c.cells[i] = cell{s.record.Column(at), s.at + i}
		}
		if restore[at] != nil {
			c.field = nil // the values no longer have that type
			for i, stored := range c.cells {
				c.cells[i] = valueCell(restore[at].apply(stored.value()))
			}
		}
		b.columns = append(b.columns, c)
	}
	s.at, s.rows = s.at+n, s.rows+n
	return b, nil
}

// An arrowStreams reads IPC streams that follow one another.
type arrowStreams struct {
	messages messageReader
	stream   *ipc.Reader // nil between streams
	stages   []Stage
}

func newArrowSource(in *bufio.Reader, name string) Source {
	streams := &arrowStreams{messages: messageReader{in: in}}
	return &recordSource{input: &input{name: name, unit: "row"}, read: streams.read}
}

func (s *arrowStreams) read() (arrow.Record, []Stage, error) {
	for {
		if s.stream == nil {
			stream, err := ipc.NewReaderFromMessageReader(&s.messages, ipc.WithAllocator(&s.messages.budget))
			if err != nil {
				return nil, nil, s.explain(err)
			}
			if s.stages, err = decodeMetadata(stream.Schema().Metadata()); err != nil {
				return nil, nil, err
			}
			s.stream = stream
		}
		if s.stream.Next() {
			return s.stream.Record(), s.stages, nil
		}
		if err := s.stream.Err(); err != nil {
			return nil, nil, s.explain(err)
		}
		s.stream = nil
		if s.messages.inFile {
			return nil, nil, io.EOF
		}
		if _, err := s.messages.in.Peek(1); err != nil {
			return nil, s.stages, err
		}
	}
}

// explain prefers our own reason for a failure to the library's wording of it.
func (s *arrowStreams) explain(err error) error {
	if s.messages.err != nil {
		return s.messages.err
	}
	return damaged(err.Error())
}

func damaged(reason string) error { return fmt.Errorf("the input is damaged: %s", clip(reason, 200)) }

// A messageReader frames IPC messages. The library's own takes a cut stream for
// a finished one, and allocates whatever a damaged length asks for.
type messageReader struct {
	in     *bufio.Reader
	inFile bool
	placed []io.Reader // in a file, the messages that are still to be read
	budget budget
	err    error
}

func (*messageReader) Retain()  {}
func (*messageReader) Release() {}

// Message returns io.EOF only for the end marker.
func (r *messageReader) Message() (*ipc.Message, error) {
	read := r.message
	if r.inFile {
		read = r.placedMessage
	}
	message, err := read()
	if !errors.Is(err, io.EOF) {
		r.err = err
	}
	return message, err
}

func (r *messageReader) message() (*ipc.Message, error) {
	word, err := readBytes(r.in, 4)
	if err != nil {
		return nil, err
	}
	if string(word) == "\xff\xff\xff\xff" {
		if word, err = readBytes(r.in, 4); err != nil {
			return nil, err
		}
	} else if !r.inFile {
		return nil, damaged(fmt.Sprintf("found %q where an Arrow message should start; did a stage print to its stdout?", word))
	}
	size := int64(binary.LittleEndian.Uint32(word))
	if size == 0 {
		return nil, io.EOF
	}
	if size > maxMetadataBytes {
		return nil, damaged("an Arrow message has an impossible length")
	}
	metadata, err := readBytes(r.in, size)
	if err != nil {
		return nil, err
	}
	if size, err = checkMessage(metadata); err != nil {
		return nil, err
	}
	body, err := readBytes(r.in, size)
	if err != nil {
		return nil, err
	}
	r.budget.reset(size)
	return ipc.NewMessage(memory.NewBufferBytes(metadata), memory.NewBufferBytes(body)), nil
}

// readBytes reads exactly n bytes, and allocates only as they arrive.
func readBytes(r io.Reader, n int64) ([]byte, error) {
	var data []byte
	for int64(len(data)) < n {
		more := int(min(n-int64(len(data)), int64(max(len(data), readSize))))
		data = slices.Grow(data, more)[:len(data)+more]
		if _, err := io.ReadFull(r, data[len(data)-more:]); err != nil {
			return nil, cutIfEOF(err)
		}
	}
	return data, nil
}

// A budget is an allocator that panics, which can be recovered, where a damaged
// length would otherwise exhaust memory, which cannot.
type budget struct{ left int64 }

// reset allows what stored bytes could decompress to. Zstd's densest block
// gives 128 KiB for 4 bytes.
func (b *budget) reset(stored int64) { b.left = min(maxMessageBytes, 1<<24+stored<<15) }

func (b *budget) Allocate(size int) []byte {
	if b.left -= int64(size); size < 0 || b.left < 0 {
		panic(fmt.Sprintf("a batch claims more bytes than it can hold, or than the limit of %d GiB", maxMessageBytes>>30))
	}
	return memory.DefaultAllocator.Allocate(size)
}

func (b *budget) Reallocate(size int, old []byte) []byte {
	data := b.Allocate(size)
	copy(data, old)
	return data
}

func (*budget) Free([]byte) {}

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
	arrowMagic = "ARROW1" // at both ends of an Arrow file, but not in a stream
	// A message in a stream is continuationMarker, the length of its metadata, that metadata, and its body.
	continuationMarker = "\xff\xff\xff\xff"
	lengthSize         = 4
	maxMetadataBytes   = 64 << 20
)

// An arrowStreams reads IPC streams that follow one another.
type arrowStreams struct {
	messages messageReader
	stream   *ipc.Reader // nil between streams
	stages   []Stage
}

func newArrowSource(in *bufio.Reader, name string) Source {
	streams := &arrowStreams{messages: messageReader{in: in}}
	return newRecordSource(name, streams.read)
}

func (s *arrowStreams) read() (arrow.Record, []Stage, error) {
	for {
		if s.stream == nil {
			if err := s.startStream(); err != nil {
				return nil, nil, err
			}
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
		if _, err := s.messages.in.Peek(1); err != nil { // no further stream follows
			return nil, s.stages, err
		}
	}
}

// startStream reads a stream's schema.
func (s *arrowStreams) startStream() error {
	stream, err := ipc.NewReaderFromMessageReader(&s.messages, ipc.WithAllocator(&s.messages.allocator))
	if err != nil {
		return s.explain(err)
	}
	s.stages, err = decodeMetadata(stream.Schema().Metadata())
	if err != nil {
		return err
	}
	s.stream = stream
	return nil
}

// explain returns the messageReader's error if there is one, as it is clearer than the library's version of it.
func (s *arrowStreams) explain(err error) error {
	if s.messages.err != nil {
		return s.messages.err
	}
	return damaged(err.Error())
}

// A messageReader splits the input into IPC messages for the library. The library's own message reader treats a
// truncated stream as complete, and allocates whatever a damaged length asks for.
type messageReader struct {
	in        *bufio.Reader
	inFile    bool        // the input is an Arrow file, not a stream
	listed    []io.Reader // in a file, the messages that its footer lists and that are still to be read
	allocator boundedAllocator
	err       error // the last failure, before the library rewords it
}

func (*messageReader) Retain()  {}
func (*messageReader) Release() {}

// Message returns io.EOF only for the end marker.
func (r *messageReader) Message() (*ipc.Message, error) {
	read := r.next
	if r.inFile {
		read = r.nextListed
	}
	message, err := read()
	if !errors.Is(err, io.EOF) {
		r.err = err
	}
	return message, err
}

// next reads one message from r.in.
func (r *messageReader) next() (*ipc.Message, error) {
	metadataSize, err := r.readMetadataSize()
	switch {
	case err != nil:
		return nil, err
	case metadataSize == 0: // the end marker
		return nil, io.EOF
	case metadataSize > maxMetadataBytes:
		return nil, damaged("an Arrow message has an impossible length")
	}
	metadata, err := readBytes(r.in, metadataSize)
	if err != nil {
		return nil, err
	}
	bodySize, err := checkMessage(metadata)
	if err != nil {
		return nil, err
	}
	body, err := readBytes(r.in, bodySize)
	if err != nil {
		return nil, err
	}
	r.allocator.reset(bodySize)
	return ipc.NewMessage(memory.NewBufferBytes(metadata), memory.NewBufferBytes(body)), nil
}

// readMetadataSize reads the start of a message. The continuation marker is optional only in a file.
func (r *messageReader) readMetadataSize() (int64, error) {
	word, err := readBytes(r.in, lengthSize)
	if err != nil {
		return 0, err
	}
	if string(word) == continuationMarker {
		word, err = readBytes(r.in, lengthSize)
		if err != nil {
			return 0, err
		}
	} else if !r.inFile {
		return 0, damaged(fmt.Sprintf("found %q where an Arrow message should start; did a stage print to its stdout?", word))
	}
	return int64(binary.LittleEndian.Uint32(word)), nil
}

// readBytes reads exactly n bytes. N may be damaged, so it allocates only as the bytes arrive, doubling each time.
func readBytes(r io.Reader, n int64) ([]byte, error) {
	var data []byte
	for int64(len(data)) < n {
		have := len(data)
		more := int(min(n-int64(have), int64(max(have, bufferSize))))
		data = slices.Grow(data, more)[:have+more]
		if _, err := io.ReadFull(r, data[have:]); err != nil {
			return nil, cutIfEOF(err)
		}
	}
	return data, nil
}

// A boundedAllocator panics where a damaged length would otherwise exhaust memory.
// A panic can be recovered, and running out of memory cannot.
type boundedAllocator struct{ bytesLeft int64 }

// reset sets the limit to the largest size that this many stored bytes could decompress to.
func (a *boundedAllocator) reset(stored int64) {
	const (
		allowance = 16 << 20      // for the library's own buffers
		maxRatio  = 128 << 10 / 4 // zstd's densest block gives 128 KiB for 4 bytes
	)
	a.bytesLeft = min(maxMessageBytes, allowance+stored*maxRatio)
}

func (a *boundedAllocator) Allocate(size int) []byte {
	a.bytesLeft -= int64(size)
	if size < 0 || a.bytesLeft < 0 {
		panic(fmt.Sprintf("a batch claims more bytes than it can hold, or than the limit of %d GiB", maxMessageBytes>>30))
	}
	return memory.DefaultAllocator.Allocate(size)
}

func (a *boundedAllocator) Reallocate(size int, old []byte) []byte {
	data := a.Allocate(size)
	copy(data, old)
	return data
}

func (*boundedAllocator) Free([]byte) {}

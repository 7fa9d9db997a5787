package stats

import (
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

const (
	// Prompts are hashed into this many partitions, of which a report holds one at a time in memory.
	// The number decides the order in which prompts are summed, and so the last digits of the results.
	partitions = 256
	// A partition's buffer is written to the file when it reaches this size.
	flushBytes = 32 << 10
)

// A spill stores more records than fit in memory. All the records of one prompt are in the same partition,
// in the order in which they came.
type spill struct {
	partitions [partitions]partition
	file       *os.File // already unlinked, so it disappears when the process ends
	fileSize   int64
}

type partition struct {
	chunks []chunk // the records that have been written to the file
	buffer []byte  // the records that are still in memory
}

// A chunk is a range of the file that holds whole records.
type chunk struct {
	offset int64
	size   int
}

func (s *spill) add(r *record) error {
	p := &s.partitions[crc32.ChecksumIEEE([]byte(r.key.id))%partitions]
	p.buffer = r.appendTo(p.buffer)
	if len(p.buffer) < flushBytes {
		return nil
	}
	if err := s.flush(p); err != nil {
		return fmt.Errorf("keeping the rows in a temporary file: %w; TMPDIR names another folder", err)
	}
	return nil
}

func (s *spill) flush(p *partition) error {
	if s.file == nil {
		file, err := folder.ScratchFile()
		if err != nil {
			return err
		}
		s.file = file
	}
	if _, err := s.file.Write(p.buffer); err != nil {
		return err
	}
	p.chunks = append(p.chunks, chunk{offset: s.fileSize, size: len(p.buffer)})
	s.fileSize += int64(len(p.buffer))
	p.buffer = p.buffer[:0]
	return nil
}

// each calls visit on every record of one partition. The record is valid only during the call.
func (s *spill) each(index int, visit func(*record)) error {
	p := &s.partitions[index]
	var data []byte
	for _, c := range p.chunks {
		data = slices.Grow(data[:0], c.size)[:c.size]
		if _, err := s.file.ReadAt(data, c.offset); err != nil {
			return err
		}
		decodeRecords(data, visit)
	}
	decodeRecords(p.buffer, visit)
	return nil
}

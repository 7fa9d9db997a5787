package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

const (
	// A block ends at maxBlockRows rows, or at about targetBlockBytes before compression if that comes first.
	maxBlockRows     = 256
	targetBlockBytes = 256 << 10
	maxCachedBlocks  = 32
	maxMemoryBytes   = 8 << 20
)

// A Store holds prompt rows so that they can be drawn in any order, however large the data set is.
// It keeps them in small compressed blocks: the first 8 MiB in memory, and the rest in a temporary file.
type Store struct {
	rowCount   int
	anyHasGold bool // some row has a usable gold

	blockStarts []int   // the index of each block's first row
	blockEnds   []int64 // each block's end offset, where the file's bytes follow those in memory
	memoryLimit int64
	memory      []byte
	file        *os.File // already unlinked, so it disappears when the process ends

	nextBlockRows int // estimated from the size of the last block
	cache         map[int]*format.Batch
	buffer        bytes.Buffer // reused by encode
}

// NewStore returns an empty store.
func NewStore() *Store {
	return &Store{memoryLimit: maxMemoryBytes, nextBlockRows: 1, cache: map[int]*format.Batch{}}
}

// Len returns the number of rows.
func (s *Store) Len() int { return s.rowCount }

// Add appends rows.
func (s *Store) Add(rows *format.Batch) error {
	s.anyHasGold = s.anyHasGold || anyHasGold(rows)
	for start := 0; start < rows.Len(); {
		end := min(rows.Len(), start+s.nextBlockRows)
		if err := s.addBlock(rows.Slice(start, end)); err != nil {
			return err
		}
		start = end
	}
	return nil
}

func (s *Store) addBlock(block *format.Batch) error {
	encoded, err := s.encode(block)
	if err != nil {
		return err
	}
	if err := s.appendBytes(s2.Encode(nil, encoded)); err != nil {
		return fmt.Errorf("keeping the prompts in a temporary file: %w; TMPDIR names another folder", err)
	}
	s.blockStarts = append(s.blockStarts, s.rowCount)
	s.rowCount += block.Len()
	rowsThatFit := targetBlockBytes * block.Len() / len(encoded)
	s.nextBlockRows = max(1, min(rowsThatFit, maxBlockRows))
	return nil
}

func (s *Store) appendBytes(compressed []byte) error {
	end := s.blockOffset(len(s.blockEnds)) + int64(len(compressed))
	s.blockEnds = append(s.blockEnds, end)
	if end <= s.memoryLimit {
		s.memory = append(s.memory, compressed...)
		return nil
	}
	if s.file == nil {
		file, err := folder.ScratchFile()
		if err != nil {
			return err
		}
		s.file = file
	}
	_, err := s.file.Write(compressed)
	return err
}

// blockOffset returns the offset at which a block's bytes begin.
func (s *Store) blockOffset(block int) int64 {
	if block == 0 {
		return 0
	}
	return s.blockEnds[block-1]
}

// Take returns the rows at these indices, in that order.
func (s *Store) Take(indices []int) (*format.Batch, error) {
	rows := make([]*format.Batch, len(indices))
	for i, index := range indices {
		var err error
		rows[i], err = s.takeOne(index)
		if err != nil {
			return nil, err
		}
	}
	return format.Concat(rows...), nil
}

func (s *Store) takeOne(index int) (*format.Batch, error) {
	number, isFirstRow := slices.BinarySearch(s.blockStarts, index)
	if !isFirstRow {
		number--
	}
	block, err := s.readBlock(number)
	if err != nil {
		return nil, err
	}
	oneRow := block.Take([]int{index - s.blockStarts[number]})
	if len(s.blockStarts) <= maxCachedBlocks { // every block stays in the cache anyway
		return oneRow, nil
	}
	// The row shares its block's memory. A copy lets the block be freed when it leaves the cache.
	encoded, err := s.encode(oneRow)
	if err != nil {
		return nil, err
	}
	return decode(encoded)
}

func (s *Store) readBlock(number int) (*format.Batch, error) {
	if cached, ok := s.cache[number]; ok {
		return cached, nil
	}
	compressed, err := s.readBytes(s.blockOffset(number), s.blockEnds[number])
	if err != nil {
		return nil, err
	}
	encoded, err := s2.Decode(nil, compressed)
	if err != nil {
		return nil, err
	}
	block, err := decode(encoded)
	if err != nil {
		return nil, err
	}
	if len(s.cache) == maxCachedBlocks {
		clear(s.cache) // shuffled reads would gain nothing from a smarter eviction
	}
	s.cache[number] = block
	return block, nil
}

// readBytes returns the bytes of one block, which lie either all in memory or all in the file.
func (s *Store) readBytes(start, end int64) ([]byte, error) {
	inMemory := int64(len(s.memory))
	if end <= inMemory {
		return s.memory[start:end], nil
	}
	data := make([]byte, end-start)
	_, err := s.file.ReadAt(data, start-inMemory)
	return data, err
}

// promptIDs returns the id of every row.
func (s *Store) promptIDs() ([]string, error) {
	ids := make([]string, 0, s.rowCount)
	for number := range s.blockStarts {
		block, err := s.readBlock(number)
		if err != nil {
			return nil, err
		}
		scan := format.NewScanner(block)
		for _, id := range format.PromptID.Require(scan) {
			ids = append(ids, strings.Clone(id)) // the original would keep its whole block in memory
		}
		if err := scan.Err(); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// encode returns rows as an Arrow stream. The result is valid until the next call.
func (s *Store) encode(rows *format.Batch) ([]byte, error) {
	s.buffer.Reset()
	writer := format.NewWriter(&s.buffer, format.Options{Format: format.Arrow, Stages: []format.Stage{}})
	err := errors.Join(writer.Write(rows), writer.Close())
	return s.buffer.Bytes(), err
}

func decode(encoded []byte) (*format.Batch, error) {
	reader := format.NewReader(bytes.NewReader(encoded), "the prompts")
	var parts []*format.Batch
	for {
		part, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return format.Concat(parts...), nil
		}
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
}

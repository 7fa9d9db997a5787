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
)

const (
	blockRows, blockBytes = 256, 256 << 10 // whichever comes first, roughly
	decodedBlocks         = 32
)

// memoryBytes of blocks stay in memory. Tests lower it.
var memoryBytes int64 = 8 << 20

// A Store holds prompt rows, to be drawn in any order. They lie in small compressed blocks: in memory
// at first, and then in a temporary file that has no name.
type Store struct {
	rows    int
	hasGold bool    // some row has a usable gold
	starts  []int   // each block's first row
	ends    []int64 // of each block's bytes
	memory  []byte
	file    *os.File // has the bytes after those
	size    int      // rows for the next block
	decoded map[int]*format.Batch
	encoded bytes.Buffer
}

// Len is the number of rows.
func (s *Store) Len() int { return s.rows }

// Add appends rows.
func (s *Store) Add(rows *format.Batch) error {
	s.hasGold = s.hasGold || hasGold(rows)
	for from := 0; from < rows.Len(); {
		block := rows.Slice(from, min(rows.Len(), from+max(1, s.size)))
		if err := s.encode(block); err != nil {
			return err
		}
		if err := s.keep(s2.Encode(nil, s.encoded.Bytes())); err != nil {
			return fmt.Errorf("keeping the prompts in a temporary file: %w; TMPDIR names another folder", err)
		}
		s.starts, s.rows, from = append(s.starts, s.rows), s.rows+block.Len(), from+block.Len()
		s.size = min(blockRows, blockBytes*block.Len()/s.encoded.Len())
	}
	return nil
}

func (s *Store) encode(rows *format.Batch) error {
	s.encoded.Reset()
	w := format.NewWriter(&s.encoded, format.Options{Format: format.Arrow, Stages: []format.Stage{}})
	return errors.Join(w.Write(rows), w.Close())
}

func decode(data []byte) (*format.Batch, error) {
	var parts []*format.Batch
	for reader := format.NewReader(bytes.NewReader(data), "the prompts"); ; {
		part, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return format.Concat(parts...), nil
		} else if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
}

func (s *Store) keep(block []byte) (err error) {
	end := s.offset(len(s.ends)) + int64(len(block))
	if s.ends = append(s.ends, end); end <= memoryBytes {
		s.memory = append(s.memory, block...)
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "rlpipe-*"); err != nil {
			return err
		} else if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	_, err = s.file.Write(block)
	return err
}

func (s *Store) offset(block int) int64 {
	if block == 0 {
		return 0
	}
	return s.ends[block-1]
}

// Take returns the rows at some places.
func (s *Store) Take(places []int) (*format.Batch, error) {
	rows := make([]*format.Batch, len(places))
	for i, place := range places {
		at, exact := slices.BinarySearch(s.starts, place)
		if !exact {
			at--
		}
		block, err := s.block(at)
		if err != nil {
			return nil, err
		}
		if rows[i] = block.Take([]int{place - s.starts[at]}); len(s.starts) > decodedBlocks { // a copy, or the row would keep its block alive
			if err = s.encode(rows[i]); err == nil {
				rows[i], err = decode(s.encoded.Bytes())
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return format.Concat(rows...), nil
}

func (s *Store) block(at int) (*format.Batch, error) {
	if block := s.decoded[at]; block != nil {
		return block, nil
	}
	from, to, inMemory := s.offset(at), s.ends[at], int64(len(s.memory))
	data := make([]byte, to-from)
	if to <= inMemory {
		copy(data, s.memory[from:])
	} else if _, err := s.file.ReadAt(data, from-inMemory); err != nil {
		return nil, err
	}
	data, err := s2.Decode(nil, data)
	if err != nil {
		return nil, err
	}
	block, err := decode(data)
	if err != nil {
		return nil, err
	}
	if s.decoded == nil || len(s.decoded) == decodedBlocks {
		s.decoded = map[int]*format.Batch{}
	}
	s.decoded[at] = block
	return block, nil
}

// promptIDs reads every row's.
func (s *Store) promptIDs() ([]string, error) {
	all := make([]string, 0, s.rows)
	for at := range s.starts {
		block, err := s.block(at)
		if err != nil {
			return nil, err
		}
		ids, err := format.PromptID.Get(block)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			all = append(all, strings.Clone(id)) // else it keeps its block alive
		}
	}
	return all, nil
}

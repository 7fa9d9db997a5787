package stats

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"os"
)

const (
	// parts is how many piles the prompts are dealt into. One at a time is in memory.
	parts = 256
	// A pile goes to the file whenever it has this many bytes.
	pileBytes = 32 << 10
)

// A record is what is kept of a row.
type record struct {
	sample
	subset  int
	ordinal int // among all rows
	id      string
	// These are empty if the row before has the same prompt and subset.
	where, verifier, task, category string
}

func (r *record) fields() ([]*float64, []*int, []*string) {
	numbers := []*float64{&r.reward, &r.correct, &r.length, &r.truncated, &r.quality, &r.checkFailed}
	texts := []*string{&r.group, &r.extracted, &r.completion, &r.id, &r.where, &r.verifier, &r.task, &r.category}
	for i := range r.means {
		numbers, texts = append(numbers, &r.means[i].value), append(texts, &r.means[i].name)
	}
	return numbers, []*int{&r.subset, &r.ordinal}, texts
}

// A spill holds records so that all those of one prompt are in the same part, in the order they came.
type spill struct {
	piles [parts]struct {
		stored [][2]int64 // the start and length of each piece in the file
		recent []byte
	}
	file *os.File // it has no name
	size int64
}

func (s *spill) add(r *record) (err error) {
	pile := &s.piles[crc32.ChecksumIEEE([]byte(r.id))%parts]
	pile.recent = binary.AppendUvarint(pile.recent, uint64(len(r.means)))
	numbers, counts, texts := r.fields()
	for _, number := range numbers {
		pile.recent = binary.LittleEndian.AppendUint64(pile.recent, math.Float64bits(*number))
	}
	for _, count := range counts {
		pile.recent = binary.AppendUvarint(pile.recent, uint64(*count))
	}
	for _, text := range texts {
		pile.recent = append(binary.AppendUvarint(pile.recent, uint64(len(*text))), *text...)
	}
	if len(pile.recent) < pileBytes {
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "rlpipe-*"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	if err == nil {
		_, err = s.file.Write(pile.recent)
	}
	if err != nil {
		return fmt.Errorf("keeping the rows in a temporary file: %w; TMPDIR names another folder", err)
	}
	pile.stored = append(pile.stored, [2]int64{s.size, int64(len(pile.recent))})
	s.size, pile.recent = s.size+int64(len(pile.recent)), pile.recent[:0]
	return nil
}

// each shows see the records of one part.
func (s *spill) each(part int, see func(*record)) error {
	var data []byte
	for _, piece := range s.piles[part].stored {
		data = append(data[:0], make([]byte, piece[1])...)
		if _, err := s.file.ReadAt(data, piece[0]); err != nil {
			return err
		}
		decode(data, see)
	}
	decode(s.piles[part].recent, see)
	return nil
}

func decode(data []byte, see func(*record)) {
	var r record
	numbers, counts, texts := r.fields()
	count := func() int {
		value, size := binary.Uvarint(data)
		data = data[size:]
		return int(value)
	}
	for len(data) > 0 {
		if means := count(); means != len(r.means) {
			r.means = make([]named, means)
			numbers, counts, texts = r.fields()
		}
		for _, number := range numbers {
			*number, data = math.Float64frombits(binary.LittleEndian.Uint64(data)), data[8:]
		}
		for _, into := range counts {
			*into = count()
		}
		for _, text := range texts {
			size := count()
			*text, data = string(data[:size]), data[size:]
		}
		see(&r)
	}
}

package format

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
)

// A recordSource cuts Arrow records into batches. Arrow streams, Arrow files and Parquet all end up here.
type recordSource struct {
	input *input
	// read returns the next record, and the stage records in its metadata. With io.EOF, stages may still be set.
	read func() (arrow.Record, []Stage, error)
	// jsonLeaves holds the indexes of the leaf fields that Parquet marks as JSON.
	jsonLeaves map[int]bool

	record   arrow.Record
	stages   []Stage
	nextRow  int // the index in record of the next row to return
	returned int // the number of rows returned so far, over all records
}

func newRecordSource(name string, read func() (arrow.Record, []Stage, error)) *recordSource {
	return &recordSource{input: &input{name: name, unit: "row"}, read: read}
}

func (s *recordSource) Next() (*Batch, error) {
	for s.record == nil || s.nextRow == int(s.record.NumRows()) {
		if err := s.readRecord(); err != nil {
			return nil, err
		}
	}
	count := min(int(s.record.NumRows())-s.nextRow, recordRows)
	b := &Batch{origins: make([]origin, count), stages: s.stages}
	for i := range b.origins {
		b.origins[i] = origin{input: s.input, number: s.returned + i + 1}
	}
	restore := restorers(s.record.Schema(), s.jsonLeaves)
	for index, field := range s.record.Schema().Fields() {
		c := column{name: field.Name, field: &field, cells: make([]cell, count)}
		array := s.record.Column(index)
		for i := range c.cells {
			c.cells[i] = cell{data: array, index: s.nextRow + i}
		}
		if restore[index] != nil {
			c.field = nil // the values will no longer have that type
			for i, stored := range c.cells {
				c.cells[i] = valueCell(restore[index].apply(stored.value()))
			}
		}
		b.columns = append(b.columns, c)
	}
	s.nextRow += count
	s.returned += count
	return b, nil
}

// readRecord moves on to the next record, which may have no rows.
func (s *recordSource) readRecord() error {
	record, stages, err := s.read()
	if err == nil {
		err = checkRecord(record)
	}
	switch {
	case errors.Is(err, io.EOF):
		s.stages = stages
		return io.EOF
	case err != nil && s.returned > 0:
		return fmt.Errorf("%s, after row %d: %w", s.input.name, s.returned, err)
	case err != nil:
		return fmt.Errorf("%s: %w", s.input.name, err)
	}
	record.Retain() // and never released: batches refer to it, and the garbage collector frees it
	s.record = record
	s.stages = stages
	s.nextRow = 0
	return nil
}

package format

import (
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

type arrowEncoder struct {
	layout *layout
	schema *arrow.Schema
	stream *ipc.Writer
}

func newArrowEncoder(w io.Writer, l *layout, stages []Stage, compress bool) (encoder, error) {
	schema, err := l.schema(stages)
	if err != nil {
		return nil, err
	}
	options := []ipc.Option{ipc.WithSchema(schema)}
	if compress {
		options = append(options, ipc.WithZstd())
	}
	return &arrowEncoder{l, schema, ipc.NewWriter(w, options...)}, nil
}

func (e *arrowEncoder) write(b *Batch) error {
	return writeRecords(b, e.layout, e.schema, e.stream.Write)
}

func (e *arrowEncoder) finish() error { return e.stream.Close() }

// cut announces a message that never comes. Merely leaving out the end marker
// is not enough, as pyarrow takes that for a clean end.
func (*arrowEncoder) cut() string { return "\xff\xff\xff\xff\x08\x00\x00\x00" }

// writeRecords passes b to write in records of a moderate size.
func writeRecords(b *Batch, l *layout, schema *arrow.Schema, write func(arrow.Record) error) error {
	size := heldRows
	for from := 0; from < b.Len(); {
		to := min(b.Len(), from+size)
		record, err := l.record(b.Slice(from, to), schema)
		if errors.Is(err, errNoGather) && size > 1 {
			size = 1 // a single row needs no joining
			continue
		}
		if err == nil {
			err = write(record)
		}
		if err != nil {
			return err
		}
		from = to
	}
	return nil
}

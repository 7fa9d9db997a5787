package format

import (
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// An arrowEncoder writes an IPC stream.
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
	return &arrowEncoder{layout: l, schema: schema, stream: ipc.NewWriter(w, options...)}, nil
}

func (e *arrowEncoder) write(b *Batch) error {
	return writeRecords(b, e.layout, e.schema, e.stream.Write)
}

func (e *arrowEncoder) finish() error { return e.stream.Close() }

// recordTextBytes bounds the text in a record of several rows. Arrow cannot hold more than 2 GiB in one array of text.
const recordTextBytes = 256 << 20

// endOfRecord returns the row at which a record of at most so many rows ends, if it starts at the row from.
func endOfRecord(b *Batch, from, rows int) int {
	end := min(b.Len(), from+rows)
	bytes := 0
	for row := from; row < end; row++ {
		for _, c := range b.columns {
			bytes += c.cells[row].textBytes()
		}
		if bytes > recordTextBytes && row > from {
			return row
		}
	}
	return end
}

// writeRecords passes b to write as records of at most recordRows rows.
func writeRecords(b *Batch, l *layout, schema *arrow.Schema, write func(arrow.Record) error) error {
	size := recordRows
	for from := 0; from < b.Len(); {
		to := endOfRecord(b, from, size)
		record, err := l.record(b.Slice(from, to), schema)
		if errors.Is(err, errCannotJoin) && size > 1 {
			size = 1 // a single row needs no joining
			continue
		}
		if err != nil {
			return err
		}
		if err := write(record); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// arrowType is for [newLayout]. An Arrow stream can store every type as it is.
func arrowType(t arrow.DataType) arrow.DataType { return t }

// cutMarker is the header of an 8-byte message, without the message, so a reader fails on it. Leaving out the end
// marker is not enough, as pyarrow treats that as a clean end.
func (*arrowEncoder) cutMarker() string { return continuationMarker + "\x08\x00\x00\x00" }

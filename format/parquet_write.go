package format

import (
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

const rowGroupRows = 16 << 10

// parquetType is for [newLayout]. It returns the nearest type that the library writes correctly, or else string.
func parquetType(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.MapType:
		if isParquetType(t.KeyType()) && isParquetType(t.ItemType()) {
			return t
		}
	case arrow.ListLikeType:
		return arrow.ListOf(parquetType(t.Elem()))
	case *arrow.StructType:
		if t.NumFields() > 0 {
			return mapFields(t, parquetType)
		}
	case *arrow.DictionaryType:
		return parquetType(t.ValueType)
	case *arrow.RunEndEncodedType:
		return parquetType(t.Encoded())
	case *arrow.Float16Type:
		return arrow.PrimitiveTypes.Float32
	case *arrow.BooleanType, *arrow.Float32Type, *arrow.Float64Type, *arrow.BinaryType, *arrow.FixedSizeBinaryType,
		*arrow.LargeBinaryType, *arrow.Decimal128Type, *arrow.Decimal256Type,
		*arrow.Date32Type, *arrow.TimestampType, *arrow.Time32Type, *arrow.Time64Type:
		return t
	}
	if arrow.IsInteger(t.ID()) {
		return t
	}
	return arrow.BinaryTypes.String
}

func isParquetType(t arrow.DataType) bool { return arrow.TypeEqual(t, parquetType(t)) }

type parquetEncoder struct {
	layout *layout
	schema *arrow.Schema
	file   *pqarrow.FileWriter
}

func newParquetEncoder(w io.Writer, l *layout, stages []Stage) (encoder, error) {
	schema, err := l.schema(stages)
	if err != nil {
		return nil, err
	}
	properties := parquet.NewWriterProperties(
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithMaxRowGroupLength(rowGroupRows))
	f, err := pqarrow.NewFileWriter(schema, w, properties, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
	return &parquetEncoder{layout: l, schema: schema, file: f}, err
}

func (e *parquetEncoder) write(b *Batch) error {
	return writeRecords(b, e.layout, e.schema, e.writeRecord)
}

// writeRecord writes a copy of record. The library writes wrong values for some arrays
// that start at an offset, and a copy has none.
func (e *parquetEncoder) writeRecord(record arrow.Record) error {
	copies := make([]arrow.Array, record.NumCols())
	for i, column := range record.Columns() {
		copied, err := array.Concatenate([]arrow.Array{column}, memory.DefaultAllocator)
		if err != nil {
			return err
		}
		copies[i] = copied
	}
	return e.file.WriteBuffered(array.NewRecord(e.schema, copies, record.NumRows()))
}

func (e *parquetEncoder) finish() error { return e.file.Close() }

// cutMarker is empty, since a Parquet file without its footer cannot be read.
func (*parquetEncoder) cutMarker() string { return "" }

package format

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/arrow/go/v17/parquet/schema"
)

const parquetMagic = "PAR1"

// A parquetFile reads the records of one file.
type parquetFile struct {
	size    int64
	budget  budget
	pages   *file.Reader
	columns *pqarrow.FileReader
	records pqarrow.RecordReader
	stages  []Stage
	rows    int64 // read so far

	triedGroups int // see tryStructs
	triedRows   int64
}

func (r *Reader) openParquet(f *io.SectionReader, name string) (Source, error) {
	tail := make([]byte, len(parquetMagic))
	if _, err := f.ReadAt(tail, f.Size()-int64(len(tail))); err != nil || string(tail) != parquetMagic || f.Size() < 12 {
		return nil, ErrCut
	}
	p := &parquetFile{size: f.Size()}
	p.budget.reset(p.size)
	properties := parquet.NewReaderProperties(&p.budget)
	properties.BufferedStreamEnabled = true // else a column of a whole row group is read at once
	var err error
	extended := &extendedFile{SectionReader: f, create: r.tempFile}
	if p.pages, err = file.NewParquetReader(extended, file.WithReadProps(properties)); err != nil {
		return nil, damaged(err.Error())
	}
	var keys, values []string
	for _, pair := range p.pages.MetaData().KeyValueMetadata() {
		keys, values = append(keys, pair.Key), append(values, pair.GetValue())
		// Hide the stored Arrow schema. It only picks among widths of one type,
		// and the library fails on some, such as the large lists of Polars.
		if pair.Key == "ARROW:schema" {
			pair.Key = ""
		}
	}
	if p.stages, err = decodeMetadata(arrow.NewMetadata(keys, values)); err != nil {
		return nil, err
	}
	if err := p.rewriteChunks(extended); err != nil {
		return nil, err
	}
	if p.columns, err = pqarrow.NewFileReader(p.pages, pqarrow.ArrowReadProperties{BatchSize: batchRows}, &p.budget); err != nil {
		return nil, damaged(err.Error())
	}
	if p.records, err = p.columns.GetRecordReader(context.Background(), nil, nil); err != nil {
		return nil, damaged(err.Error())
	}
	return &recordSource{input: &input{name: name, unit: "row"}, read: p.read, jsonLeaves: p.jsonLeaves()}, nil
}

// jsonLeaves returns the columns that hold JSON, which the library reads as plain bytes.
func (p *parquetFile) jsonLeaves() map[int]bool {
	columns := p.pages.MetaData().Schema
	leaves := map[int]bool{}
	for i := range columns.NumColumns() {
		_, leaves[i] = columns.Column(i).LogicalType().(schema.JSONLogicalType)
	}
	return leaves
}

func (p *parquetFile) read() (arrow.Record, []Stage, error) {
	for ; p.triedGroups < p.pages.NumRowGroups() && p.triedRows <= p.rows+batchRows; p.triedGroups++ {
		group := p.pages.RowGroup(p.triedGroups)
		if err := p.tryStructs(group, p.columns.Manifest.Fields, false); err != nil {
			return nil, nil, damaged(err.Error())
		}
		p.triedRows += group.NumRows()
	}
	p.budget.reset(p.size)
	if p.pages.NumRowGroups() > 0 && p.records.Next() {
		p.rows += p.records.Record().NumRows()
		return p.records.Record(), p.stages, nil
	}
	if err := p.records.Err(); err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, damaged(err.Error())
	}
	if p.rows != p.pages.NumRows() { // the library can skip a damaged row group in silence
		return nil, nil, damaged(fmt.Sprintf("%d rows could be read, and the file should have %d", p.rows, p.pages.NumRows()))
	}
	return nil, nil, io.EOF
}

// tryStructs decodes the fields of every struct in a row group, and drops the
// result. The library decodes them in goroutines of its own, where a panic on a
// damaged page could not be recovered; here it can.
func (p *parquetFile) tryStructs(group *file.RowGroupReader, fields []pqarrow.SchemaField, inStruct bool) error {
	for _, f := range fields {
		var err error
		if len(f.Children) > 0 {
			err = p.tryStructs(group, f.Children, inStruct || f.Field.Type.ID() == arrow.STRUCT)
		} else if inStruct {
			err = p.tryLeaf(group, f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parquetFile) tryLeaf(group *file.RowGroupReader, f pqarrow.SchemaField) error {
	p.budget.reset(p.size)
	pages, err := group.GetColumnPageReader(f.ColIndex)
	if err != nil {
		return err
	}
	leaf := file.NewRecordReader(p.pages.MetaData().Schema.Column(f.ColIndex), f.LevelInfo, f.Field.Type, &p.budget, p.pages.BufferPool())
	defer leaf.Release()
	leaf.SetPageReader(pages)
	for rows := int64(0); ; {
		p.budget.reset(p.size)
		leaf.Reset()
		if err := leaf.Reserve(batchRows); err != nil {
			return err
		}
		n, err := leaf.ReadRecords(batchRows)
		if err != nil {
			return err
		}
		if values, ok := leaf.(file.BinaryRecordReader); ok {
			values.GetBuilderChunks() // empties the builder
		}
		if rows += n; n == 0 && rows == group.NumRows() {
			return nil
		} else if n == 0 || rows > group.NumRows() {
			return fmt.Errorf("%q does not have the %d rows of its row group", f.Field.Name, group.NumRows())
		}
	}
}

package format

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"
)

// The library cannot be given custom decoders. So each column chunk that it cannot read is re-encoded as PLAIN into a
// temporary file. The library sees that file as appended to the input, and the chunk's offsets in the in-memory
// metadata are changed to point into it.

// An extendedFile is a Parquet file, followed by the chunks that were written again.
type extendedFile struct {
	*io.SectionReader
	create func() (*os.File, error)
	added  *os.File // nil until it is needed
	length int64    // the size of added
}

func (f *extendedFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.added != nil && offset >= f.Size() {
		return f.added.ReadAt(p, offset-f.Size())
	}
	return f.SectionReader.ReadAt(p, offset)
}

// Write appends to the rewritten chunks.
func (f *extendedFile) Write(p []byte) (int, error) {
	if f.added == nil {
		added, err := f.create()
		if err != nil {
			return 0, err
		}
		f.added = added
	}
	n, err := f.added.Write(p)
	f.length += int64(n)
	return n, err
}

// Tell returns the offset of the next byte to be written.
func (f *extendedFile) Tell() int64 { return f.Size() + f.length }

// rewriteChunks rewrites every column chunk that needs an [ownDecoder], and points the file's metadata at the result.
func (p *parquetFile) rewriteChunks(out *extendedFile) error {
	metadata := p.pages.MetaData()
	for groupIndex, group := range metadata.RowGroups {
		for columnIndex, chunk := range group.Columns {
			description, err := metadata.RowGroup(groupIndex).ColumnChunk(columnIndex)
			if err != nil {
				return damaged(err.Error())
			}
			column := metadata.Schema.Column(columnIndex)
			needsOwnDecoder := func(encoding parquet.Encoding) bool { return ownDecoder(encoding, column) != nil }
			if !slices.ContainsFunc(description.Encodings(), needsOwnDecoder) {
				continue
			}
			start := out.Tell()
			if err := p.rewriteChunk(out, groupIndex, columnIndex); err != nil {
				return err
			}
			chunk.MetaData.Codec = 0 // uncompressed
			chunk.MetaData.DictionaryPageOffset = nil
			chunk.MetaData.DataPageOffset = start
			chunk.MetaData.TotalCompressedSize = out.Tell() - start
		}
	}
	if out.added != nil {
		// For files from old writers, the library refuses chunks beyond the file's size. So hide the writer's name.
		p.pages.WriterVersion().App = ""
	}
	return nil
}

func (p *parquetFile) rewriteChunk(out *extendedFile, group, column int) error {
	pages, err := p.pages.RowGroup(group).GetColumnPageReader(column)
	if err != nil {
		return damaged(err.Error())
	}
	const noOrdinal, buffered = -1, false
	writer, err := file.NewPageWriter(out, compress.Codecs.Uncompressed, 0, nil, noOrdinal, noOrdinal,
		memory.DefaultAllocator, buffered, nil, nil)
	if err != nil {
		return err
	}
	p.allocator.reset(p.size)
	for pages.Next() {
		if dictionary, ok := pages.Page().(*file.DictionaryPage); ok {
			_, err = writer.WriteDictionaryPage(dictionary)
		} else {
			_, err = writer.WriteDataPage(plainPage(pages.Page(), p.pages.MetaData().Schema.Column(column)))
		}
		if err != nil {
			return err
		}
		p.allocator.reset(p.size)
	}
	if err := pages.Err(); err != nil && !errors.Is(err, io.EOF) {
		return damaged(err.Error())
	}
	return nil
}

// plainPage returns a data page without compression, in an encoding that the library reads. It panics on damage.
func plainPage(page file.Page, column *schema.Column) file.DataPage {
	data := page.Data()
	encoding := parquet.Encoding(page.Encoding())
	decode := ownDecoder(encoding, column)
	if decode != nil {
		levels := levelBytes(page, column)
		data = slices.Concat(data[:levels], decode(data[levels:], int(page.NumValues())))
		encoding = parquet.Encodings.Plain
	}
	buffer := memory.NewBufferBytes(data)
	size := int32(len(data))
	if v2, ok := page.(*file.DataPageV2); ok {
		return file.NewDataPageV2(buffer, v2.NumValues(), v2.NumNulls(), v2.NumRows(), encoding,
			v2.DefinitionLevelByteLen(), v2.RepetitionLevelByteLen(), size, false)
	}
	v1 := page.(*file.DataPageV1)
	return file.NewDataPageV1(buffer, v1.NumValues(), encoding,
		v1.DefinitionLevelEncoding(), v1.RepetitionLevelEncoding(), size)
}

// levelBytes returns the size of the repetition and definition levels, which come before a page's values.
func levelBytes(page file.Page, column *schema.Column) int {
	if v2, ok := page.(*file.DataPageV2); ok {
		return int(v2.RepetitionLevelByteLen() + v2.DefinitionLevelByteLen())
	}
	v1 := page.(*file.DataPageV1)
	size := 0
	skip := func(maxLevel int16, encoding parquet.Encoding) {
		if maxLevel == 0 {
			return
		}
		require(encoding == parquet.Encodings.RLE) // BIT_PACKED was given up before our two encodings existed
		size += lengthSize + int(binary.LittleEndian.Uint32(page.Data()[size:]))
	}
	skip(column.MaxRepetitionLevel(), v1.RepetitionLevelEncoding())
	skip(column.MaxDefinitionLevel(), v1.DefinitionLevelEncoding())
	return size
}

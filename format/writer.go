package format

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// A Format is a way to write rows.
type Format string

// The formats that a [Writer] offers.
const (
	Arrow   Format = "arrow" // an IPC stream
	JSONL   Format = "jsonl"
	Parquet Format = "parquet"
	CSV     Format = "csv"
	Table   Format = "table" // for people; it cannot be read back
)

// ForPath returns the format that a file's extension stands for, if any.
func ForPath(path string) (Format, bool) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".arrow", ".arrows":
		return Arrow, true
	case ".jsonl", ".ndjson", ".json":
		return JSONL, true
	case ".parquet":
		return Parquet, true
	case ".csv":
		return CSV, true
	case ".txt":
		return Table, true
	}
	return "", false
}

// Options configure a [Writer].
type Options struct {
	Format Format // Arrow if empty
	// File says that the output is a file, so no reader is waiting for each row. The writer then buffers the first
	// rows to choose better column types, and compresses Arrow buffers.
	File bool
	// Stages go into the metadata. If it is nil, the first batch's stages are used.
	Stages []Stage
	// Width is the number of characters in a line of a Table; 0 is no limit.
	Width int
}

// A Writer writes batches, which need not all have the same columns. Unless
// [Options.File] is set or the format is Parquet, rows are flushed before Write
// returns.
type Writer struct {
	out      *bufio.Writer
	options  Options
	encoder  encoder  // nil until the first rows are written, and again after Close
	held     []*Batch // rows that wait until there are enough to choose the columns from
	heldRows int
	err      error
}

// An encoder writes one format.
type encoder interface {
	write(*Batch) error
	// finish marks the output as complete.
	finish() error
	// cutMarker returns bytes that make any reader fail at this point.
	cutMarker() string
}

// rowsForLayout is how many rows the column types of a file are chosen from.
const rowsForLayout = 4096

// NewWriter returns a writer to w. It writes nothing yet.
func NewWriter(w io.Writer, options Options) *Writer {
	return &Writer{out: bufio.NewWriterSize(w, bufferSize), options: options}
}

// Write writes the rows of b. After an error, every call returns that error.
func (w *Writer) Write(b *Batch) error {
	if w.err != nil {
		return w.err
	}
	if w.encoder != nil {
		return w.flushAfter(func() error { return w.encoder.write(b) })
	}
	w.held = append(w.held, b)
	w.heldRows += b.Len()
	mayHold := w.options.File || w.options.Format == Parquet
	if w.heldRows == 0 || (mayHold && w.heldRows < rowsForLayout) {
		return nil
	}
	const hasAllRows = false
	return w.flushAfter(func() error { return w.start(hasAllRows) })
}

// Close writes what is held and marks the output as complete. It does not
// close the underlying writer.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	err := w.flushAfter(func() error {
		if w.encoder == nil {
			const hasAllRows = true
			if err := w.start(hasAllRows); err != nil {
				return err
			}
		}
		return w.encoder.finish()
	})
	w.encoder = nil
	w.err = errors.Join(err, os.ErrClosed)
	return err
}

// Abort ends the output of a stage that has failed, so that no reader mistakes it for complete. If the output is still
// empty, it stays empty. After Close, Abort does nothing, so it can be deferred.
func (w *Writer) Abort() {
	if w.encoder != nil {
		// Errors are dropped, as the failure that is being reported matters more.
		_, _ = w.out.WriteString(w.encoder.cutMarker())
		_ = w.out.Flush()
	}
	w.encoder = nil
	w.err = os.ErrClosed
}

// flushAfter calls encode and flushes the output. It keeps any error for later calls,
// and turns a panic of the Arrow or Parquet library into an error.
func (w *Writer) flushAfter(encode func() error) (err error) {
	defer func() {
		cause := recover()
		if cause != nil {
			err = fmt.Errorf("cannot write the rows: %v", cause)
		}
		w.err = err
	}()
	if err := encode(); err != nil {
		return err
	}
	return w.out.Flush()
}

// start chooses the columns from the held rows, and writes those rows. HasAllRows says that no more will follow.
func (w *Writer) start(hasAllRows bool) error {
	first := Concat(w.held...)
	w.held = nil
	e, err := w.newEncoder(first, hasAllRows)
	if err != nil {
		return err
	}
	w.encoder = e
	return e.write(first)
}

func (w *Writer) newEncoder(first *Batch, hasAllRows bool) (encoder, error) {
	stages := w.options.Stages
	if stages == nil {
		stages = first.stages
	}
	switch w.options.Format {
	case Arrow, "":
		return newArrowEncoder(w.out, newLayout(first, hasAllRows, arrowType), stages, w.options.File)
	case Parquet:
		return newParquetEncoder(w.out, newLayout(first, hasAllRows, parquetType), stages)
	case JSONL:
		return jsonEncoder{out: w.out}, nil
	case CSV:
		return newCSVEncoder(w.out, first, hasAllRows)
	case Table:
		return &tableEncoder{out: w.out, width: w.options.Width}, nil
	}
	return nil, fmt.Errorf("unknown format %q; the known ones are arrow, jsonl, parquet, csv, table", w.options.Format)
}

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
	f, ok := map[string]Format{
		".arrow": Arrow, ".arrows": Arrow, ".jsonl": JSONL, ".ndjson": JSONL, ".json": JSONL,
		".parquet": Parquet, ".csv": CSV, ".txt": Table,
	}[strings.ToLower(filepath.Ext(path))]
	return f, ok
}

// Options configure a [Writer].
type Options struct {
	Format Format // Arrow if empty
	// File says that nobody waits for the rows. The writer may then hold some
	// back, to choose better column types, and compresses Arrow buffers.
	File bool
	// Stages go into the metadata. If nil, those of the first batch do.
	Stages []Stage
	// Width is the number of characters in a line of a Table; 0 is no limit.
	Width int
}

// A Writer writes batches, which need not all have the same columns. Unless
// [Options.File] is set or the format is Parquet, rows are flushed before Write
// returns.
type Writer struct {
	out     *bufio.Writer
	options Options
	encoder encoder  // nil until the first rows are written
	held    []*Batch // rows that wait for the encoder to be chosen
	rows    int      // in held
	err     error
}

// An encoder writes one format.
type encoder interface {
	write(*Batch) error
	finish() error
	// cut returns bytes that make any reader fail at this point.
	cut() string
}

// heldRows is how many rows a file's column types are chosen from.
const heldRows = 4096

// NewWriter returns a writer to w. It writes nothing yet.
func NewWriter(w io.Writer, options Options) *Writer {
	return &Writer{out: bufio.NewWriterSize(w, readSize), options: options}
}

// Write writes the rows of b. After an error, every call returns that error.
func (w *Writer) Write(b *Batch) error {
	if w.err != nil {
		return w.err
	}
	if w.encoder != nil {
		return w.do(func() error { return w.encoder.write(b) })
	}
	w.held, w.rows = append(w.held, b), w.rows+b.Len()
	if w.rows == 0 || w.rows < heldRows && (w.options.File || w.options.Format == Parquet) {
		return nil
	}
	return w.do(func() error { return w.start(false) })
}

// Close writes what is held and marks the output as complete. It does not
// close the underlying writer.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	err := w.do(func() error {
		if w.encoder == nil {
			if err := w.start(true); err != nil {
				return err
			}
		}
		return w.encoder.finish()
	})
	w.encoder, w.err = nil, errors.Join(err, os.ErrClosed)
	return err
}

// Abort ends the output of a stage that has failed, so that no reader takes it
// for complete. If nothing has been written, nothing is. After Close it does
// nothing, so it can be deferred.
func (w *Writer) Abort() {
	if w.encoder != nil {
		// The failure being reported matters more than one here.
		_, _ = w.out.WriteString(w.encoder.cut())
		_ = w.out.Flush()
	}
	w.encoder, w.err = nil, os.ErrClosed
}

func (w *Writer) do(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("cannot write the rows: %v", p)
		}
		w.err = err
	}()
	if err := f(); err != nil {
		return err
	}
	return w.out.Flush()
}

// start chooses the columns from the held rows, and writes those. All says
// that no more will follow.
func (w *Writer) start(all bool) error {
	first := Concat(w.held...)
	w.held = nil
	stages := w.options.Stages
	if stages == nil {
		stages = first.stages
	}
	var e encoder
	var err error
	switch w.options.Format {
	case Arrow, "":
		e, err = newArrowEncoder(w.out, newLayout(first, all, sameType), stages, w.options.File)
	case Parquet:
		e, err = newParquetEncoder(w.out, newLayout(first, all, parquetType), stages)
	case JSONL:
		e = jsonEncoder{w.out}
	case CSV:
		e, err = newCSVEncoder(w.out, first, all)
	case Table:
		e = &tableEncoder{out: w.out, width: w.options.Width}
	default:
		err = fmt.Errorf("unknown format %q; the known ones are arrow, jsonl, parquet, csv, table", w.options.Format)
	}
	if err != nil {
		return err
	}
	w.encoder = e
	return e.write(first)
}

type jsonEncoder struct{ out *bufio.Writer }

func (e jsonEncoder) write(b *Batch) error {
	var line []byte
	for i := range b.Len() {
		line = append(AppendJSON(line[:0], b.row(i)), '\n')
		if _, err := e.out.Write(line); err != nil {
			return err
		}
	}
	return nil
}

func (jsonEncoder) finish() error { return nil }

func (jsonEncoder) cut() string { return "{" }

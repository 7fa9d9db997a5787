package cli

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/term"

	"github.com/rlpipe/rlpipe/format"
)

// output is stdout, or the file of -o.
type output struct {
	path       string // the flag -o; empty for stdout
	formatName string // the flag --format

	options    format.Options
	file       *os.File
	renameTo   string // the final name of file, if file is temporary; else empty
	isTerminal bool

	// writeEvenIfEmpty makes an output without rows a valid, empty stream or table. Otherwise the stage writes zero
	// bytes, which tells the next stage that there is nothing to do.
	writeEvenIfEmpty atomic.Bool

	mu     sync.Mutex
	writer *format.Writer // nil until the first Write
}

func (o *output) flags() []*Flag {
	formats := []string{"arrow", "jsonl", "parquet", "csv", "table"}
	return []*Flag{
		Choice(&o.formatName, "format", "", "the output's `FORMAT`", formats...).Unrecorded(),
		OutputFlag(&o.path, "write to `FILE`, which appears only on success, in the format of its extension"),
	}
}

// WritesTable reports whether the output is a table, which is for people and not for another stage.
func (s *Stage) WritesTable() bool { return s.output.options.Format == format.Table }

func (s *Stage) writesArrow() bool {
	return s.output.options.Format == "" || s.output.options.Format == format.Arrow
}

// openOutput opens the output and chooses its format. It comes before any work, so that a bad -o fails at once.
func (s *Stage) openOutput() error {
	if s.command.NoOutput {
		return nil
	}
	o := &s.output
	o.options.Format = format.Format(o.formatName)
	if o.path == "" || o.path == "-" {
		o.path = ""
		o.file = os.Stdout
		s.watchStdout()
	} else if err := s.openOutputFile(); err != nil {
		return err
	}
	// A report is buffered like a file, so that its columns are chosen from all its rows.
	o.options.File = o.renameTo != "" || s.command.Table
	o.isTerminal = term.IsTerminal(int(o.file.Fd()))
	if o.isTerminal {
		o.options.Width, _, _ = term.GetSize(int(o.file.Fd()))
		if o.options.Format == format.Arrow || o.options.Format == format.Parquet {
			return Usagef("%s is binary, and the output is a terminal; use -o FILE or a pipe", o.options.Format)
		}
	}
	if o.options.Format == "" && (o.isTerminal || s.command.Table) {
		o.options.Format = format.Table
	}
	return nil
}

// openOutputFile opens a temporary file in the same folder as the file of -o. commitOutput later renames it.
func (s *Stage) openOutputFile() error {
	o := &s.output
	if o.formatName == "" && filepath.Ext(o.path) != "" {
		implied, known := format.ForPath(o.path)
		if !known {
			return Usagef("-o %s: end the name in .arrow, .jsonl, .parquet, .csv or .txt, or give --format", o.path)
		}
		o.options.Format = implied
	}

	mode := fs.FileMode(0o666)
	if existing, err := os.Stat(o.path); err == nil {
		if !existing.Mode().IsRegular() { // a device or a named pipe must not be replaced
			o.file, err = os.OpenFile(o.path, os.O_WRONLY, 0)
			return o.rewordError(err)
		}
		mode = existing.Mode().Perm()
	}
	target, err := filepath.EvalSymlinks(o.path)
	if err != nil { // there is no such file yet
		target = o.path
	}
	o.renameTo = target
	temporary := temporaryBeside(target)
	s.OnExit(func() { os.Remove(temporary) })
	o.file, err = os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	return o.rewordError(err)
}

// temporaryBeside returns an unused name in the folder of path, so that renaming it to path is atomic.
func temporaryBeside(path string) string {
	return filepath.Join(filepath.Dir(path), ".rlpipe-"+rand.Text()+".tmp")
}

// Write writes rows to the output. Rows for a pipe are sent at once, without buffering.
func (s *Stage) Write(rows *format.Batch) error {
	rows, err := s.withRecordsAsColumn(rows)
	if err != nil {
		return err
	}
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	return s.withWriter(func(w *format.Writer) error { return w.Write(rows) })
}

// withWriter calls use with the output's writer. The first call creates the writer, after which the metadata cannot
// change. The caller holds s.output.mu.
func (s *Stage) withWriter(use func(*format.Writer) error) error {
	o := &s.output
	if o.writer == nil {
		o.options.Stages = s.Records()
		o.writer = format.NewWriter(o.file, o.options)
	}
	if o.isTerminal {
		resume := s.log.pause()
		defer resume()
	}
	return o.rewordError(use(o.writer))
}

// rewordError rewrites a file system error so that it names stdout or the path of -o, and not the temporary file. It
// returns all other errors, and nil, unchanged.
func (o *output) rewordError(err error) error {
	failure, isFileError := errors.AsType[*fs.PathError](err)
	switch {
	case !isFileError:
		return err
	case o.path == "":
		return stdoutError{pathError("cannot write to stdout", failure)}
	}
	return pathError("cannot write "+o.path, failure)
}

// A stdoutError is a failure to write to stdout. It has its own type because a broken pipe on stdout ends the stage
// without a message, while any other broken pipe is reported.
type stdoutError struct{ error }

func (e stdoutError) Unwrap() error { return e.error }

// commitOutput marks the output as complete, and renames the temporary file to the path of -o.
func (s *Stage) commitOutput() error {
	o := &s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if s.command.NoOutput {
		return nil
	}
	if o.writer == nil && !o.writeEvenIfEmpty.Load() {
		if o.path != "" {
			return errors.New("there are no rows to write to " + o.path)
		}
		return nil
	}
	// The next stage may exit as soon as it has read the end marker, and that must not count as a broken pipe.
	stdoutDone.Store(true)
	if err := s.withWriter((*format.Writer).Close); err != nil {
		return err
	}
	if o.renameTo == "" {
		return nil
	}
	if err := errors.Join(o.file.Sync(), o.file.Close()); err != nil {
		return o.rewordError(err)
	}
	if err := os.Rename(o.file.Name(), o.renameTo); err != nil {
		return pathError("cannot write "+o.path, err)
	}
	return nil
}

// abort marks the output as incomplete, so that the next stage fails too. It may block on a full pipe.
func (o *output) abort() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.writer != nil && !o.isTerminal {
		o.writer.Abort()
	}
}

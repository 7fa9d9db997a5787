package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/term"

	"github.com/rlpipe/rlpipe/format"
)

// output is stdout, or the file of -o.
type output struct {
	path, format string
	options      format.Options
	file         *os.File
	target       string // what file is renamed to, if it is a temporary file
	terminal     bool

	mu     sync.Mutex
	writer *format.Writer // nil until the first Write
}

func (o *output) flags() []*Flag {
	return []*Flag{
		Choice(&o.format, "format", "", "the output's `FORMAT`", "arrow", "jsonl", "parquet", "csv", "table").Unrecorded(),
		OutputFlag(&o.path, "write to `FILE`, which appears only on success, in the format of its extension"),
	}
}

// OutputFlag declares -o.
func OutputFlag(into *string, usage string) *Flag {
	f := String(into, "output", "", usage)
	f.short = "o"
	return f.Unrecorded()
}

// WritesTable reports whether the output is for people.
func (s *Stage) WritesTable() bool { return s.output.options.Format == format.Table }

// prepare opens the output before any work is done, so that a bad -o fails at once.
func (o *output) prepare(s *Stage) error {
	if s.command.NoOutput {
		return nil
	}
	if o.path == "-" {
		o.path = ""
	}
	o.file, o.options.Format = os.Stdout, format.Format(o.format)
	if o.path == "" {
		s.watchStdout()
	} else {
		if filepath.Ext(o.path) != "" && o.format == "" {
			var known bool
			if o.options.Format, known = format.ForPath(o.path); !known {
				return Usagef("-o %s: end the name in .arrow, .jsonl, .parquet, .csv or .txt, or give --format", o.path)
			}
		}
		if err := o.create(s); err != nil {
			return pathError("cannot write "+o.path, err)
		}
	}
	// A report is held until it is whole, so that it needs no column for later values that do not fit.
	o.options.File = o.target != "" || s.command.Table
	if o.terminal = term.IsTerminal(int(o.file.Fd())); o.terminal {
		o.options.Width, _, _ = term.GetSize(int(o.file.Fd()))
		if o.options.Format == format.Arrow || o.options.Format == format.Parquet {
			return Usagef("%s is binary, and the output is a terminal; use -o FILE or a pipe", o.options.Format)
		}
	}
	if o.options.Format == "" && (o.terminal || s.command.Table) {
		o.options.Format = format.Table
	}
	return nil
}

func (o *output) create(s *Stage) (err error) {
	info, statErr := os.Stat(o.path)
	if statErr == nil && !info.Mode().IsRegular() { // a device or a FIFO must not be replaced
		o.file, err = os.OpenFile(o.path, os.O_WRONLY, 0)
		return err
	}
	o.target = o.path
	if linked, err := filepath.EvalSymlinks(o.path); err == nil {
		o.target = linked
	}
	mode := fs.FileMode(0o666)
	if statErr == nil {
		mode = info.Mode().Perm()
	}
	temporary := filepath.Join(filepath.Dir(o.target), ".rlpipe-"+rand.Text()+".tmp")
	s.OnExit(func() { os.Remove(temporary) })
	o.file, err = os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	return err
}

// Write writes rows to the output. Through a pipe they leave at once.
func (s *Stage) Write(b *format.Batch) error {
	b, err := s.carryStages(b)
	if err != nil {
		return err
	}
	o := &s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.use(s, func(w *format.Writer) error { return w.Write(b) })
}

func (o *output) use(s *Stage, f func(*format.Writer) error) error {
	if o.writer == nil {
		o.options.Stages = s.Stages()
		o.writer = format.NewWriter(o.file, o.options)
	}
	if o.terminal {
		defer s.log.pause()()
	}
	return o.explain(f(o.writer))
}

// explain names the output in place of its temporary file.
func (o *output) explain(err error) error {
	var failed *fs.PathError
	switch {
	case !errors.As(err, &failed):
		return err
	case o.path == "":
		return stdoutError{pathError("cannot write to stdout", failed)}
	}
	return pathError("cannot write "+o.path, failed)
}

type stdoutError struct{ error }

func (e stdoutError) Unwrap() error { return e.error }

// commit marks the output complete. A stage that read no stream and wrote no
// rows writes nothing, which tells the next stage that there is nothing to do.
func (o *output) commit(s *Stage) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if s.command.NoOutput || o.writer == nil && !s.input.valid.Load() {
		if o.path != "" {
			return errors.New("there are no rows to write to " + o.path)
		}
		return nil
	}
	// The reader may leave as soon as it has the end marker.
	stdoutDone.Store(true)
	if err := o.use(s, (*format.Writer).Close); err != nil || o.target == "" {
		return err
	}
	if err := errors.Join(o.file.Sync(), o.file.Close()); err != nil {
		return o.explain(err)
	}
	if err := os.Rename(o.file.Name(), o.target); err != nil {
		return pathError("cannot write "+o.path, err)
	}
	return nil
}

// abort marks the output as cut. It may block on a full pipe.
func (o *output) abort() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.writer != nil && !o.terminal {
		o.writer.Abort()
	}
}

// RefuseFullFolder is for a command whose -o is a folder.
func RefuseFullFolder(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; remove it, or give another -o", dir)
	}
	return nil
}

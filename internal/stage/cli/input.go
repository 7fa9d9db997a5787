package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/dump"
	"github.com/rlpipe/rlpipe/internal/data/sheet"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// input is the stage's files, one after the other, or else stdin.
type input struct {
	columns     []string // NAME=THEIRS
	files       []string // the arguments, with folders opened out
	opened      int
	current     *File
	steps       format.Source
	err         error
	translating sync.Once
	// valid says that some input was a stream or a table, if one without rows.
	valid atomic.Bool
	// zeroBytes says that stdin was a pipe that brought nothing.
	zeroBytes atomic.Bool
}

func (in *input) columnFlag() *Flag {
	f := Strings(&in.columns, "column", "read a column under another name, as `NAME=THEIRS`; may be repeated")
	add := f.set
	f.set = func(text string) error {
		if name, theirs, _ := strings.Cut(text, "="); name == "" || theirs == "" {
			return errors.New("NAME=THEIRS, as in answer=solution")
		}
		return add(text)
	}
	return f
}

// Live reports whether the input is stdin and that is a pipe or a socket.
func (s *Stage) Live() bool { return slices.Equal(s.paths(), []string{"-"}) && isPipe(os.Stdin) }

func isPipe(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

func (s *Stage) paths() []string {
	if len(s.Args()) == 0 {
		return []string{"-"}
	}
	return s.Args()
}

// Next returns the rows that have arrived from the files in Args, or else from
// stdin, and io.EOF after the last. Zero bytes from a pipe are a plain io.EOF,
// unless there is an -o. Use either Next or NextStep, not both.
func (s *Stage) Next() (*format.Batch, error) {
	if s.input.err != nil {
		return nil, s.input.err
	}
	type result struct {
		batch *format.Batch
		err   error
	}
	done := make(chan result, 1)
	go func() { // so that a signal can end the wait
		var r result
		defer func() { done <- r }()
		defer recoverAsError(&r.err)
		r.batch, r.err = s.read()
	}()
	var r result
	select {
	case r = <-done:
	case <-s.ctx.Done():
	}
	if s.command.Graceful && errors.Is(r.err, format.ErrCut) {
		// A signal to the whole pipeline may have reached the stage before first.
		select {
		case <-s.ctx.Done():
		case <-time.After(signalSkew):
		}
	}
	if s.ctx.Err() != nil {
		r = result{err: context.Cause(s.ctx)}
	}
	s.input.err = r.err
	return r.batch, r.err
}

const signalSkew = 200 * time.Millisecond

func (s *Stage) read() (*format.Batch, error) {
	in := &s.input
	if in.files == nil { // a mistyped name should not wait for the files before it
		for _, path := range s.paths() {
			if _, err := os.Stat(path); err != nil && path != "-" {
				return nil, pathError(path, err)
			}
			files, _, err := folder.DataFiles(path, "")
			if in.files = append(in.files, files...); err != nil {
				return nil, err
			}
		}
	}
	for in.current != nil || in.opened < len(in.files) {
		if in.current == nil {
			f, err := s.Open(in.files[in.opened])
			if err != nil {
				return nil, err
			}
			in.current, in.opened = f, in.opened+1
		}
		b, err := in.current.Next()
		switch {
		case err == nil:
			s.noteUpstream(b.Stages())
			return b, nil
		case errors.Is(err, io.EOF):
			if s.Live() {
				s.noteUpstream(in.current.reader.Stages())
			}
			// What prompts writes for a finished run goes on only as Arrow. Other formats get zero bytes.
			if s.writesArrow() || s.FinishedRun() == "" {
				in.valid.Store(true)
			}
		case !errors.Is(err, format.ErrEmpty) || !s.Live() || s.output.path != "":
			return nil, err
		default:
			in.zeroBytes.Store(true)
		}
		in.current.Close()
		in.current = nil
	}
	return nil, io.EOF
}

func (s *Stage) noteUpstream(stages []format.Stage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.upstream == nil {
		s.upstream = stages
	}
}

// A File is one input, with --column applied. It is a format.Source.
type File struct {
	file    *os.File
	reader  *format.Reader
	stage   *Stage
	started bool
}

// Open opens one input for a command that reads its files itself. The path "-"
// is stdin, which is refused if it is a terminal.
func (s *Stage) Open(path string) (*File, error) {
	if path == "-" {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return nil, Usagef("no input: name a file, or pipe rows in")
		}
		return &File{reader: format.NewReader(os.Stdin, "stdin"), stage: s}, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, pathError(path, err)
	}
	if info, err := f.Stat(); err == nil && info.IsDir() {
		f.Close()
		return nil, fmt.Errorf("%s is a folder; name the files in it", path)
	}
	return &File{file: f, reader: format.NewReader(f, path), stage: s}, nil
}

// pathError words err with the user's path, and without the system call.
func pathError(path string, err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("%s: %w", path, err)
}

// Next is as in format.Reader. A column that --column replaces is kept as data_NAME.
func (f *File) Next() (*format.Batch, error) {
	b, err := f.reader.Next()
	for _, note := range f.reader.Notes() {
		f.stage.Warnf("%s", note)
	}
	if err != nil {
		return nil, err
	}
	if b.Len() >= 256 {
		ballast()
	}
	// Every THEIRS is read before any NAME is set, so that two columns can swap.
	const pending = "\x00"
	original := b
	var names []string
	for _, mapping := range f.stage.input.columns {
		name, theirs, _ := strings.Cut(mapping, "=")
		var found bool
		b, found = b.Copy(theirs, pending+name)
		if !found && name == format.Reward.Name() {
			b, found = dump.Sum(b, theirs, pending+name)
		}
		if !found && !f.started {
			return nil, fmt.Errorf("%s: --column %s: there is no %q; the columns are %s",
				b.Where(0), mapping, theirs, strings.Join(original.Names(), ", "))
		}
		if name == theirs {
			b = b.Without(pending + name)
		} else if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		kept := "data_" + name
		for b.Has(kept) {
			kept = "data_" + kept
		}
		b = b.Rename(name, kept).Rename(pending+name, name)
	}
	if f.started = true; f.stage.command.TakesDumps {
		var note string
		if b, note = dump.Translate(b); note != "" {
			f.stage.input.translating.Do(func() { f.stage.Notef("%s", note) })
		}
		if err := sheet.CheckTotals(b); err != nil {
			return nil, err
		}
	}
	if f.stage.command.UsesAnswers {
		if err := sheet.CheckAnswers(b); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// Close closes the file.
func (f *File) Close() {
	f.reader.Close()
	if f.file != nil {
		f.file.Close()
	}
}

// ballast is never touched, so it takes no memory. With it a stage that streams many rows and keeps
// few lets that much more garbage gather, and so collects it less often.
var ballast = sync.OnceValue(func() []byte { return make([]byte, 32<<20) })

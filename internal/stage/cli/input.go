package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/datafiles"
)

// stdinPath is the argument that stands for stdin.
const stdinPath = "-"

// input is the stage's files, one after the other, or else stdin.
type input struct {
	mappings []string // the values of --column, each NAME=THEIRS

	listed   bool          // the arguments have been turned into files
	unopened []string      // the files that are still to come
	current  *File         // nil between files
	gathered format.Source // what NextStep reads from; nil until its first call
	err      error         // once Next has failed, it keeps returning this

	dumpNote     sync.Once   // says once that another trainer's columns were renamed
	wasZeroBytes atomic.Bool // stdin was a pipe that brought nothing
}

// Live reports whether the input is stdin and that is a pipe or a socket, so that an earlier stage is running.
func (s *Stage) Live() bool {
	return slices.Equal(s.inputPaths(), []string{stdinPath}) && isPipe(os.Stdin)
}

func isPipe(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

func (s *Stage) inputPaths() []string {
	if len(s.Args()) == 0 {
		return []string{stdinPath}
	}
	return s.Args()
}

// signalSkew is how much earlier a signal to the whole pipeline may reach the stage before this one.
const signalSkew = 200 * time.Millisecond

// Next returns the rows that have arrived from the files in Args, or else from stdin, and io.EOF after the last.
// Zero bytes from a pipe are a plain io.EOF, unless there is an -o. Use either Next or NextStep, not both.
func (s *Stage) Next() (*format.Batch, error) {
	if s.input.err != nil {
		return nil, s.input.err
	}
	rows, err := s.readUnlessCancelled()
	if s.command.Graceful && errors.Is(err, format.ErrCut) {
		// The stage before may have died of a signal that is about to reach this one too.
		select {
		case <-s.ctx.Done():
		case <-time.After(signalSkew):
		}
	}
	if s.ctx.Err() != nil {
		s.input.err = context.Cause(s.ctx)
		return nil, s.input.err
	}
	s.input.err = err
	return rows, err
}

// readUnlessCancelled reads in a goroutine of its own, so that a signal can end the wait.
func (s *Stage) readUnlessCancelled() (*format.Batch, error) {
	var rows *format.Batch
	done := make(chan error, 1)
	go func() {
		done <- withoutPanic(func() (err error) {
			rows, err = s.read()
			return err
		})
	}()
	select {
	case err := <-done:
		return rows, err
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	}
}

func (s *Stage) read() (*format.Batch, error) {
	in := &s.input
	if !in.listed {
		files, err := listFiles(s.inputPaths())
		if err != nil {
			return nil, err
		}
		in.unopened = files
		in.listed = true
	}
	for in.current != nil || len(in.unopened) > 0 {
		if in.current == nil {
			file, err := s.Open(in.unopened[0])
			if err != nil {
				return nil, err
			}
			in.current = file
			in.unopened = in.unopened[1:]
		}
		rows, err := in.current.Next()
		switch {
		case err == nil:
			s.noteUpstream(rows.Stages())
			return rows, nil
		case errors.Is(err, io.EOF):
			s.noteCleanEnd(in.current)
		case errors.Is(err, format.ErrEmpty) && s.Live() && s.output.path == "":
			in.wasZeroBytes.Store(true)
		default:
			return nil, err
		}
		in.current.Close()
		in.current = nil
	}
	return nil, io.EOF
}

// listFiles replaces each folder by its data files. It looks at every path at once,
// so that a mistyped name is reported before the files ahead of it are worked through.
func listFiles(paths []string) ([]string, error) {
	var all []string
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil && path != stdinPath {
			return nil, pathError(path, err)
		}
		files, _, err := datafiles.Find(path, "")
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	return all, nil
}

// noteCleanEnd is called when an input has ended properly. It may have had no rows, and the output
// must then be a proper stream without rows too.
func (s *Stage) noteCleanEnd(file *File) {
	if s.Live() {
		s.noteUpstream(file.reader.Stages())
	}
	// What prompts writes for a finished run is passed on only as Arrow. The other formats get zero bytes.
	if s.writesArrow() || s.FinishedRun() == "" {
		s.output.writeEvenIfEmpty.Store(true)
	}
}

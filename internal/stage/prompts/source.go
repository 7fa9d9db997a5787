package prompts

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/datafiles"
	"github.com/rlpipe/rlpipe/internal/data/dataset"
	"github.com/rlpipe/rlpipe/internal/data/task"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// A consumer receives one batch in two forms: the data set's original rows, and the prompts made from them.
type consumer func(data, prompts *format.Batch) error

// A source reads the files or the task of a request, and converts their rows to prompts.
type source struct {
	stage     *cli.Stage
	request   request
	converter *dataset.Converter

	consume   consumer
	consuming errgroup.Group // runs consume on one batch while the next is read

	rowCount    int
	rowsPerPath []int // how many rows each file or folder on the command line gave
}

// read passes every batch to consume, one call at a time and in order. It fails if there are no rows at all.
func (s *source) read(consume consumer) error {
	s.consume = consume
	if s.request.given("task") {
		err := s.readTask()
		return cmp.Or(s.consuming.Wait(), err)
	}
	readErr := s.readPaths()
	// The consumer's error comes first, because it is about an earlier batch.
	if err := cmp.Or(s.consuming.Wait(), readErr); err != nil {
		return err
	}
	s.converter.Report()
	return nil
}

func (s *source) readTask() error {
	rows, err := generateTask(s.request.Config)
	if err != nil {
		return err
	}
	s.stage.Notef("task %s: %d %s problems", s.request.Task, len(rows), s.request.Split)
	return s.emit(format.FromRows(rows))
}

func generateTask(config Config) ([]format.Object, error) {
	chosen, err := task.Tasks.New(config.Task)
	if err != nil {
		return nil, cli.Usagef("%w", err)
	}
	if config.Limit > 0 {
		chosen = chosen.First(config.Limit)
	}
	var rows []format.Object
	if config.Split == TestSplit {
		rows = chosen.Test()
	} else {
		rows = chosen.Train(config.Seed)
	}
	if len(rows) == 0 {
		return nil, cli.Usagef("--task %s has no %s problems; widen its settings", config.Task, config.Split)
	}
	return rows, nil
}

func (s *source) readPaths() error {
	paths := s.request.files
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	s.stage.Record("files", paths)
	var split dataset.Split
	for _, path := range paths {
		var files []string
		var err error
		files, split, err = s.filesOf(path)
		if err != nil {
			return err
		}
		rowsBefore := s.rowCount
		for _, file := range files {
			if err := s.readFile(file, split); err != nil {
				return err
			}
		}
		s.rowsPerPath = append(s.rowsPerPath, s.rowCount-rowsBefore)
	}
	if s.rowCount > 0 {
		return nil
	}
	name := cmp.Or(strings.Join(s.request.files, ", "), "stdin")
	if !split.IsWhole() {
		return fmt.Errorf("%s has no rows in the %s split; change --holdout", name, s.request.Split)
	}
	return fmt.Errorf("%s has no rows; name a data file, or use --task", name)
}

// filesOf returns the files that a path stands for, and which of their rows to use. If a folder has separate files for
// train and test, it returns the files of --split. For any other path, --split selects rows by a hash.
func (s *source) filesOf(path string) ([]string, dataset.Split, error) {
	splitName := s.request.Split
	splitGiven := s.request.given("split")
	files, hasOwnSplits, err := datafiles.Find(path, splitName)
	if errors.Is(err, datafiles.ErrOnlyHeldOut) && !splitGiven { // the folder has only a test split, so use that
		splitName = TestSplit
		files, hasOwnSplits, err = datafiles.Find(path, splitName)
	}
	var split dataset.Split
	switch {
	case err != nil:
		return nil, split, err
	case hasOwnSplits:
		s.stage.Notef("%s has splits of its own; reading %s", path, splitName)
	case splitGiven:
		split = dataset.Split{HeldOut: s.request.Holdout, Test: splitName == TestSplit}
	}
	return files, split, nil
}

func (s *source) readFile(name string, split dataset.Split) error {
	file, err := s.stage.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for s.request.Limit == 0 || s.rowCount < s.request.Limit {
		data, err := file.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if s.request.Pairs && data.Len() > 0 { // before the split, which goes by the prompt
			if data, err = s.converter.SeparatePrompts(data); err != nil {
				return err
			}
		}
		if err := s.emit(s.converter.Select(data, split)); err != nil {
			return err
		}
	}
	return nil
}

// emit converts a batch, truncated to --limit. It waits for the consumer to finish the previous batch, and then starts
// the consumer on this batch in the background.
func (s *source) emit(data *format.Batch) error {
	if s.request.Limit > 0 {
		data = data.Slice(0, min(data.Len(), s.request.Limit-s.rowCount))
	}
	if data.Len() == 0 {
		return nil
	}
	s.rowCount += data.Len()
	prompts, convertErr := s.converter.Convert(data)
	if err := cmp.Or(s.consuming.Wait(), convertErr); err != nil {
		return err
	}
	s.consuming.Go(func() error { return s.consume(data, prompts) })
	return nil
}

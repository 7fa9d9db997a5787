package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/dataset"
	"github.com/rlpipe/rlpipe/internal/data/task"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// A reader passes the data's prompt rows to use, up to --limit.
type reader struct {
	*settings
	stage   *cli.Stage
	adapter *dataset.Adapter
	see     func(data *format.Batch) // may be nil
	use     func(prompts *format.Batch) error
	using   errgroup.Group // runs those two on a batch while the next is read

	rows  int
	sizes []int // how many each argument gave
}

func (r *reader) read() error {
	err := r.readAll()
	if err = cmp.Or(r.using.Wait(), err); err == nil && !r.stage.Given("task") {
		r.adapter.Report()
	}
	return err
}

// readAll fails if there are no rows at all.
func (r *reader) readAll() error {
	if r.stage.Given("task") {
		data, err := r.generate()
		if err != nil {
			return err
		}
		return r.take(data)
	}
	paths := r.stage.Args()
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	r.stage.Record("files", paths)
	for _, path := range paths {
		before := r.rows
		if err := r.readPath(path); err != nil {
			return err
		}
		r.sizes = append(r.sizes, r.rows-before)
	}
	switch name := cmp.Or(strings.Join(r.stage.Args(), ", "), "stdin"); {
	case r.rows == 0 && r.adapter.Split.HeldOut > 0:
		return fmt.Errorf("%s has no rows in the %s split; change --holdout", name, r.split)
	case r.rows == 0:
		return fmt.Errorf("%s has no rows; name a data file, or use --task", name)
	}
	return nil
}

func (r *reader) readPath(path string) error {
	split := r.split
	files, hasSplits, err := folder.DataFiles(path, split)
	if errors.Is(err, folder.ErrOnlyHeldOut) && !r.stage.Given("split") { // a benchmark's folder, with nothing to choose
		split = "test"
		files, hasSplits, err = folder.DataFiles(path, split)
	}
	if err != nil {
		return err
	}
	if r.adapter.Split = (dataset.Split{}); hasSplits {
		r.stage.Notef("%s has splits of its own; reading %s", path, split)
	} else if r.stage.Given("split") {
		r.adapter.Split = dataset.Split{HeldOut: r.holdout, Test: r.split == "test"}
	}
	for _, name := range files {
		file, err := r.stage.Open(name)
		if err != nil {
			return err
		}
		for err == nil && (r.limit == 0 || r.rows < r.limit) {
			var data *format.Batch
			if data, err = file.Next(); err == nil {
				err = r.take(r.adapter.Select(data))
			}
		}
		if file.Close(); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

func (r *reader) take(data *format.Batch) error {
	if r.limit > 0 {
		data = data.Slice(0, min(data.Len(), r.limit-r.rows))
	}
	if r.rows += data.Len(); data.Len() == 0 {
		return nil
	}
	prompts, err := r.adapter.Adapt(data)
	if err = cmp.Or(r.using.Wait(), err); err != nil {
		return err
	}
	r.using.Go(func() error {
		if r.see != nil {
			r.see(data)
		}
		return r.use(prompts)
	})
	return nil
}

func (r *reader) generate() (*format.Batch, error) {
	t, err := task.Tasks.New(r.task)
	if err != nil {
		return nil, cli.Usagef("%w", err)
	}
	if r.limit > 0 {
		t = t.First(r.limit)
	}
	var rows []format.Object
	if r.split == "test" {
		rows = t.Test()
	} else {
		rows = t.Train(r.plan.Seed)
	}
	if len(rows) == 0 {
		return nil, cli.Usagef("--task %s has no %s problems; widen its settings", r.task, r.split)
	}
	r.stage.Notef("task %s: %d %s problems", r.task, len(rows), r.split)
	return format.FromRows(rows), nil
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/dataset"
	"github.com/rlpipe/rlpipe/internal/task"
)

func (c *settings) write(s *cli.Stage) error {
	if c.list {
		return errors.Join(task.Tasks.List(os.Stdout), dataset.Curricula.ListUnder(os.Stdout, "--curriculum"))
	}
	if err := c.check(s); err != nil {
		return err
	}
	if c.layout.Note = s.Notef; s.Given("task") {
		c.layout.Note = func(string, ...any) {} // the columns are our own, so which were chosen is no news
	}
	stages := s.Stages()
	mappings, _ := stages[len(stages)-1].Settings["column"].([]string)
	for _, mapping := range mappings {
		name, _, _ := strings.Cut(mapping, "=")
		c.layout.Named = append(c.layout.Named, name)
	}
	adapter := dataset.NewAdapter(c.layout)
	if stepped(s) {
		return c.writeSteps(s, adapter)
	}
	var position int64
	err := c.read(s, func(b *format.Batch) (err error) {
		if b, err = adapter.Adapt(b); err != nil {
			return err
		}
		if b, err = dataset.Draw(b, c.plan.Seed, position); err != nil {
			return err
		}
		position += int64(b.Len())
		return s.Write(b)
	})
	if err == nil {
		adapter.Report()
	}
	return err
}

func stepped(s *cli.Stage) bool { return s.Given("steps") || s.Given("epochs") || s.Given("step") }

func (c *settings) check(s *cli.Stage) (err error) {
	switch {
	case s.Given("steps") && s.Given("epochs"):
		return cli.Usagef("give --steps or --epochs, not both")
	case s.Given("epochs") && c.plan.Epochs == 0:
		return cli.Usagef("--epochs must be more than 0")
	case s.Given("task") && len(s.Args()) > 0:
		return cli.Usagef("give --task or files, not both")
	case s.Given("split") && !s.Given("task"):
		return cli.Usagef("--split is for --task; with files, name the one that holds the split")
	case c.layout.Raw && c.layout.System != "":
		return cli.Usagef("--raw text has no system message; put the words in --template")
	}
	if s.Given("curriculum") {
		if c.plan.Curriculum, err = dataset.Curricula.New(c.curriculum); err != nil {
			return cli.Usagef("%w", err)
		} else if !stepped(s) || c.run == "" || c.plan.NoShuffle {
			return cli.Usagef("--curriculum orders a run's steps by its rollouts: give --steps and --run, and not --no-shuffle")
		}
	}
	if s.Given("template") {
		if c.layout.Template, err = dataset.ParseTemplate(c.template); err != nil {
			return cli.Usagef("--template: %w", err)
		}
	}
	for _, name := range []string{"batch", "lag", "no-shuffle", "run"} {
		if s.Given(name) && !stepped(s) {
			s.Warnf("--%s has no effect without --steps, --epochs or --step", name)
		}
	}
	if s.Given("task") && s.Given("column") {
		s.Warnf("--column has no effect with --task")
	}
	return nil
}

// read passes the data's rows to use, up to --limit. No rows at all is an error.
func (c *settings) read(s *cli.Stage, use func(*format.Batch) error) error {
	if s.Given("task") {
		b, err := c.generate(s)
		if err != nil {
			return err
		}
		return use(b)
	}
	paths := s.Args()
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	s.Record("files", paths)
	rows := 0
	// Not s.Next: after that a finished run would write an empty stream, where it must write nothing.
	for _, path := range paths {
		f, err := s.Open(path)
		if err != nil {
			return err
		}
		for err == nil && (c.limit == 0 || rows < c.limit) {
			var b *format.Batch
			if b, err = f.Next(); err == nil {
				err = use(c.limited(b, rows))
				rows += b.Len()
			}
		}
		f.Close()
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	if rows == 0 {
		return fmt.Errorf("%s has no rows; name a data file, or use --task", cmp.Or(strings.Join(s.Args(), ", "), "stdin"))
	}
	return nil
}

func (c *settings) limited(b *format.Batch, before int) *format.Batch {
	if c.limit == 0 {
		return b
	}
	return b.Slice(0, min(b.Len(), c.limit-before))
}

func (c *settings) generate(s *cli.Stage) (*format.Batch, error) {
	t, err := task.Tasks.New(c.task)
	if err != nil {
		return nil, cli.Usagef("%w", err)
	}
	if c.limit > 0 {
		t = t.First(c.limit)
	}
	var rows []format.Object
	if c.split == "test" {
		rows = t.Test()
	} else {
		rows = t.Train(c.plan.Seed)
	}
	if len(rows) == 0 {
		return nil, cli.Usagef("--task %s has no %s problems; widen its settings", c.task, c.split)
	}
	s.Notef("task %s: %d %s problems", c.task, len(rows), c.split)
	return format.FromRows(rows), nil
}

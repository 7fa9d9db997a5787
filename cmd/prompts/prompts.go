package main

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/dataset"
	"github.com/rlpipe/rlpipe/internal/data/task"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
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
	data := &reader{settings: c, stage: s, adapter: dataset.NewAdapter(c.layout)}
	if stepped(s) {
		return c.writeSteps(s, data)
	}
	written := int64(0)
	data.use = func(prompts *format.Batch) error {
		drawn, err := dataset.Draw(prompts, c.plan.Seed, written)
		if written += int64(prompts.Len()); err != nil {
			return err
		}
		return s.Write(drawn)
	}
	return data.read()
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
	case s.Given("weights") && (s.Given("curriculum") || s.Given("limit")):
		return cli.Usagef("--weights does not go with --curriculum or --limit")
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
	if s.Given("weights") {
		if c.plan.Weights, err = parseWeights(c.weights, len(s.Args())); err != nil {
			return err
		}
	}
	if s.Given("holdout") && (!s.Given("split") || s.Given("task")) {
		s.Warnf("--holdout has no effect but with --split and a file")
	}
	if s.Given("template") {
		if c.layout.Template, err = template.Parse(c.template); err != nil {
			return cli.Usagef("--template: %w", err)
		}
	}
	for _, name := range []string{"batch", "lag", "no-shuffle", "weights", "run"} {
		if s.Given(name) && !stepped(s) {
			s.Warnf("--%s has no effect without --steps, --epochs or --step", name)
		}
	}
	if s.Given("task") && s.Given("column") {
		s.Warnf("--column has no effect with --task")
	}
	return nil
}

func parseWeights(list string, files int) (weights []float64, err error) {
	for text := range strings.SplitSeq(list, ",") {
		weight, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || !(weight > 0 && weight < 1e12) {
			return nil, cli.Usagef("--weights takes numbers above 0, such as 3,1, not %q", list)
		}
		weights = append(weights, weight)
	}
	if len(weights) != files {
		return nil, cli.Usagef("--weights has %d numbers for %d files", len(weights), files)
	}
	return weights, nil
}

// Package prompts is the first stage of a pipeline. It reads a data set or generates a task, turns the rows into
// prompts, and writes them either once each or cut into the steps of a training run.
package prompts

import (
	"errors"
	"os"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/dataset"
	"github.com/rlpipe/rlpipe/internal/data/task"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// Run runs the stage.
func Run(s *cli.Stage, config Config) error {
	if config.List {
		return errors.Join(task.Tasks.List(os.Stdout), dataset.Curricula.ListUnder(os.Stdout, "--curriculum"))
	}
	req := request{Config: config, given: s.Given, files: s.Args()}
	if err := req.check(); err != nil {
		return err
	}
	plan, err := req.plan()
	if err != nil {
		return err
	}
	converter, err := req.newConverter(userColumns(s), s.Notef)
	if err != nil {
		return err
	}
	for _, warning := range req.warnings() {
		s.Warnf("%s", warning)
	}
	source := &source{stage: s, request: req, converter: converter}
	if req.inSteps() {
		return writeSteps(s, req, plan, source)
	}
	return writeEachOnce(s, config.Seed, source)
}

// userColumns returns the NAME of each --column NAME=THEIRS.
func userColumns(s *cli.Stage) []string {
	stages := s.Records()
	own := stages[len(stages)-1]
	mappings, _ := own.Settings["column"].([]string)
	var names []string
	for _, mapping := range mappings {
		name, _, _ := strings.Cut(mapping, "=")
		names = append(names, name)
	}
	return names
}

// writeEachOnce streams the prompts in the order of the data.
func writeEachOnce(s *cli.Stage, seed int64, source *source) error {
	var written int64
	return source.read(func(_, prompts *format.Batch) error {
		rows, err := dataset.WithGroupsAndSeeds(prompts, seed, written)
		if err != nil {
			return err
		}
		written += int64(rows.Len())
		if rows, err = source.request.outputRows(rows); err != nil {
			return err
		}
		return s.Write(rows)
	})
}

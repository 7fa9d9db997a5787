// Package cat is the command rlpipe cat, which shows, selects, converts and merges rows.
package cat

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
	"github.com/rlpipe/rlpipe/internal/data/query"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// config holds the flags.
type config struct {
	columnLists []string // the values of --select, each a comma-separated list
	conditions  []string
	limit       int // 0 is no limit
	merge       bool
}

// Command returns the command.
func Command() cli.Command {
	var c config
	return cli.Command{
		Name:    "cat",
		Summary: "show, select, convert or merge rows",
		Description: `Writes the rows of its inputs, one after the other, in any format.
Given a run, it shows the run's metrics. To see the run's rollouts, give RUN/rollouts.`,
		Example: `rlpipe cat runs/first
rlpipe cat runs/first/rollouts --where step=29 --where correct=false --select completion,reason
rlpipe cat rollouts.parquet -o rollouts.csv
rlpipe cat --merge shard-*.arrow | advantage | update`,
		Flags: []*cli.Flag{
			cli.Strings(&c.columnLists, "select",
				"keep only these `COLUMNS`, such as step,reward_model.ground_truth; may be repeated"),
			cli.Strings(&c.conditions, "where", "keep only rows that pass `TEST`: a column, "+
				"one of = != < <= > >= ~ (a regular expression), and a value; may be repeated"),
			cli.Int(&c.limit, "limit", 0, "stop after writing `N` rows").Min(1),
			cli.Bool(&c.merge, "merge", "join the outputs of sample --shard into the rows that one process would write"),
		},
		Run: c.run,
	}
}

// mainMetrics are the metrics of a run that a table shows by default, as all of them would not fit a terminal.
var mainMetrics = []string{
	"step", "reward", "accuracy", "frac_reward_zero_std", "completions/mean_length", "entropy", "kl", "step_time",
}

func (c *config) run(s *cli.Stage) error {
	q, err := c.query()
	if err != nil {
		return err
	}
	paths := s.Args()
	switch {
	case c.merge && len(paths) == 0:
		return cli.Usagef("--merge needs the shards' files or named pipes")
	case c.merge:
		var shards []format.Source
		for _, path := range paths {
			shards = append(shards, &lazyFile{stage: s, path: path})
		}
		q.Source = shard.Merge(shards)
	case len(paths) == 1 && run.Dir(paths[0]).IsRun():
		q.Source = &lazyFile{stage: s, path: run.Dir(paths[0]).MetricsFile()}
		if q.Columns == nil && s.WritesTable() {
			q.Columns = slices.Clone(mainMetrics)
			q.Lenient = true // not every run has all of them
		}
	default:
		q.Source = s
	}
	return s.Relay(q)
}

// query returns the selection that the flags ask for, still without its source.
func (c *config) query() (*query.Query, error) {
	q := &query.Query{Limit: c.limit}
	for _, list := range c.columnLists {
		q.Columns = append(q.Columns, strings.Split(list, ",")...)
	}
	for _, condition := range c.conditions {
		test, err := query.ParseCondition(condition)
		if err != nil {
			return nil, cli.Usagef("--where %w", err)
		}
		q.Conditions = append(q.Conditions, test)
	}
	return q, nil
}

// A lazyFile is opened by its first call of Next. Opening a named pipe blocks until it has a writer, and a shard that
// is slow to start must not keep the other shards from being read.
type lazyFile struct {
	stage *cli.Stage
	path  string
	file  *cli.File
}

func (f *lazyFile) Next() (*format.Batch, error) {
	if f.file == nil {
		file, err := f.stage.Open(f.path)
		if err != nil {
			return nil, err
		}
		f.file = file
	}
	rows, err := f.file.Next()
	if errors.Is(err, io.EOF) {
		f.file.Close()
	}
	return rows, err
}

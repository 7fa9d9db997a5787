package main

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

type catOptions struct {
	merge         bool
	chosen, where []string
	limit         int
}

func catCommand() cli.Command {
	var o catOptions
	return cli.Command{
		Name:        "cat",
		Summary:     "show, select, convert or merge rows",
		Description: "Writes the rows of its inputs, one after the other, in any format. Of a run it shows the metrics; RUN/rollouts has its rows.",
		Example: `rlpipe cat runs/first
rlpipe cat runs/first/rollouts --where step=29 --where correct=false --select completion,reason
rlpipe cat rollouts.parquet -o rollouts.csv
rlpipe cat --merge shard-*.arrow | advantage | update`,
		Flags: []*cli.Flag{
			cli.Strings(&o.chosen, "select", "only these `COLUMNS`, such as step,reward_model.ground_truth; may be repeated"),
			cli.Strings(&o.where, "where", "only rows that pass `TEST`: a column, one of = != < <= > >= ~ (a regular expression), and a value; may be repeated"),
			cli.Int(&o.limit, "limit", 0, "only the first `N` such rows").Min(1),
			cli.Bool(&o.merge, "merge", "read the shards of sample --shard side by side, and write what one process would have"),
		},
		Run: o.cat,
	}
}

// runSummary is what a table shows of a run's metrics.
var runSummary = []string{"step", "reward", "accuracy", "frac_reward_zero_std", "completions/mean_length", "entropy", "kl", "step_time"}

func (o *catOptions) cat(s *cli.Stage) error {
	q := query.Query{Source: s, Limit: o.limit}
	for _, list := range o.chosen {
		q.Columns = append(q.Columns, strings.Split(list, ",")...)
	}
	for _, text := range o.where {
		test, err := query.ParseTest(text)
		if err != nil {
			return cli.Usagef("--where %w", err)
		}
		q.Tests = append(q.Tests, test)
	}
	switch args := s.Args(); {
	case o.merge && len(args) == 0:
		return cli.Usagef("--merge needs the shards' files or named pipes")
	case o.merge:
		var shards []format.Source
		for _, path := range args {
			shards = append(shards, &lateFile{stage: s, path: path})
		}
		q.Source = shard.Merge(shards)
		return s.Relay(&q)
	case len(args) == 1 && run.Dir(args[0]).IsRun():
		if q.Source = (&lateFile{stage: s, path: run.Dir(args[0]).MetricsFile()}); q.Columns == nil && s.WritesTable() {
			q.Columns, q.Lenient = slices.Clone(runSummary), true
		}
	}
	return s.Relay(&q)
}

// A lateFile is opened by its first Next, as opening a named pipe waits for its writer.
type lateFile struct {
	stage *cli.Stage
	path  string
	file  *cli.File
}

func (f *lateFile) Next() (rows *format.Batch, err error) {
	if f.file == nil {
		if f.file, err = f.stage.Open(f.path); err != nil {
			return nil, err
		}
	}
	if rows, err = f.file.Next(); errors.Is(err, io.EOF) {
		f.file.Close()
	}
	return rows, err
}

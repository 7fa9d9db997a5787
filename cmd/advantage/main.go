// Command advantage compares the rewards within each group of a step.
package main

import (
	"os"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/advantage"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

type options struct {
	estimator, run      string
	skipTruncated, list bool
}

func main() {
	var o options
	cli.Main(cli.Command{
		Name:    "advantage",
		Summary: "compare the rewards within each group",
		Description: `Reads reward and group, and adds advantage. Rows with the same step and group are compared.
A row with a null reward enters no statistic and gets 0.`,
		Example: "verify rollouts.jsonl | advantage --estimator grpo:eps=1e-4",
		TimedAs: cli.Named("advantage"),
		Flags: []*cli.Flag{
			cli.String(&o.estimator, "estimator", "grpo", "the `ESTIMATOR`, as NAME or NAME:key=value"),
			cli.Bool(&o.skipTruncated, "skip-truncated", "leave rows that met the token limit out of the loss, but not out of their group").Fixed(),
			cli.RunFlag(&o.run),
			cli.Bool(&o.list, "list", "list the estimators and their settings").Unrecorded(),
		},
		Run: o.estimateAll,
	})
}

func (o *options) estimateAll(s *cli.Stage) error {
	if o.list {
		return advantage.Table.List(os.Stdout)
	}
	chosen, err := advantage.Table.New(o.estimator)
	if err != nil {
		return cli.Usagef("%v", err)
	}
	spelled, _ := advantage.Table.Canonical(o.estimator) // New has checked it
	s.Fix("--estimator", spelled)
	if chosen.Needs&advantage.Memory != 0 {
		name, _, _ := strings.Cut(spelled, ":")
		apply, state := chosen.Apply, run.State{}
		memory := cli.Memory{Stage: s, Run: run.Dir(o.run), Name: name, State: state}
		chosen.Apply = func(step *advantage.Step) error {
			return memory.Use(step.Rows, func(number int64) error {
				step.Number, step.State = number, state
				return apply(step)
			})
		}
	}
	warned := chosen.Needs&advantage.Peers == 0
	return s.MapSteps(func(rows *format.Batch) (*format.Batch, error) {
		step, err := advantage.NewStep(rows, chosen.Needs)
		if err != nil {
			return nil, err
		}
		if !warned && step.Lonely() {
			s.Warnf("every group has one row, so there is nothing to compare it with; use sample -n 8, or --column group=NAME")
			warned = true
		}
		if err := chosen.Apply(step); err != nil {
			return nil, err
		}
		if rows.Has("pass_rate") {
			step.ReportWrongWinners()
		}
		if rows, err = step.Result(); err != nil || !o.skipTruncated {
			return rows, err
		}
		return skipTruncated(rows)
	})
}

func skipTruncated(rows *format.Batch) (*format.Batch, error) {
	finishes, _, err := format.Finish.Nullable(rows)
	if err != nil {
		return nil, err
	}
	truncated := make([]bool, len(finishes))
	for i, finish := range finishes {
		truncated[i] = finish == "length"
	}
	return format.LeaveOut(rows, truncated)
}

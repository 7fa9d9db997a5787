// Command advantage compares the rewards within each group of a step.
package main

import (
	"os"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/estimator"
)

func main() {
	var spec string
	var list bool
	cli.Main(cli.Command{
		Name:    "advantage",
		Summary: "compare the rewards within each group",
		Description: `Reads reward and group, and adds advantage. Rows with the same step and group are compared.
A row with a null reward enters no statistic and gets 0.`,
		Example: "verify rollouts.jsonl | advantage --estimator grpo:eps=1e-4",
		Flags: []*cli.Flag{
			cli.String(&spec, "estimator", "grpo", "the `ESTIMATOR`, as NAME or NAME:key=value"),
			cli.Bool(&list, "list", "list the estimators and their settings").Unrecorded(),
		},
		Run: func(s *cli.Stage) error {
			if list {
				return estimator.Table.List(os.Stdout)
			}
			return run(s, spec)
		},
	})
}

func run(s *cli.Stage, spec string) error {
	estimate, err := estimator.Table.New(spec)
	if err != nil {
		return cli.Usagef("%v", err)
	}
	warned := false
	return s.MapSteps(func(rows *format.Batch) (*format.Batch, error) {
		step, err := estimator.NewStep(rows)
		if err != nil {
			return nil, err
		}
		if !warned && !slices.ContainsFunc(step.Groups, func(g estimator.Group) bool { return g.Size > 1 }) {
			s.Warnf("every group has one row, so there is nothing to compare it with; use sample -n 8, or --column group=NAME")
			warned = true
		}
		return estimate(step)
	})
}

// Command rounds feeds requests to a child pipeline until a rule has its step.
package main

import (
	"os"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/rounds"
)

func main() {
	var list bool
	cli.Main(cli.Command{
		Name:    "rounds",
		Summary: "sample round after round, until a rule has its step",
		Description: `Starts PIPELINE once, with bash. For each step of prompts, RULE sends it requests and looks at
what comes back, as often as it needs, and then writes the step's rollouts.`,
		Example: "prompts train.jsonl --batch 80 --steps 30 | rounds dapo:groups=8 'sample -n 8 | verify' | advantage | update",
		Args:    "RULE PIPELINE [FILE...]", Operands: 2,
		Flags: []*cli.Flag{cli.Bool(&list, "list", "list the rules and their settings").Unrecorded()},
		Run: func(s *cli.Stage) error {
			if list {
				return rounds.Rules.List(os.Stdout)
			}
			if len(s.Operands()) < 2 {
				return cli.Usagef("give a rule and a pipeline, as in: rounds dapo 'sample -n 8 | verify'")
			}
			return repeat(s, s.Operands()[0], s.Operands()[1])
		},
	})
}

func repeat(s *cli.Stage, spec, script string) error {
	rule, err := rounds.Rules.New(spec)
	if err != nil {
		return cli.Usagef("%v", err)
	}
	spelled, _ := rounds.Rules.Canonical(spec) // New has checked it
	s.Fix("rule", spelled)
	s.Record("pipeline", script)
	p := &pipeline{script: script}
	defer p.kill()
	err = s.MapSteps(func(prompts *format.Batch) (*format.Batch, error) {
		rows, err := rule(prompts, func(requests *format.Batch) (*format.Batch, error) {
			rows, err := p.round(requests)
			if err == nil {
				s.Adopt(rows)
			}
			return rows, err
		})
		if err != nil {
			return nil, err
		}
		return rounds.Renumber(rows), nil
	})
	if err != nil {
		return err
	}
	return p.finish()
}

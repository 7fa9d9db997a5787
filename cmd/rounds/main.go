// Command rounds samples each step in several rounds. A rule, such as DAPO's dynamic sampling, chooses what to
// sample next.
package main

import (
	"time"

	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/rounds"
)

const description = `Starts PIPELINE once, with bash. For each step, RULE sends prompts through PIPELINE and looks
at the rollouts that come back, until it has enough. rounds then writes the step's rollouts.`

const example = `prompts train.jsonl --steps 30 | rounds hora 'sample | verify' | advantage | update
prompts train.jsonl --batch 80 --steps 30 | rounds dapo:groups=8 'sample -n 8 | verify' | advantage | update`

func main() {
	var config rounds.Config
	cli.Main(cli.Command{
		Name:        "rounds",
		Summary:     "sample in several rounds, choosing what to sample from the rewards so far",
		Description: description,
		Example:     example,
		Args:        "RULE PIPELINE [FILE...]",
		Operands:    2,
		Flags: []*cli.Flag{
			cli.RunFlag(&config.Run),
			cli.Duration(&config.Timeout, "timeout", 10*time.Minute, "the `TIME` that a rule of your own may take to answer"),
			cli.Bool(&config.List, "list", "list the rules and their settings").Unrecorded(),
		},
		Run: func(stage *cli.Stage) error { return rounds.Run(stage, config) },
	})
}

// Command rounds feeds requests to a child pipeline until a rule has its step.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/rounds"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

type options struct {
	run     string
	timeout time.Duration
	list    bool
}

func main() {
	var o options
	cli.Main(cli.Command{
		Name:    "rounds",
		Summary: "sample round after round, until a rule has its step",
		Description: `Starts PIPELINE once, with bash. For each step of prompts, RULE sends it requests and looks at
what comes back, as often as it needs, and then writes the step's rollouts.`,
		Example: "prompts train.jsonl --steps 30 | rounds hora 'sample | verify' | advantage | update\n" +
			"prompts train.jsonl --batch 80 --steps 30 | rounds dapo:groups=8 'sample -n 8 | verify' | advantage | update",
		Args: "RULE PIPELINE [FILE...]", Operands: 2,
		Flags: []*cli.Flag{
			cli.RunFlag(&o.run),
			cli.Duration(&o.timeout, "timeout", 10*time.Minute, "the `TIME` that a rule of your own may take to answer"),
			cli.Bool(&o.list, "list", "list the rules and their settings").Unrecorded(),
		},
		Run: func(s *cli.Stage) error {
			if o.list {
				return rounds.Rules.List(os.Stdout)
			}
			if len(s.Operands()) < 2 {
				return cli.Usagef("give a rule and a pipeline, as in: rounds dapo 'sample -n 8 | verify'")
			}
			return o.repeat(s, rounds.Spelled(s.Operands()[0]), s.Operands()[1])
		},
	})
}

func (o *options) repeat(s *cli.Stage, spec, script string) error {
	rule, err := rounds.Rules.New(spec)
	if err != nil {
		return cli.Usagef("%v", err)
	}
	spelled, _ := rounds.Rules.Canonical(spec) // New has checked it

	info, _ := run.Dir(o.run).Info() // there may be no run yet
	recorded := info.Fixed["rounds rule"]
	if rounds.SameMathematics(recorded, spelled) {
		s.Fix("rule", recorded)
	} else {
		s.Fix("rule", spelled)
	}
	s.Record("pipeline", script)
	p := &child.Pipeline{Name: fmt.Sprintf("the pipeline %q", script), Command: exec.Command("bash", "-o", "pipefail", "-c", script)}
	defer p.Kill()
	if rule.Close != nil {
		defer rule.Close()
	}
	answer := func(requests *format.Batch) (*format.Batch, error) {
		rows, err := p.Round(requests)
		if err == nil {
			s.Adopt(rows)
		}
		return rows, err
	}
	name, _, _ := strings.Cut(spelled, ":")
	state := &run.Document{}
	memory := cli.Memory{Stage: s, Run: run.Dir(o.run), Name: name, State: state}
	err = s.MapSteps(func(prompts *format.Batch) (rows *format.Batch, err error) {
		work := func(number int64) (err error) {
			step := rounds.Step{Prompts: prompts, Number: number, State: state.JSON, Child: answer, Timeout: o.timeout}
			rows, err = step.Run(rule)
			state.JSON = step.State
			return err
		}
		if number, _ := prompts.Value(format.Step.Name(), 0).(int64); rule.Remembers {
			err = memory.Use(prompts, work)
		} else {
			err = work(number)
		}
		return rows, err
	})
	if err != nil {
		return err
	}
	if err := p.Finish(); err != nil {
		return err
	}
	return s.AdoptIfFinished(script)
}

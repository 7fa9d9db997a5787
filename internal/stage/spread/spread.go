// Package spread is the command rlpipe spread, which runs a part of a pipeline as several shards and merges their rows.
package spread

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
	"github.com/rlpipe/rlpipe/internal/cluster/srun"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// config holds the flags.
type config struct {
	via    string // auto, local or srun
	asTask bool
}

// Command returns the command.
func Command() cli.Command {
	var c config
	return cli.Command{
		Name:    "spread",
		Summary: "run a pipeline that samples as N shards, and merge them",
		Description: `Starts PIPELINE N times with bash, each with RLPIPE_SHARD=I/N and all of the input. The output is
what one PIPELINE would have written. In a Slurm job with at least N tasks, srun starts them.`,
		Example:  "prompts train.jsonl --steps 30 | rlpipe spread 4 'sample -n 8 | verify' | advantage | update",
		Args:     "N PIPELINE [FILE...]",
		Operands: 2,
		Flags: []*cli.Flag{
			cli.Choice(&c.via, "via", "auto", "`HOW` the shards are started", "auto", "local", "srun"),
			cli.Bool(&c.asTask, "as-task", "be one of srun's tasks; spread gives this itself").Unrecorded(),
		},
		Run: c.run,
	}
}

func (c *config) run(s *cli.Stage) error {
	team, err := parseOperands(s.Operands())
	if err != nil {
		return err
	}
	if c.asTask {
		return team.RunTask()
	}
	// The shards start only once there are rows, so that a finished run loads no models.
	first, err := s.Next()
	if errors.Is(err, io.EOF) {
		return s.AdoptIfFinished(team.Pipeline)
	}
	if err != nil {
		return err
	}
	err = c.start(team)
	s.OnExit(team.Stop) // Stop is needed even after an error, because some shards may have started.
	if err != nil {
		return fmt.Errorf("cannot start the shards: %w", err)
	}
	return feedAndMerge(s, team, first)
}

func parseOperands(operands []string) (*shard.Team, error) {
	if len(operands) < 2 {
		return nil, cli.Usagef("give a number and a pipeline, as in: rlpipe spread 4 'sample -n 8 | verify'")
	}
	count, err := strconv.Atoi(operands[0])
	if err != nil || count < 1 || count > shard.MaxCount {
		return nil, cli.Usagef("N must be from 1 to %d, not %q", shard.MaxCount, operands[0])
	}
	return &shard.Team{Count: count, Pipeline: operands[1]}, nil
}

// usesSlurm reports whether srun should start the count shards. Tasks is the number of tasks in the Slurm job, or 0
// outside a job.
func (c *config) usesSlurm(count, tasks int) bool {
	if c.via == "auto" {
		return tasks > 1 && tasks >= count
	}
	return c.via == "srun"
}

func (c *config) start(team *shard.Team) error {
	if !c.usesSlurm(team.Count, srun.JobTasks()) {
		return team.Start()
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return team.StartOnSlurm(self, "spread", "--as-task")
}

// feedAndMerge sends the input to the shards and writes their merged rows, until all is done or anything fails.
func feedAndMerge(s *cli.Stage, team *shard.Team, first *format.Batch) error {
	inputFailed := make(chan error, 1)
	go feed(s, first, team.Input, inputFailed)

	results := make(chan error, 2) // The merge and the processes each send one result, in either order.
	go func() { results <- s.Relay(shard.Merge(team.Outputs)) }()
	go func() { results <- team.Wait() }()
	err := <-results
	if err == nil {
		err = <-results
	}

	select {
	case cause := <-inputFailed: // the shards failed only because their input did
		return cause
	default:
		return err
	}
}

// feed writes first and the rest of input to the shards. If reading input fails, feed sends that error to failed before
// it aborts the shards' stream. So the real cause is available by the time that the shards fail.
func feed(input format.Source, first *format.Batch, shards io.WriteCloser, failed chan<- error) {
	defer shards.Close()
	// A stream's header records the stages that it has passed through. The shards get an empty record, so that their
	// output lists only the stages of their own pipeline.
	writer := format.NewWriter(shards, format.Options{Format: format.Arrow, Stages: []format.Stage{}})
	defer writer.Abort()
	rows := first
	for {
		err := writer.Write(rows)
		if err != nil {
			return // a shard has stopped reading, and will say why
		}
		rows, err = input.Next()
		if errors.Is(err, io.EOF) {
			_ = writer.Close() // if this fails, a shard has stopped reading, and will say why
			return
		}
		if err != nil {
			failed <- err
			return
		}
	}
}

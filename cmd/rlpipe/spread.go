package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

func spreadCommand() cli.Command {
	var via string
	var asTask bool
	return cli.Command{
		Name:    "spread",
		Summary: "run a pipeline that samples as N shards, and merge them",
		Description: `Starts PIPELINE N times with bash, each with RLPIPE_SHARD=I/N and all of the input. The output is
what one PIPELINE would have written. In a Slurm job with at least N tasks, srun starts them.`,
		Example: "prompts train.jsonl --steps 30 | rlpipe spread 4 'sample -n 8 | verify' | advantage | update",
		Args:    "N PIPELINE [FILE...]", Operands: 2,
		Flags: []*cli.Flag{
			cli.Choice(&via, "via", "auto", "`HOW` the shards are started", "auto", "local", "srun"),
			cli.Bool(&asTask, "as-task", "be one of srun's tasks; spread gives this itself").Unrecorded(),
		},
		Run: func(s *cli.Stage) error {
			if len(s.Operands()) < 2 {
				return cli.Usagef("give a number and a pipeline, as in: rlpipe spread 4 'sample -n 8 | verify'")
			}
			count, err := strconv.Atoi(s.Operands()[0])
			if err != nil || count < 1 || count > shard.MaxCount {
				return cli.Usagef("N must be from 1 to %d, not %q", shard.MaxCount, s.Operands()[0])
			}
			team := &shard.Team{Count: count, Pipeline: s.Operands()[1]}
			if asTask {
				return team.RunTask()
			}
			return spread(s, team, via == "srun" || via == "auto" && shard.SlurmTasks() >= max(2, count))
		},
	}
}

func spread(s *cli.Stage, team *shard.Team, onSlurm bool) error {
	first, err := s.Next() // so a finished run starts no shards
	if errors.Is(err, io.EOF) {
		return s.AdoptIfFinished(team.Pipeline)
	} else if err != nil {
		return err
	}
	if onSlurm {
		var self string
		if self, err = os.Executable(); err == nil {
			err = team.StartOnSlurm(self, "spread", "--as-task")
		}
	} else {
		err = team.Start()
	}
	if s.OnExit(team.Stop); err != nil {
		return fmt.Errorf("cannot start the shards: %w", err)
	}
	fed, merged, ended := make(chan error, 1), make(chan error, 1), make(chan error, 1)
	go feed(s, first, team.Input, fed)
	go func() { merged <- s.Relay(shard.Merge(team.Outputs)) }()
	go func() { ended <- team.Wait() }()
	for range 2 {
		select {
		case err = <-merged:
		case err = <-ended:
		}
		if err != nil {
			break
		}
	}
	select {
	case cause := <-fed: // the shards fail because their input did
		return cause
	default:
		return err
	}
}

// feed reports an error of the input before the shards can see it.
func feed(s *cli.Stage, rows *format.Batch, to io.WriteCloser, failed chan<- error) {
	defer to.Close()
	w := format.NewWriter(to, format.Options{Format: format.Arrow, Stages: []format.Stage{}})
	defer w.Abort()
	for err := error(nil); w.Write(rows) == nil; { // a shard that stops reading will say why
		if rows, err = s.Next(); errors.Is(err, io.EOF) {
			_ = w.Close()
			return
		} else if err != nil {
			failed <- err
			return
		}
	}
}

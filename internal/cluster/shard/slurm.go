package shard

// This file runs a Team as the tasks of one srun. srun copies its stdin to every task, and frames.go
// keeps the tasks' outputs apart.

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/srun"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

// StartOnSlurm starts the shards with srun, which runs taskCommand once for each of the job's tasks. The number of
// shards and the pipeline are appended as arguments. taskCommand must call [Team.RunTask].
func (t *Team) StartOnSlurm(taskCommand ...string) error {
	operands := []string{"--", strconv.Itoa(t.Count), t.Pipeline}
	cmd := srun.Command(t.Count, nil, slices.Concat(taskCommand, operands))
	t.results = make(chan error, 1)
	step, err := t.launch(cmd, "srun", child.StartGently)
	if err != nil {
		return err
	}
	t.viaSrun = true
	t.Input = step.stdin
	for index, stream := range SplitFrames(step.stdout, t.Count, os.Stderr) {
		t.Outputs = append(t.Outputs, format.NewReader(stream, t.shardName(index)))
	}
	return nil
}

// RunTask does the work of one task of srun. The last t.Count tasks are the shards. Any tasks before them
// stay idle, which leaves their CPUs and GPUs to the trainer.
func (t *Team) RunTask() error {
	task, err := srun.ThisTask()
	if err != nil {
		return err
	}
	idleTasks := task.Count - t.Count
	if task.Index < idleTasks {
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	}
	ownGPUs, err := task.OwnGPUsOnly()
	if err != nil {
		return err
	}
	index := task.Index - idleTasks
	cmd := t.shardCommand(index)
	cmd.Env = append(cmd.Env, ownGPUs...)
	cmd.Stdin = os.Stdin
	cmd.Stdout = FrameWriter{To: os.Stdout, Index: index}
	group, err := child.Start(cmd)
	if err != nil {
		return err
	}
	defer group.Close()
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%s failed (%w)", t.shardName(index), err)
	}
	return nil
}

package shard

// This file runs a Team as the tasks of one srun. srun copies its stdin to every task, and frames.go
// keeps the tasks' outputs apart.

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

// SlurmTasks returns the number of tasks of the Slurm job that this process is in, or 0 outside a job.
func SlurmTasks() int {
	tasks, _ := strconv.Atoi(os.Getenv("SLURM_NTASKS"))
	return tasks
}

// StartOnSlurm starts the shards with srun, which runs taskCommand once for each of the job's tasks. The number of
// shards and the pipeline are appended as arguments. taskCommand must call [Team.RunTask].
func (t *Team) StartOnSlurm(taskCommand ...string) error {
	flags := []string{
		fmt.Sprint("--ntasks=", max(t.Count, SlurmTasks())),
		"--kill-on-bad-exit",
		"--wait=0",
		"--export=ALL",
	}
	cpus := os.Getenv("SLURM_CPUS_PER_TASK")
	if cpus != "" { // srun 22.05 does not inherit --cpus-per-task from the job
		flags = append(flags, "--cpus-per-task="+cpus)
	}
	operands := []string{"--", strconv.Itoa(t.Count), t.Pipeline}
	cmd := exec.Command("srun", slices.Concat(flags, taskCommand, operands)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), altersStreams)
	cmd.Stderr = os.Stderr

	t.results = make(chan error, 1)
	srun, err := t.launch(cmd, "srun")
	if err != nil {
		return err
	}
	t.viaSrun = true
	t.Input = srun.stdin
	for index, stream := range SplitFrames(srun.stdout, t.Count, os.Stderr) {
		t.Outputs = append(t.Outputs, format.NewReader(stream, t.shardName(index)))
	}
	return nil
}

// altersStreams reports whether a NAME=VALUE in the environment would make srun label or redirect its tasks' streams.
func altersStreams(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains([]string{"SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE"}, name)
}

// RunTask does the work of one task of srun. The t.Count tasks with the highest ranks are the shards. Any lower ranks
// stay idle, which leaves their CPUs and GPUs on the first node to the trainer.
func (t *Team) RunTask() error {
	rank, err := strconv.Atoi(os.Getenv("SLURM_PROCID"))
	if err != nil {
		return errors.New("SLURM_PROCID is not set, so this is no task of srun")
	}
	idleTasks := SlurmTasks() - t.Count
	if rank < idleTasks {
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	}
	index := rank - idleTasks
	cmd := t.shardCommand(index)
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

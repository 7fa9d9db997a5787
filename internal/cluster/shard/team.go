package shard

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

// A Team is the processes that run a pipeline as shards, on this machine or through srun.
type Team struct {
	Count    int
	Pipeline string // a command for bash

	// Start and StartOnSlurm set these.
	Input   io.WriteCloser  // what is written here reaches every shard
	Outputs []format.Source // the rows that each shard writes

	processes []*process // one process for each shard, or the single srun process
	results   chan error // gets one value from each process
	viaSrun   bool
}

// A process is a child with its descendants.
type process struct {
	group  *child.Group
	stdin  *os.File
	stdout *os.File
	exited chan struct{}
}

// Start runs the shards on this machine, each with its share of the threads.
func (t *Team) Start() error {
	t.results = make(chan error, t.Count)
	threads := max(1, runtime.GOMAXPROCS(0)/t.Count)
	var inputs broadcast
	for index := range t.Count {
		cmd := t.shardCommand(index)
		cmd.Env = append(cmd.Env, fmt.Sprint("GOMAXPROCS=", threads))
		shard, err := t.launch(cmd, t.shardName(index), child.Start)
		if err != nil {
			return err
		}
		inputs = append(inputs, shard.stdin)
		t.Outputs = append(t.Outputs, format.NewReader(shard.stdout, t.shardName(index)))
	}
	t.Input = inputs
	return nil
}

func (t *Team) shardName(index int) string { return fmt.Sprintf("shard %d/%d", index, t.Count) }

func (t *Team) shardCommand(index int) *exec.Cmd {
	cmd := exec.Command("bash", "-o", "pipefail", "-c", t.Pipeline)
	cmd.Env = append(os.Environ(), fmt.Sprintf("RLPIPE_SHARD=%d/%d", index, t.Count))
	cmd.Stderr = os.Stderr
	return cmd
}

// launch starts cmd. Name identifies the process in errors. launch does not use cmd.StdoutPipe, because cmd.Wait would
// close that pipe, perhaps before it has been read to the end.
func (t *Team) launch(cmd *exec.Cmd, name string, start func(*exec.Cmd) (*child.Group, error)) (*process, error) {
	childStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childStdin.Close()
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childStdout.Close()
	cmd.Stdin = childStdin
	cmd.Stdout = childStdout
	group, err := start(cmd)
	if err != nil {
		return nil, err
	}

	p := &process{group: group, stdin: stdin, stdout: stdout, exited: make(chan struct{})}
	t.processes = append(t.processes, p)
	go func() {
		err := cmd.Wait()
		close(p.exited)
		if err != nil {
			err = fmt.Errorf("%s failed (%w); look for its error above", name, err)
		}
		t.results <- err
	}()
	return p, nil
}

// Wait returns the first failure of a process, or nil when every process has succeeded.
func (t *Team) Wait() error {
	for range t.processes {
		if err := <-t.results; err != nil {
			return err
		}
	}
	return nil
}

// srunGrace is how long srun gets to end its tasks on other machines, before it is killed.
const srunGrace = 2 * time.Second

// Stop ends the processes that are left.
func (t *Team) Stop() {
	if t.viaSrun {
		srun := t.processes[0]
		srun.group.Signal(syscall.SIGTERM)
		select {
		case <-srun.exited:
		case <-time.After(srunGrace):
		}
	}
	for _, p := range t.processes {
		p.group.Close()
	}
}

// A broadcast writes the same bytes to several pipes.
type broadcast []*os.File

func (b broadcast) Write(data []byte) (int, error) {
	for _, pipe := range b {
		if _, err := pipe.Write(data); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (b broadcast) Close() error {
	var err error
	for _, pipe := range b {
		err = errors.Join(err, pipe.Close())
	}
	return err
}

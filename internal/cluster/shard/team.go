package shard

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

// A Team is the processes that run a pipeline as shards.
type Team struct {
	Count    int
	Pipeline string

	// These are there once it has started.
	Input   io.WriteCloser // reaches every shard
	Outputs []format.Source

	groups []*child.Group
	ends   chan error
	srun   chan struct{} // closed when srun has ended; nil without it
}

func (t *Team) command(index int) *exec.Cmd {
	cmd := exec.Command("bash", "-o", "pipefail", "-c", t.Pipeline)
	cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprintf("RLPIPE_SHARD=%d/%d", index, t.Count)), os.Stderr
	return cmd
}

// launch makes the pipes itself: exec's would be closed by Wait, perhaps before they are read.
func (t *Team) launch(cmd *exec.Cmd, name string, onEnd func()) (stdin, stdout *os.File, err error) {
	theirIn, stdin, inErr := os.Pipe()
	stdout, theirOut, outErr := os.Pipe()
	defer theirIn.Close()
	defer theirOut.Close()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, nil, err
	}
	cmd.Stdin, cmd.Stdout = theirIn, theirOut
	group, err := child.Start(cmd)
	if err != nil {
		return nil, nil, err
	}
	t.groups = append(t.groups, group)
	go func() {
		err := cmd.Wait()
		if onEnd(); err != nil {
			err = fmt.Errorf("%s failed (%w); look for its error above", name, err)
		}
		t.ends <- err
	}()
	return stdin, stdout, nil
}

func (t *Team) addOutput(stream io.Reader) {
	t.Outputs = append(t.Outputs, format.NewReader(stream, fmt.Sprintf("shard %d/%d", len(t.Outputs), t.Count)))
}

// Start runs the shards on this machine, each with its share of the threads.
func (t *Team) Start() error {
	var inputs broadcast
	t.ends = make(chan error, t.Count)
	for index := range t.Count {
		cmd := t.command(index)
		cmd.Env = append(cmd.Env, fmt.Sprint("GOMAXPROCS=", max(1, runtime.GOMAXPROCS(0)/t.Count)))
		stdin, stdout, err := t.launch(cmd, fmt.Sprintf("shard %d/%d", index, t.Count), func() {})
		if err != nil {
			return err
		}
		inputs = append(inputs, stdin)
		t.addOutput(stdout)
	}
	t.Input = inputs
	return nil
}

type broadcast []*os.File

func (b broadcast) Write(data []byte) (int, error) {
	for _, pipe := range b {
		if _, err := pipe.Write(data); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (b broadcast) Close() (err error) {
	for _, pipe := range b {
		err = errors.Join(err, pipe.Close())
	}
	return err
}

// SlurmTasks is how many tasks the job has that this process is in, or 0.
func SlurmTasks() int {
	tasks, _ := strconv.Atoi(os.Getenv("SLURM_NTASKS"))
	return tasks
}

// These would have srun mark or redirect its tasks' streams.
var srunRedirections = []string{"SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE"}

// StartOnSlurm has srun run task, with the count and the pipeline added. That must call RunTask.
func (t *Team) StartOnSlurm(task ...string) error {
	flags := []string{fmt.Sprint("--ntasks=", max(t.Count, SlurmTasks())), "--kill-on-bad-exit", "--wait=0", "--export=ALL"}
	if cpus := os.Getenv("SLURM_CPUS_PER_TASK"); cpus != "" { // srun 22.05 does not inherit it
		flags = append(flags, "--cpus-per-task="+cpus)
	}
	cmd := exec.Command("srun", slices.Concat(flags, task, []string{"--", strconv.Itoa(t.Count), t.Pipeline})...)
	cmd.Stderr, cmd.Env = os.Stderr, slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains(srunRedirections, name)
	})
	ended := make(chan struct{})
	t.ends = make(chan error, 1)
	stdin, stdout, err := t.launch(cmd, "srun", func() { close(ended) })
	if err != nil {
		return err
	}
	t.Input, t.srun = stdin, ended
	for _, stream := range SplitFrames(stdout, t.Count, os.Stderr) {
		t.addOutput(stream)
	}
	return nil
}

// RunTask is one task of srun. The last tasks are the shards. Any before them do nothing, which
// leaves their CPUs and GPUs on the first node to the trainer.
func (t *Team) RunTask() error {
	rank, err := strconv.Atoi(os.Getenv("SLURM_PROCID"))
	if err != nil {
		return errors.New("SLURM_PROCID is not set, so this is no task of srun")
	}
	index := rank - (SlurmTasks() - t.Count)
	if index < 0 {
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	}
	cmd := t.command(index)
	cmd.Stdin, cmd.Stdout = os.Stdin, FrameWriter{os.Stdout, index}
	group, err := child.Start(cmd)
	if err != nil {
		return err
	}
	defer group.Close()
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("shard %d/%d failed (%w)", index, t.Count, err)
	}
	return nil
}

// Wait returns at the first failure, or when all have ended well.
func (t *Team) Wait() error {
	for range t.groups {
		if err := <-t.ends; err != nil {
			return err
		}
	}
	return nil
}

// Stop ends what is left. Srun gets a moment to take its tasks with it.
func (t *Team) Stop() {
	if t.srun != nil {
		t.groups[0].Signal(syscall.SIGTERM)
		select {
		case <-t.srun:
		case <-time.After(2 * time.Second):
		}
	}
	for _, group := range t.groups {
		group.Close()
	}
}

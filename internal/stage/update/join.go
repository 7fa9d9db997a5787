package update

// This file connects the ranks to each other, through NCCL on GPUs and MPI on CPUs, and notices when one is lost.

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/rlpipe/rlpipe/internal/cluster/mpi"
	"github.com/rlpipe/rlpipe/internal/cluster/srun"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// joinTeam makes this process one of the ranks. Only rank 0 on GPUs leaves its devices for openRuntime to open.
func joinTeam(s *cli.Stage, config Config, task srun.Task) (*team, error) {
	t := &team{task: task, ranks: cmp.Or(config.Ranks, task.Count)}
	if t.ranks == 1 {
		return &team{ranks: 1}, nil
	}
	if t.ranks > task.Count {
		return nil, cli.Usagef("--ranks is %d, and srun has started %d tasks", t.ranks, task.Count)
	}
	if !t.leads() {
		go func() { _, _ = io.Copy(io.Discard, os.Stdin) }() // srun sends the rows to every task, and waits for each
	}
	t.store = srun.StoreBeside(config.Run)
	if t.leads() {
		s.OnExit(t.store.Remove)
	}
	t.endIfARankIsLost(s)
	found, err := plugin.Find(config.Device)
	if err != nil {
		return nil, err
	}
	if found.CUDA {
		return t, t.joinOnGPUs(config, found)
	}
	return t, t.joinOnCPUs(config)
}

// compareArguments is the ranks' first collective.
func (t *team) compareArguments() error {
	command, err := xla.Broadcast(t.device.Mesh(), os.Args[1:])
	if err == nil && !slices.Equal(command, os.Args[1:]) {
		err = cli.Usagef("the tasks of one srun train together, and task %d has other arguments than task 0; "+
			"give --ranks 1 for a run in each task", t.task.Index)
	}
	return err
}

// rollCallPatience is how long the ranks wait for each other before they take one for dead.
const rollCallPatience = 5 * time.Second

// endIfARankIsLost tells the two meanings of Slurm's SIGTERM apart.
//
// All tasks get it when the job is pre-empted, and should then save together. They also get it when one has died, and
// are killed only half a minute later. They would spend that time in a collective, from which no error returns.
func (t *team) endIfARankIsLost(s *cli.Stage) {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		<-terminated
		s.OnExit(t.store.Remove) // rank 0 may have removed it already, and the roll call makes it again
		err := t.store.RollCall("SIGTERM", t.task.Index, t.ranks, rollCallPatience)
		if err == nil {
			return
		}
		if t.leads() {
			s.Warnf("%v, so update ends; run the same command again to go on from the last checkpoint", err)
		}
		t.store.Remove()
		os.Exit(1)
	}()
}

// Rank 0 gives gpusKey one of these values: the first when it opens its GPUs, or the second if it ends without.
const (
	gpusKey      = "GPUs"
	gpusOpen     = "open"
	gpusUnneeded = "unneeded"
)

// joinOnGPUs waits for rank 0, which opens its GPUs only at its first row. A sampler on the same card has reserved
// its memory by then. The others cannot go ahead, since XLA waits only some minutes for the ranks to find each other.
func (t *team) joinOnGPUs(config Config, found plugin.Plugin) (err error) {
	if t.isIdle() {
		return nil
	}
	if found.Index > 0 {
		return cli.Usagef("each rank takes the GPUs that Slurm gave its task, so give --device cuda without a number")
	}
	if t.firstGPU, err = t.task.FirstGPU(config.Devices); err != nil || t.leads() {
		return err
	}
	decision, err := t.store.Await(gpusKey)
	if err != nil || string(decision) == gpusUnneeded {
		return err
	}
	return t.openGPUs(config)
}

func (t *team) openGPUs(config Config) (err error) {
	if t.leads() {
		t.announced = true
		if err := t.store.Put(gpusKey, []byte(gpusOpen)); err != nil {
			return err
		}
	}
	rank := xla.Rank{Index: t.task.Index, Count: t.ranks, Store: t.store}
	device, err := xla.OpenRank(fmt.Sprint("cuda:", t.firstGPU), config.Devices, rank)
	if err != nil {
		return explainJoin(err, config)
	}
	t.device = device
	err = t.compareArguments()
	if err != nil {
		device.Mesh().Abandon(err)
	}
	return err
}

func (t *team) joinOnCPUs(config Config) (err error) {
	if config.Devices > 1 {
		return cli.Usagef("ranks on CPUs have one device each, so leave out --devices")
	}
	if t.mpi, err = mpi.Join(t.task.Index, t.task.Count, t.ranks); err != nil {
		return explainJoin(err, config)
	}
	if t.isIdle() {
		return nil
	}
	if t.device, err = xla.Open(config.Device, 1); err != nil {
		return err
	}
	if err := t.device.JoinHosts(t.mpi); err != nil {
		return err
	}
	return t.compareArguments()
}

// explainJoin adds a hint for a user who never asked for ranks, and may have meant each task to train alone.
func explainJoin(err error, config Config) error {
	if config.Ranks > 0 {
		return err
	}
	return fmt.Errorf("%w; the tasks of one srun train together, so give --ranks 1 for a run in each task", err)
}

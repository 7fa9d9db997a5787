package update

// This file lets the tasks of one srun train together. Rank 0 does all that update does alone: it reads the rows,
// computes the loss and writes the run. The other ranks load the same weights, and then follow its trainer.

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/rlpipe/rlpipe/internal/cluster/mpi"
	"github.com/rlpipe/rlpipe/internal/cluster/srun"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// A team is one process's view of the ranks. An update that is alone is a team of one.
type team struct {
	task  srun.Task // the first tasks are the ranks, and any others are idle
	ranks int

	store  srun.Store
	device *xla.Device // nil in a team of one, in an idle task, and until GPUs are opened
	mpi    *mpi.Group  // nil on GPUs

	firstGPU int

	// These are for rank 0.
	announced bool           // the others have been told to open their GPUs
	started   bool           // the others have been sent their start
	trainer   *train.Trainer // set once it is loaded
}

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

func (t *team) leads() bool  { return t.task.Index == 0 }
func (t *team) isIdle() bool { return t.task.Index >= t.ranks }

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
		return err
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
	if t.mpi, err = mpi.Join(t.task.Index, t.task.Count, t.ranks); err != nil || t.isIdle() {
		return err
	}
	if t.device, err = xla.Open(config.Device, 1); err != nil {
		return err
	}
	if err := t.device.JoinHosts(t.mpi); err != nil {
		return err
	}
	return t.compareArguments()
}

func (t *team) openRuntime(config Config, dtype string) (model.Runtime, error) {
	if t.ranks == 1 {
		return model.OpenRuntime(config.Device, dtype, config.Devices)
	}
	if t.device == nil {
		if err := t.openGPUs(config); err != nil {
			return model.Runtime{}, err
		}
	}
	return model.RuntimeOn(t.device, dtype)
}

// describe says where the training runs, for the log.
func (t *team) describe(runtime model.Runtime) string {
	if t.ranks == 1 {
		return runtime.String()
	}
	return fmt.Sprintf("%d ranks, each like %s", t.ranks, runtime)
}

// A start is all that rank 0 has decided, and that the others need in order to load the same trainer.
type start struct {
	Trains bool // it is false if rank 0 ends without loading anything

	Weights, Base policy.Weights
	Checkpoint    string // a folder, or ""
	DType         string
	LoRARank      int
	LoRAAlpha     float64
	Sharded       bool
	BatchTokens   int
}

// startFollowers has the other ranks load their trainers, while rank 0 loads its own.
func (u *updater) startFollowers(weights policy.Weights, checkpoint string) error {
	u.team.started = true
	_, err := xla.Broadcast(u.runtime.Device.Mesh(), start{
		Trains:      true,
		Weights:     weights,
		Base:        u.source.Base,
		Checkpoint:  checkpoint,
		DType:       string(u.runtime.DType),
		LoRARank:    u.target.rank,
		LoRAAlpha:   u.target.alpha,
		Sharded:     u.target.sharded,
		BatchTokens: u.batchTokens,
	})
	return err
}

// follow is the work of every task but the first. It ignores the signals on which rank 0 saves and ends.
func (t *team) follow(config Config, methods *methods) error {
	if t.device != nil {
		if err := t.help(config, methods); err != nil {
			return fmt.Errorf("rank %d: %w", t.task.Index, err)
		}
	}
	return t.leave()
}

func (t *team) help(config Config, methods *methods) error {
	from, err := xla.Broadcast(t.device.Mesh(), start{})
	if err != nil || !from.Trains {
		return err
	}
	runtime, err := t.openRuntime(config, from.DType)
	if err != nil {
		return err
	}
	target := target{rank: from.LoRARank, alpha: from.LoRAAlpha, sharded: from.Sharded}
	m, err := target.load(runtime, from.Weights, config.Seed)
	if err != nil {
		return err
	}
	learner, err := newLearner(m, config, methods, from.BatchTokens)
	if err != nil {
		return err
	}
	if from.Checkpoint != "" {
		if err := learner.trainer.LoadOptimizer(from.Checkpoint); err != nil {
			return err
		}
	}
	return learner.trainer.Follow(func() (*model.Model, error) { return target.loadReference(m, from.Base) })
}

// dismiss lets the other ranks end. If it fails they are left waiting, until srun kills them because rank 0 failed.
func (t *team) dismiss() (err error) {
	switch {
	case t.ranks == 1:
		return nil
	case t.device == nil && t.announced:
		err = errors.New("rank 0 did not open its GPUs")
	case t.device == nil:
		err = t.store.Put(gpusKey, []byte(gpusUnneeded))
	case t.trainer != nil:
		err = t.trainer.Dismiss()
	case t.started:
		err = errors.New("rank 0 did not load its trainer")
	default:
		_, err = xla.Broadcast(t.device.Mesh(), start{})
	}
	if err != nil {
		return err
	}
	return t.leave()
}

func (t *team) leave() error {
	if t.mpi != nil {
		return t.mpi.Leave()
	}
	if t.isIdle() {
		return nil
	}
	// NCCL may still be passing the last message on through this process. A rank that does not answer has ended.
	patience := rollCallPatience
	if t.leads() && t.device == nil {
		patience = 2 * time.Minute // a rank may not have started yet, and must find the store when it does
	}
	_ = t.store.RollCall("leaving", t.task.Index, t.ranks, patience)
	return nil
}

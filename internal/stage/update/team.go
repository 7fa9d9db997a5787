package update

// This file lets the tasks of one srun train together. Rank 0 does all that update does alone: it reads the rows,
// computes the loss and writes the run. The other ranks load the same weights, and then follow its trainer.

import (
	"errors"
	"fmt"
	"time"

	"github.com/rlpipe/rlpipe/internal/cluster/mpi"
	"github.com/rlpipe/rlpipe/internal/cluster/srun"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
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

func (t *team) leads() bool  { return t.task.Index == 0 }
func (t *team) isIdle() bool { return t.task.Index >= t.ranks }

func (t *team) openRuntime(config Config, dtype string) (model.Runtime, error) {
	if t.ranks == 1 {
		runtime, err := model.OpenRuntime(config.Device, dtype, config.Devices)
		return runtime.WithoutDecoding(), err
	}
	if t.device == nil {
		if err := t.openGPUs(config); err != nil {
			return model.Runtime{}, err
		}
	}
	runtime, err := model.RuntimeOn(t.device, dtype)
	return runtime.WithoutDecoding(), err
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
	Target        sharedTarget
	BatchTokens   int
	Critic        *criticStart // nil if no critic is trained
}

// startFollowers has the other ranks load their trainers, while rank 0 loads its own.
func (u *updater) startFollowers(weights policy.Weights, checkpoint string, critic *criticStart) error {
	u.team.started = true
	_, err := xla.Broadcast(u.runtime.Device.Mesh(), start{
		Trains:      true,
		Weights:     weights,
		Base:        u.source.Base,
		Checkpoint:  checkpoint,
		DType:       string(u.runtime.DType),
		Target:      u.target.shared(),
		BatchTokens: u.batchTokens,
		Critic:      critic,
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
	target := from.Target.target()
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
	if from.Critic != nil {
		if _, err := loadCritic(from.Critic, learner, config, methods); err != nil {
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

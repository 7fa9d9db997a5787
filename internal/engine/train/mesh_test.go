package train_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// The tiny models' rows do not divide by three, so the last shards are padded.
var threeDevices = sync.OnceValues(func() (*xla.Device, error) { return xla.Open("cpu", 3) })

func onThreeDevices(t *testing.T) model.Runtime {
	mt.Device(t) // it sets XLA's flags
	return mt.Must(model.NewRuntime(mt.Must(threeDevices())(t), "f32", "auto"))(t)
}

// With this limit some micro-batches are recomputed, and the last round leaves a device idle.
const smallBatch = 40

func TestThreeDevicesMatchPyTorch(t *testing.T) {
	runtime := onThreeDevices(t)
	settings := train.Settings{Optimizer: &train.SGD{}, BatchTokens: smallBatch}
	for _, name := range []string{"llama", "qwen2"} { // one ties its head to its embedding, and one has biases
		t.Run(name+" in shards", func(t *testing.T) {
			m := mt.Trainable(t, runtime, name)
			for weight, buffer := range m.Weights {
				if rows := buffer.Shards()[2].Dims[0]; rows != (buffer.Dims[0]+2)/3 {
					t.Fatalf("a device holds %d of the %d rows of %s", rows, buffer.Dims[0], weight)
				}
			}
			compareWithPyTorch(t, m, name, settings, float32Tolerance)
		})
	}
	t.Run("an adapter", func(t *testing.T) {
		compareWithPyTorch(t, mt.Adapted(t, runtime, "llama"), "llama", settings, float32Tolerance)
	})
	t.Run("an adapter on shards", func(t *testing.T) {
		m := mt.Must(runtime.LoadSharded(mt.Dir(t, "llama")))(t)
		defer m.Free()
		mt.Check(t, adapter.Load(m, mt.Dir(t, "llama-adapter"), true))
		compareWithPyTorch(t, m, "llama", settings, float32Tolerance)
	})
}

// A GPU gathers matrices in bfloat16. That must give what rounding them inside each product gives.
func TestGatheringInBF16ChangesNoGradient(t *testing.T) {
	gradientOn := func(device *xla.Device) []float32 {
		runtime := mt.Must(model.NewRuntime(device, "bf16", model.NoKernels))(t)
		trainer := mt.Must(train.New(mt.Trainable(t, runtime, "llama"), plainSGD()))(t)
		defer trainer.Free()
		objective := mt.GoldenObjective(t, "llama")
		objective.Examples = objective.Examples[3:4] // one row is laid out alike on any number of devices
		return mt.Flat(mt.Must(trainer.Gradients(t.Context(), objective))(t))
	}
	want := gradientOn(mt.Device(t))
	if distance := mt.Distance(gradientOn(onThreeDevices(t).Device), want); !(distance <= 1e-5) {
		t.Errorf("the gradient is off by %g of its size", distance)
	}
}

func TestOneCallOnManyShardedWeightsMatchesPyTorch(t *testing.T) {
	settings := train.Settings{Optimizer: adamW(), WeightDecay: 0.5, MaxGradNorm: 0.5, BatchTokens: smallBatch}
	trainer := mt.Must(train.New(mt.Trainable(t, onThreeDevices(t), "llama"), settings))(t)
	defer trainer.Free()
	trainer.GroupWeights()
	want := mt.ReadGolden(t, "llama").AdamW
	for weight, moved := range mt.Train(t, trainer, mt.GoldenObjective(t, "llama"), 3, 1e-3) {
		if distance := mt.Distance(mt.Sketch(moved), want[weight]); distance > 1e-3 {
			t.Errorf("the steps of %s are off by %g of their size", weight, distance)
		}
	}
}

func TestACheckpointDoesNotDependOnTheDevices(t *testing.T) {
	settings := train.Settings{Optimizer: adamW(), BatchTokens: smallBatch, Averages: map[string]float64{"slow": 0.5}}
	sharded := mt.Must(train.New(mt.Trainable(t, onThreeDevices(t), "llama"), settings))(t)
	defer sharded.Free()
	whole := mt.Must(train.New(mt.Trainable(t, mt.Runtime(t, "f32"), "llama"), settings))(t)
	defer whole.Free()
	mt.Train(t, whole, mt.GoldenObjective(t, "llama"), 1, 1e-3)

	first, second := t.TempDir(), t.TempDir()
	mt.Check(t, whole.SaveOptimizer(folder.At(first)))
	mt.Check(t, sharded.LoadOptimizer(first))
	mt.Check(t, sharded.SaveOptimizer(folder.At(second)))
	read := func(dir string) []byte { return mt.Must(os.ReadFile(filepath.Join(dir, "optimizer.safetensors")))(t) }
	if !slices.Equal(read(first), read(second)) {
		t.Error("the state changed on its way through the shards")
	}
}

// A fakeRank has the collectives of MPI for goroutines. A collective that the ranks do not all make is an error.
type fakeRank struct {
	index int
	links [2]chan any // links[i] leads to rank i
}

func (r fakeRank) Rank() (index, count int) { return r.index, 2 }

// swap returns both ranks' values.
func swap[T any](r fakeRank, mine []T) (both [2][]T, err error) {
	r.links[1-r.index] <- slices.Clone(mine)
	theirs, sameType := (<-r.links[r.index]).([]T)
	if !sameType || len(theirs) != len(mine) {
		return both, fmt.Errorf("rank %d is out of step", r.index)
	}
	both[r.index] = mine
	both[1-r.index] = theirs
	return both, nil
}

func (r fakeRank) Broadcast(data []byte) error {
	both, err := swap(r, data)
	copy(data, both[0])
	return err
}

func (r fakeRank) AllGather(part, whole []byte) error {
	both, err := swap(r, part)
	copy(whole, slices.Concat(both[0], both[1]))
	return err
}

func (r fakeRank) AllReduce(values []float32) error {
	both, err := swap(r, values)
	for i := range both[0] {
		values[i] = both[0][i] + both[1][i]
	}
	return err
}

func (r fakeRank) ReduceScatter(whole, part []float32) error {
	err := r.AllReduce(whole)
	copy(part, whole[r.index*len(part):])
	return err
}

// leadTwoRanks returns rank 0's trainer of every weight. Rank 1 follows it, and follower waits until it has left.
func leadTwoRanks(t *testing.T, settings train.Settings) (leader *train.Trainer, follower func() error) {
	mt.Device(t)
	links := [2]chan any{make(chan any, 1), make(chan any, 1)}
	var trainers []*train.Trainer
	for index := range links {
		device := mt.Must(xla.Open("cpu", 1))(t)
		mt.Check(t, device.JoinHosts(fakeRank{index: index, links: links}))
		runtime := mt.Must(model.NewRuntime(device, "f32", "auto"))(t)
		trainers = append(trainers, mt.Must(train.New(mt.Trainable(t, runtime, "llama"), settings))(t))
	}
	var following errgroup.Group
	following.Go(func() error { return trainers[1].Follow(nil) })
	return trainers[0], following.Wait
}

type unprepared struct{ *mt.PolicyGradient }

func (unprepared) Prepare(context.Context, [][]*train.Example) error { return context.DeadlineExceeded }

// After a signal, or a row that the loss refuses, update still gathers the shards for a checkpoint.
func TestRanksStayInStepWhenRankZeroStops(t *testing.T) {
	trainer, follower := leadTwoRanks(t, train.Settings{Optimizer: &train.SGD{}, BatchTokens: smallBatch})
	before := mt.Flat(mt.Weights(t, trainer))
	objective := mt.GoldenObjective(t, "llama")
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for ctx, objectives := range map[context.Context][]train.Objective{
		t.Context(): {unprepared{objective}, failingObjective{objective}},
		expired:     {objective},
	} {
		for _, objective := range objectives {
			if _, err := trainer.Update(ctx, objective, 1); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("%T: got %v", objective, err)
			}
			if !slices.Equal(mt.Flat(mt.Weights(t, trainer)), before) {
				t.Fatalf("%T: the weights have changed", objective)
			}
		}
	}
	moved := mt.Flat(mt.Train(t, trainer, objective, 1, 1))
	alone := mt.Must(train.New(mt.Trainable(t, mt.Runtime(t, "f32"), "llama"), trainer.Settings))(t)
	if gap := mt.MaxGap(moved, mt.Flat(mt.Train(t, alone, objective, 1, 1))); gap > 1e-5 || slices.Max(moved) < 1e-2 {
		t.Errorf("two ranks are %g from one, in a step of %g", gap, slices.Max(moved))
	}
	mt.Check(t, trainer.Dismiss())
	mt.Check(t, follower())

	// A failure that only one rank knows of must not be followed by a checkpoint of whatever the others send.
	trainer.Model.Device.Mesh().Abandon(context.Canceled)
	if _, err := trainer.Read(trainer.Trained()[0]); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

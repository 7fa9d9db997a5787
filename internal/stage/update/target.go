package update

import (
	"cmp"
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/modeldir"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// The default learning rates. An adapter needs about ten times the rate of full fine-tuning.
const (
	adapterRate = 1e-5
	fullRate    = 1e-6
)

// A target is what the run trains: every weight, a new LoRA, or the adapter that it starts from.
type target struct {
	rank  int // 0 means full fine-tuning
	alpha float64
	lr    float64
	// prefixes is the pool of soft prefixes that the run starts from, if that is its adapter.
	prefixes adapter.SoftPrefixes
	// sharded spreads the model's own weights, trained or frozen, over the devices.
	sharded bool
}

// chooseTarget fills in the defaults that depend on start, which is the adapter in startDir, or nil.
func chooseTarget(c Config, start adapter.Adapter, startDir string, given func(flag string) bool) (target, error) {
	t := target{rank: c.LoRARank, alpha: c.LoRAAlpha, lr: c.LR, prefixes: adapter.PrefixesOf(start)}
	if t.prefixes.Count > 0 && (given("lora-rank") || given("lora-alpha")) {
		return t, fmt.Errorf("%s holds soft prefixes, and only those are trained; leave out --lora-rank and --lora-alpha",
			startDir)
	}
	if lora, isLoRA := start.(adapter.LoRA); isLoRA && t.rank > 0 {
		if given("lora-rank") && t.rank != lora.Rank || given("lora-alpha") && t.alpha != lora.Alpha {
			return t, fmt.Errorf("the adapter %s has rank %d and alpha %g, and goes on with them; "+
				"leave out --lora-rank and --lora-alpha", startDir, lora.Rank, lora.Alpha)
		}
		t.rank = lora.Rank
		t.alpha = lora.Alpha
	}
	defaultRate := adapterRate
	t.alpha = cmp.Or(t.alpha, 2*float64(t.rank))
	if t.everyWeight() {
		defaultRate = fullRate
		t.alpha = 0
	}
	if !given("lr") {
		t.lr = defaultRate
	}
	return t, nil
}

func (t target) everyWeight() bool { return t.rank == 0 }

// placeOn shards every weight that is trained on several devices, and frozen ones only if they are too large.
func (t *target) placeOn(runtime model.Runtime, arch *model.Config) {
	t.sharded = t.everyWeight() && runtime.Device.Mesh().Size() > 1 || train.ShouldShardFrozen(runtime, arch)
}

// batchTokens is the default of --max-batch-tokens.
func (t target) batchTokens(runtime model.Runtime, arch *model.Config) int {
	if t.sharded {
		return train.ShardedBatchTokens(runtime, arch, t.everyWeight())
	}
	return train.DefaultBatchTokens(runtime, arch)
}

func (t target) loadFrozen(runtime model.Runtime, dir string) (*model.Model, error) {
	if t.sharded {
		return runtime.LoadSharded(dir)
	}
	return runtime.Load(dir)
}

// load puts weights on the device, to be trained. Seed is for a new adapter.
func (t target) load(runtime model.Runtime, weights policy.Weights, seed int64) (*model.Model, error) {
	if t.everyWeight() {
		return modeldir.Stored{Dir: weights.Model.Dir, Adapter: weights.Adapter}.LoadMerged(runtime)
	}
	m, err := t.loadFrozen(runtime, weights.Model.Dir)
	if err != nil {
		return nil, err
	}
	if weights.Adapter == "" {
		return m, adapter.NewLoRA(m.Config, t.rank, t.alpha, seed).AttachTo(m, graph.F32)
	}
	return m, adapter.Load(m, weights.Adapter, true)
}

// loadReference returns the policy that a run began from. Under a new adapter it takes no memory of its own.
func (t target) loadReference(trained *model.Model, base policy.Weights) (*model.Model, error) {
	if !t.everyWeight() && base.Adapter == "" {
		return trained.WithoutAdapter(), nil
	}
	m, err := t.loadFrozen(trained.Runtime, base.Model.Dir)
	if err != nil {
		return nil, err
	}
	const trainable = false
	return m, adapter.Load(m, base.Adapter, trainable)
}

// save writes m's trained weights to a folder: the adapter, or the whole model under full fine-tuning.
// The model's weights may be sharded, so they come from read.
func (t target) save(add folder.Writer, m *model.Model, base adapter.Base, read func(string) ([]byte, error)) error {
	if t.everyWeight() {
		return modeldir.Save(add, m, read)
	}
	return adapter.Save(add, m, base)
}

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

// A headKind says what the trained model puts out. The loss decides it.
type headKind string

const (
	languageHead headKind = ""
	rewardHead   headKind = policy.RewardModelHead
	valueHead    headKind = policy.CriticHead
)

// A target is what the run trains: every weight, a new LoRA, or the adapter that it starts from.
type target struct {
	rank  int // 0 means full fine-tuning
	alpha float64
	lr    float64
	head  headKind
	// modules is the list for [adapter.ChooseLoRA], or "" if no LoRA is trained.
	modules string
	// prefixes is the pool of soft prefixes that the run starts from, if that is its adapter.
	prefixes adapter.SoftPrefixes
	// sharded spreads the model's own weights, trained or frozen, over the devices.
	sharded bool
}

// chooseTarget fills in the defaults that depend on start, which is the adapter in startDir, or nil.
func chooseTarget(
	c Config, head headKind, start adapter.Adapter, startDir string, given func(flag string) bool,
) (target, error) {
	t := target{rank: c.LoRARank, alpha: c.LoRAAlpha, lr: c.LR, head: head, prefixes: adapter.PrefixesOf(start)}
	if t.prefixes.Count > 0 && head != languageHead {
		return t, fmt.Errorf("%s holds soft prefixes, with which no %s can be trained", startDir, head)
	}
	if t.prefixes.Count > 0 && (given("lora-rank") || given("lora-alpha")) {
		return t, fmt.Errorf("%s holds soft prefixes, and only those are trained; leave out --lora-rank and --lora-alpha",
			startDir)
	}
	if lora, isLoRA := adapter.BodyOf(start).(adapter.LoRA); isLoRA && t.rank > 0 {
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
		return t.loadEveryWeight(runtime, weights.Stored())
	}
	m, err := t.loadFrozen(runtime, weights.Model.Dir)
	if err != nil {
		return nil, err
	}
	return m, t.adapt(m, weights, seed)
}

func (t target) loadEveryWeight(runtime model.Runtime, stored modeldir.Stored) (*model.Model, error) {
	if t.head == languageHead {
		return stored.LoadMerged(runtime)
	}
	head, err := stored.ScalarHead(t.head == valueHead)
	if err != nil {
		return nil, err
	}
	return stored.LoadMergedWith(runtime, head)
}

// adapt gives a frozen model the adapter that is to be trained: that of weights, or a new one.
func (t target) adapt(m *model.Model, weights policy.Weights, seed int64) error {
	stored, err := adapter.Read(weights.Adapter, m.Config)
	if err != nil {
		return err
	}
	if stored, err = t.withModules(stored, m.Config, seed); err != nil {
		return err
	}
	if t.head != languageHead {
		head, err := weights.Stored().ScalarHead(t.head == valueHead)
		if err != nil {
			return err
		}
		stored = stored.WithClassifier(head.Classifier, head.Tensors)
	}
	return stored.AttachTo(m, graph.F32)
}

// describe says what is trained in m, for the log.
func (t target) describe(m *model.Model) string {
	if t.everyWeight() {
		return "every weight"
	}
	return fmt.Sprint(m.Adapter)
}

// A sharedTarget is the part of a target that rank 0 sends to the other ranks.
type sharedTarget struct {
	Rank    int
	Alpha   float64
	Modules string
	Head    headKind
	Sharded bool
}

func (t target) shared() sharedTarget {
	return sharedTarget{Rank: t.rank, Alpha: t.alpha, Modules: t.modules, Head: t.head, Sharded: t.sharded}
}

func (s sharedTarget) target() target {
	return target{rank: s.Rank, alpha: s.Alpha, modules: s.Modules, head: s.Head, sharded: s.Sharded}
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

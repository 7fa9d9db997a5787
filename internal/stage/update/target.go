package update

import (
	"cmp"
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/modeldir"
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

// load puts weights on the device, to be trained. Seed is for a new adapter.
func (t target) load(runtime model.Runtime, weights policy.Weights, seed int64) (*model.Model, error) {
	if t.everyWeight() {
		return modeldir.Stored{Dir: weights.Model.Dir, Adapter: weights.Adapter}.LoadMerged(runtime)
	}
	m, err := runtime.Load(weights.Model.Dir)
	if err != nil {
		return nil, err
	}
	if weights.Adapter == "" {
		return m, adapter.NewLoRA(m.Config, t.rank, t.alpha, seed).AttachTo(m, graph.F32)
	}
	return m, adapter.Load(m, weights.Adapter, true)
}

// save writes m's trained weights to a folder: the adapter, or the whole model under full fine-tuning.
func (t target) save(add folder.Writer, m *model.Model, base adapter.Base) error {
	if t.everyWeight() {
		return modeldir.Save(add, m)
	}
	return adapter.Save(add, m, base)
}

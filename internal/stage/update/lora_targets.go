package update

// This file resolves --lora-targets.

import (
	"errors"
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
)

// chooseModules sets the modules that LoRA adapts, from the flag's list or from start, the adapter that training
// begins with. It spells the list in one way, so that a resumed run can compare it.
func (t *target) chooseModules(list string, wasGiven bool, arch *model.Config, start adapter.Adapter) error {
	if t.everyWeight() || t.prefixes.Count > 0 {
		if wasGiven && list != adapter.AllTargets {
			return errors.New("--lora-targets chooses among LoRA's modules, and this run trains every weight or soft prefixes")
		}
		return nil
	}
	asked, err := adapter.ChooseLoRA(arch, t.rank, t.alpha, list)
	if err != nil {
		return fmt.Errorf("--lora-targets: %w", err)
	}
	t.modules = asked.TargetList(arch)
	lora, startsFromLoRA := adapter.BodyOf(start).(adapter.LoRA)
	if !startsFromLoRA {
		return nil
	}
	own := lora.TargetList(arch)
	if wasGiven && own != t.modules {
		return fmt.Errorf("the adapter that training starts from has the targets %s, and goes on with them; "+
			"leave out --lora-targets", own)
	}
	t.modules = own
	return nil
}

// withModules returns the adapter to train: the stored one, or a new LoRA if there is none.
// A LoRA cannot gain or lose modules in the middle of a run, not even under --allow-changes.
func (t target) withModules(stored adapter.Stored, arch *model.Config, seed int64) (adapter.Stored, error) {
	if stored.Adapter == nil {
		lora, err := adapter.ChooseLoRA(arch, t.rank, t.alpha, t.modules)
		return lora.Initialize(arch, seed), err
	}
	lora, isLoRA := adapter.BodyOf(stored.Adapter).(adapter.LoRA)
	if isLoRA && lora.TargetList(arch) != t.modules {
		return stored, fmt.Errorf("the run's adapter has the targets %s, and cannot change to --lora-targets %s",
			lora.TargetList(arch), t.modules)
	}
	return stored, nil
}

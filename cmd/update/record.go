package main

import (
	"fmt"
	"maps"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// describe is what this pipeline wants in run.json.
func (u *updater) describe(at place) (run.Info, error) {
	base := u.source.Base
	info := run.Info{
		Model: base.Model.Name, Revision: base.Model.Revision, Adapter: base.Adapter, Steps: at.steps,
		Unnumbered: !at.numbered,
		Fixed:      u.mathematics(), MayChange: u.allowChanges, Stages: map[string]map[string]any{},
	}
	for _, stage := range u.stage.Stages() {
		name := stage.Name
		for n := 2; info.Stages[name] != nil; n++ {
			name = run.StageKey(stage.Name, n)
		}
		info.Stages[name] = maps.Clone(stage.Settings)
		delete(info.Stages[name], cli.FixedKey)
		// Rows without steps come from a loop of the user's own, which may vary as it likes.
		if at.numbered {
			for key, value := range cli.FixedSettings(stage) {
				info.Fixed[name+" "+key] = value
			}
		}
	}
	for name, value := range info.Fixed {
		info.Fixed[name] = redact.Fixed(name, value)
	}
	identity, err := base.Identity()
	maps.Copy(info.Fixed, identity)
	return info, err
}

// chosen is what was picked from the machine.
func (u *updater) chosen() map[string]string {
	return map[string]string{
		"dtype":            string(u.engine.DType),
		"kernels":          u.engine.Kernels,
		"devices":          strconv.Itoa(u.devices),
		"max-batch-tokens": strconv.Itoa(train.BatchTokens(u.engine, u.config)),
	}
}

// checkSampler refuses steps that are drawn from another run's policies, as they would be trained on as
// this run's own. That is meant only with one fixed version, or where update picks a role's rows.
func (u *updater) checkSampler(want run.Info, at place) error {
	sample := want.Stages["sample"]
	if !u.stage.Live() || !at.numbered || !cli.NamesOtherRun(sample, u.options.run) {
		return nil
	}
	version, _ := sample["policy"].(string)
	followsRun := want.Fixed["sample weights"] == "of the run" && version == ""
	if !followsRun || len(u.where) > 0 || u.allowChanges {
		return nil
	}
	return fmt.Errorf("sample takes its weights from the run %s, so it would not see those written to %s; "+
		"give both the same --run, or give sample --policy to learn from one version of the other run", sample["run"], u.options.run)
}

// warnOfMismatches names what is allowed but seldom meant.
func (u *updater) warnOfMismatches(want run.Info, at place) {
	for _, key := range []string{"dtype", "kernels", "devices"} {
		if first, now := u.source.Info.Chosen[key], want.Chosen[key]; first != now {
			u.stage.Warnf("the run began with %s %s and goes on with %s, so it will differ from an unbroken one by rounding", key, first, now)
		}
	}
	if info := u.source.Info; u.schedule != "constant" && info.Steps > info.Horizon {
		u.stage.Notef("--schedule %s now spans %d steps, not the %d that were planned first", u.schedule, info.Steps, info.Horizon)
	}
	if u.stage.Live() && cli.NamesOtherRun(want.Stages["sample"], u.options.run) {
		theirs := want.Stages["sample"]["run"]
		u.stage.Warnf("sample takes its weights from the run %s, so it will not see those written to %s; give both the same --run", theirs, u.options.run)
	}
	if at.numbered && want.Stages["prompts"] == nil && u.stage.Live() {
		u.stage.Warnf("the rows do not carry the settings of prompts, so a resume cannot check its data; "+
			"a stage of your own should pass on the metadata, or the column %s", format.StagesColumn)
	}
}

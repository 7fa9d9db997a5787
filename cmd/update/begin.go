package main

import (
	"cmp"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// started is when the first step began, as near as update can tell.
var started = time.Now()

// The default learning rates. An adapter needs about ten times the rate that suits every weight.
const (
	adapterRate = 1e-5
	fullRate    = 1e-6
)

// updater is the stage's state from its first row on.
type updater struct {
	*options
	stage  *cli.Stage
	source policy.Source
	config *model.Config
	engine model.Engine
	run    *run.Trainer

	initial *model.Model // version 0, if it was loaded before the run was created

	// These are loaded when they are first needed.
	trainer   *train.Trainer
	reference *model.Model
	text      func() (*policy.Text, error)

	unsaved bool // the weights have moved since the last commit
	clock   clock
}

// newUpdater finds the base model, and the defaults that depend on it.
func newUpdater(s *cli.Stage, o *options) (u *updater, err error) {
	u = &updater{options: o, stage: s, clock: clock{last: started}}
	finder := policy.StageFinder(s)
	if u.source, err = finder.Find(policy.Choice{Model: o.model, Run: o.run, ModelFromFlag: true, NewBase: o.allowChanges}); err != nil {
		return nil, err
	}
	u.text = sync.OnceValues(func() (*policy.Text, error) { return u.source.Text(o.templateArgs) })
	base := u.source.Base
	if u.config, err = model.ReadConfig(base.Model.Dir); err != nil {
		return nil, err
	}
	return u, u.settleDefaults()
}

// begin takes hold of the run.
func begin(s *cli.Stage, o *options, rows *format.Batch) (*updater, error) {
	at, err := readPlace(rows)
	if err != nil {
		return nil, err
	}
	u, err := newUpdater(s, o)
	if err != nil {
		return nil, err
	}
	if o.schedule != "constant" && cmp.Or(u.source.Info.Horizon, at.steps) == 0 {
		return nil, fmt.Errorf("--schedule %s needs to know how many steps there are; give prompts --steps", o.schedule)
	}
	if err := u.checkBase(); err != nil {
		return nil, err
	}
	if u.engine, err = model.OpenEngine(o.device, u.source.DType(o.dtype), o.devices); err != nil {
		return nil, err
	}
	if !run.Dir(o.run).IsRun() {
		if err := u.checkStart(rows, at); err != nil {
			return nil, err
		}
	}
	info, err := u.describe(at)
	if err != nil {
		return nil, err
	}
	if err := u.checkSampler(info, at); err != nil {
		return nil, err
	}
	info.Chosen = u.chosen()
	if note, waits := run.Dir(o.run).Contested(); waits {
		s.Notef("%s", note)
	}
	o.saving.FullModel = o.rank == 0
	o.saving.Lag = at.lag
	// A command that is refused must not pin the weights that it named.
	if _, err := run.Dir(o.run).Check(info); err != nil {
		return nil, err
	}
	if err := u.source.Base.Keep(s.Warnf); err != nil {
		return nil, err
	}
	if u.run, err = run.Dir(o.run).Begin(s.Context(), info, o.saving); err != nil {
		return nil, err
	}
	for _, note := range u.run.Notes() {
		s.Warnf("%s", note)
	}
	u.source.Info = u.run.Info()
	chosen, _ := strconv.Atoi(u.source.Info.Chosen["max-batch-tokens"])
	o.train.BatchTokens = cmp.Or(o.train.BatchTokens, max(chosen, 1))
	u.warnOfMismatches(info, at)
	return u, nil
}

// checkBase is for weights that come from another run. Those of this run are checked when it resumes.
func (u *updater) checkBase() error {
	if err := u.source.Base.CheckManifests(); err != nil || u.source.Info.Model != "" || u.allowChanges {
		return err
	}
	return u.source.CheckBase(u.source.Base)
}

// checkStart keeps rows or weights that cannot be trained on from creating a run, which would be bound to its model.
func (u *updater) checkStart(rows *format.Batch, at place) (err error) {
	if at.step > 0 {
		return gapError(rows, at.step, 0)
	}
	if _, err = u.readExamples(rows, at); err == nil {
		u.initial, err = u.loadModel(u.source.Base)
	}
	return err
}

// settleDefaults fills in the settings whose defaults depend on others, or on a starting adapter.
func (u *updater) settleDefaults() (err error) {
	if u.soft, err = u.source.Base.Soft(); err != nil {
		return err
	} else if u.soft.Count > 0 && (u.stage.Given("lora-rank") || u.stage.Given("lora-alpha")) {
		return fmt.Errorf("%s holds soft prefixes, and only those are trained; leave out --lora-rank and --lora-alpha", u.source.Base.Adapter)
	}
	if adapter := u.source.Base.Adapter; adapter != "" && u.rank > 0 && u.soft.Count == 0 {
		form, err := model.ReadLoRA(adapter)
		if err != nil {
			return err
		}
		if u.stage.Given("lora-rank") && u.rank != form.Rank || u.stage.Given("lora-alpha") && u.alpha != form.Alpha {
			return fmt.Errorf("the adapter %s has rank %d and alpha %g, and goes on with them; leave out --lora-rank and --lora-alpha", adapter, form.Rank, form.Alpha)
		}
		u.rank, u.alpha = form.Rank, form.Alpha
	}
	if u.train.Procedure.FullOnly && u.rank > 0 {
		return cli.Usagef("--procedure %s changes whole matrices; give --lora-rank 0", u.procedure)
	}
	lr := adapterRate
	u.alpha = cmp.Or(u.alpha, 2*float64(u.rank))
	if u.rank == 0 {
		lr = fullRate
		u.alpha = 0
	}
	if !u.stage.Given("lr") {
		u.lr = lr
	}
	return nil
}

func (u *updater) loadModel(weights policy.Weights) (*model.Model, error) {
	if u.rank == 0 {
		return u.engine.LoadTrainable(weights.Model.Dir, weights.Adapter)
	}
	m, err := u.engine.Load(weights.Model.Dir)
	if err != nil {
		return nil, err
	} else if weights.Adapter == "" {
		return m, m.NewAdapter(u.rank, u.alpha, u.train.Seed)
	}
	return m, m.LoadAdapter(weights.Adapter, true)
}

// loadTrainer loads the newest checkpoint, or the weights that the run starts from.
func (u *updater) loadTrainer() error {
	checkpoint, folder := u.run.Checkpoint()
	weights, err := u.source.Version(run.Policy{Folder: folder})
	if err != nil {
		return err
	}
	m := u.initial
	if m == nil || checkpoint != "" {
		if m, err = u.loadModel(weights); err != nil {
			return err
		}
	}
	what := fmt.Sprintf("an adapter of rank %d", u.rank)
	if u.rank == 0 {
		what, m.Dir = "every weight", u.source.Base.Model.Dir // Save copies the tokenizer from there, and a policy may be pruned
	} else if u.soft.Count > 0 {
		what = fmt.Sprintf("%d soft prefixes", u.soft.Count)
	}
	trainer, err := train.New(m, u.train)
	if err != nil {
		return err
	}
	if checkpoint != "" {
		if err := trainer.LoadOptimizer(checkpoint); err != nil {
			return err
		}
	}
	u.trainer = trainer
	u.stage.Notef("loaded policy %d of %s (%s) on %s, to train %s", u.run.Next(), u.options.run, weights, u.engine, what)
	return nil
}

// loadReference gives the base policy, for the KL term.
func (u *updater) loadReference() (_ *model.Model, err error) {
	switch {
	case u.reference != nil:
	case u.rank > 0 && u.source.Base.Adapter == "":
		u.reference = u.trainer.Model.WithoutAdapter()
	default:
		u.reference, err = u.source.Base.Load(u.engine, nil)
	}
	return u.reference, err
}

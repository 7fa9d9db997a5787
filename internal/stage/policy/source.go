// Package policy is what the stages that run a model share. A run stores one version of the weights, a policy, after
// each step, and version 0 is its base model. A [Finder] turns --model and --run into a [Source] of versions, a
// [Loader] keeps one version on a device, and [Text] and [Rollouts] turn rows into tokens.
package policy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/run"
)

// AverageFolder is the subfolder of a policy's folder in which update --ema stores the moving average of the weights.
const AverageFolder = "ema"

// HeadKey is the fixed setting that says what a run trains, unless that is a policy. These are its values.
const (
	HeadKey         = "the trained model"
	RewardModelHead = "reward model"
	CriticHead      = "critic"
)

// A Source locates every version of a stage's weights: the base model, and the run that holds the trained versions.
type Source struct {
	Base Weights  // version 0, before any training
	Run  run.Dir  // the run that holds versions 1 and up; empty if only Base is used
	Info run.Info // the contents of run.json; zero until update has created the run
	// OutsideRun is true if --model names weights that do not belong to --run, such as a teacher's. The stage then
	// ignores --run, and the versions that the rows ask for.
	OutsideRun bool
}

// A Choice holds the flags with which the user selects weights.
type Choice struct {
	Model, Run string
	// ModelFromFlag says that Model came from --model, and not from RLPIPE_MODEL.
	ModelFromFlag bool
	// PicksVersion says that --policy was given. If the flag --model names a run, --policy selects a version of that
	// run. If RLPIPE_MODEL names a run, that is only the starting point of Run, and --policy selects a version of Run.
	PicksVersion bool
	// ReplaceBase makes Model replace the run's recorded base model, for example after the model's folder has moved.
	ReplaceBase bool
	// InSteps says that the rows belong to the steps of a training pipeline.
	InSteps bool
}

// A Finder finds weights, and downloads them if they are not in the cache.
type Finder struct {
	Context  context.Context
	Progress func(line string)
}

// resolve refuses a model that cannot be run before it downloads the weights.
func (f Finder) resolve(name, revision string) (hub.Snapshot, error) {
	return hub.ResolveChecked(f.Context, name, revision, f.Progress, func(dir string) error {
		_, err := model.ReadConfig(dir)
		return err
	})
}

// Find works out which weights a choice means.
func (f Finder) Find(c Choice) (Source, error) {
	modelIsRun := c.Model != "" && run.Dir(c.Model).IsRun()
	switch {
	case modelIsRun && (c.Run == "" || SameFile(c.Model, c.Run)):
		return f.sourceOfRun(run.Dir(c.Model))
	case modelIsRun && c.PicksVersion && c.ModelFromFlag:
		source, err := f.sourceOfRun(run.Dir(c.Model))
		source.OutsideRun = true
		return source, err
	case c.Model == "" && run.Dir(c.Run).IsRun():
		return f.sourceOfRun(run.Dir(c.Run))
	case c.Model == "" && c.Run != "":
		return Source{}, fmt.Errorf("no model: the run %s has not begun, so give --model or set RLPIPE_MODEL", c.Run)
	case c.Model == "":
		return Source{}, errors.New("no model: give --model or set RLPIPE_MODEL")
	case c.Run == "" || !run.Dir(c.Run).IsRun():
		base, err := f.findByName(c.Model, "")
		return Source{Base: base, Run: run.Dir(c.Run)}, err
	default:
		return f.findModelAndRun(c)
	}
}

// findModelAndRun handles a choice that names both a model and an existing run. Usually the run began from that model.
func (f Finder) findModelAndRun(c Choice) (Source, error) {
	dir := run.Dir(c.Run)
	info, err := dir.Info()
	if err != nil {
		return Source{}, err
	}
	revision := ""
	if c.Model == info.Model { // use the run's recorded revision, even if the hub has a newer one
		revision = info.Revision
	}
	base, err := f.findByName(c.Model, revision)
	switch {
	case err != nil:
		return Source{}, err
	case base.isBaseOf(info):
		return f.sourceOfRun(dir)
	case c.ReplaceBase:
		return Source{Base: base, Run: dir, Info: info}, nil
	case c.ModelFromFlag:
		return Source{Base: base, OutsideRun: true}, nil
	}
	return Source{}, fmt.Errorf("RLPIPE_MODEL is %s, but the run %s began from %s; unset one of them, "+
		"give --model to use that model without the run, or set RLPIPE_ALLOW_CHANGES=1 to go on with it "+
		"(in a recipe, ALLOW_CHANGES=yes)",
		c.Model, c.Run, baseOf(info))
}

// Join loads the run's Info, if update has created the run since Find was called. It refuses a run that began from
// other weights than s.Base, because that run's adapters would load without an error on any model of the same shape.
func (s *Source) Join() error {
	if s.Info.Model != "" {
		return nil
	}
	info, err := s.Run.Info()
	if err != nil {
		return err
	}
	if !s.Base.isBaseOf(info) {
		return fmt.Errorf("update began the run %s from %s, not %s; give both stages the same model, and a new --run",
			s.Run, baseOf(info), s.Base)
	}
	s.Info = info
	return nil
}

// SameFile reports whether two names are equal, or lead to one file or folder.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (f Finder) sourceOfRun(dir run.Dir) (Source, error) {
	info, err := dir.Info()
	if err != nil {
		return Source{}, err
	}
	snapshot, err := f.resolve(info.Model, info.Revision)
	if err != nil {
		return Source{}, fmt.Errorf("the base model of %s: %w", dir, err)
	}
	return Source{Base: Weights{snapshot, info.Adapter}, Run: dir, Info: info}, nil
}

// findByName returns the weights that name stands for: a model, an adapter with its base model, or a run's latest
// version.
func (f Finder) findByName(name, revision string) (Weights, error) {
	if dir := run.Dir(name); dir.IsRun() {
		source, err := f.sourceOfRun(dir)
		if err != nil {
			return Weights{}, err
		}
		latest, err := dir.Resolve("latest")
		if err != nil {
			return Weights{}, err
		}
		return source.Version(latest)
	}
	snapshot, err := f.resolve(name, revision)
	if err != nil {
		return Weights{}, err
	}
	// RUN/latest is a symbolic link that changes at each step. Resolve it, so that a new run has a fixed starting
	// point.
	if snapshot.Revision == "" && run.Dir(filepath.Dir(snapshot.Dir)).IsRun() {
		if snapshot.Dir, err = filepath.EvalSymlinks(snapshot.Dir); err != nil {
			return Weights{}, err
		}
		snapshot.Name = snapshot.Dir
	}
	if !adapter.Exists(snapshot.Dir) {
		return Weights{Model: snapshot}, nil
	}
	base, err := adapter.BaseOf(snapshot.Dir)
	if err != nil {
		return Weights{}, err
	}
	weights := Weights{Adapter: snapshot.Dir}
	if weights.Model, err = f.resolve(base.Name, base.Revision); err != nil {
		return Weights{}, fmt.Errorf("the base model of the adapter %s: %w", name, err)
	}
	return weights, nil
}

// Version returns the weights of one version of the run.
func (s Source) Version(p run.Policy) (Weights, error) {
	if p.Folder == "" {
		return s.Base, nil
	}
	folder, err := filepath.Abs(p.Folder)
	if adapter.Exists(folder) {
		return Weights{s.Base.Model, folder}, err
	}
	return Weights{Model: hub.Snapshot{Dir: folder, Name: folder}}, err
}

// DType resolves a --dtype of "auto" to the type that the run began with, if it has begun.
func (s Source) DType(flag string) string {
	if chosen := s.Info.Chosen["dtype"]; chosen != "" && flag == "auto" {
		return chosen
	}
	return flag
}

// Today returns the date that chat templates see. In a run it is the day on which the run began, so that a resumed run
// renders the same prompts.
func (s Source) Today() time.Time {
	day, err := time.Parse(time.DateOnly, s.Info.Date)
	if err != nil {
		return time.Now().UTC().Truncate(24 * time.Hour)
	}
	return day
}

// Package policy is what the stages that run a model share. A [Finder] turns --model and --run into a [Source] of
// versions, a [Loader] keeps one of those on a device, and [Text] and [Rollouts] turn rows into tokens.
package policy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/run"
)

// AverageFolder is where a policy's folder holds the moving average of the weights, if update keeps one.
const AverageFolder = "ema"

// A Source is where a stage's weights come from.
type Source struct {
	Base Weights  // version 0
	Run  run.Dir  // has the later versions; empty if there are none to be had
	Info run.Info // zero until the run exists
	// Foreign says that --model named something other than the base model of --run, which is then left alone.
	Foreign bool
}

// A Choice is the weights that the user asked for.
type Choice struct {
	Model, Run string
	// ModelFromFlag says that Model came from --model, and not from RLPIPE_MODEL.
	ModelFromFlag bool
	// PicksVersion says that --policy was given. If --model names a run, it then means a version of that run.
	// A run in RLPIPE_MODEL is only what Run began from.
	PicksVersion bool
	// NewBase has Model take the place of the run's base model, as when its folder has moved.
	NewBase bool
	// InSteps says that the rows belong to the steps of a training pipeline.
	InSteps bool
}

// A Finder finds weights, and downloads them if it must.
type Finder struct {
	Context  context.Context
	Progress func(line string)
}

// Find works out which weights a choice means.
func (f Finder) Find(c Choice) (Source, error) {
	modelIsRun := c.Model != "" && run.Dir(c.Model).IsRun()
	switch {
	case modelIsRun && (c.Run == "" || SameFile(c.Model, c.Run)):
		return f.ofRun(run.Dir(c.Model))
	case modelIsRun && c.PicksVersion && c.ModelFromFlag:
		source, err := f.ofRun(run.Dir(c.Model))
		source.Foreign = true
		return source, err
	case c.Model == "" && run.Dir(c.Run).IsRun():
		return f.ofRun(run.Dir(c.Run))
	case c.Model == "" && c.Run != "":
		return Source{}, fmt.Errorf("no model: the run %s has not begun, so give --model or set RLPIPE_MODEL", c.Run)
	case c.Model == "":
		return Source{}, errors.New("no model: give --model or set RLPIPE_MODEL")
	case c.Run == "" || !run.Dir(c.Run).IsRun():
		base, err := f.named(c.Model, "")
		return Source{Base: base, Run: run.Dir(c.Run)}, err
	default:
		return f.besideRun(c)
	}
}

// besideRun is for a choice of both a model and a run that exists. As a rule, the run began from that model.
func (f Finder) besideRun(c Choice) (Source, error) {
	dir := run.Dir(c.Run)
	info, err := dir.Info()
	if err != nil {
		return Source{}, err
	}
	revision := ""
	if c.Model == info.Model { // the run stays with its revision when the hub moves on
		revision = info.Revision
	}
	base, err := f.named(c.Model, revision)
	switch {
	case err != nil:
		return Source{}, err
	case base.isBaseOf(info):
		return f.ofRun(dir)
	case c.NewBase:
		return Source{Base: base, Run: dir, Info: info}, nil
	case c.ModelFromFlag:
		return Source{Base: base, Foreign: true}, nil
	}
	return Source{}, fmt.Errorf("RLPIPE_MODEL is %s, but the run %s began from %s; unset one of them, "+
		"give --model to use that model without the run, or set RLPIPE_ALLOW_CHANGES=1 to go on with it",
		c.Model, c.Run, baseOf(info))
}

// Join reads a run that update has created since Find. That must have begun from the same weights,
// because its adapters would also load on another model of the same shape.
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

func (f Finder) ofRun(dir run.Dir) (Source, error) {
	info, err := dir.Info()
	if err != nil {
		return Source{}, err
	}
	snapshot, err := hub.Resolve(f.Context, info.Model, info.Revision, f.Progress)
	if err != nil {
		return Source{}, fmt.Errorf("the base model of %s: %w", dir, err)
	}
	return Source{Base: Weights{snapshot, info.Adapter}, Run: dir, Info: info}, nil
}

// named finds a model, an adapter with its model, or the latest version of a run.
func (f Finder) named(name, revision string) (Weights, error) {
	if dir := run.Dir(name); dir.IsRun() {
		source, err := f.ofRun(dir)
		if err != nil {
			return Weights{}, err
		}
		latest, err := dir.Resolve("latest")
		if err != nil {
			return Weights{}, err
		}
		return source.Version(latest)
	}
	snapshot, err := hub.Resolve(f.Context, name, revision, f.Progress)
	if err != nil {
		return Weights{}, err
	}
	// RUN/latest is a link that moves; a run that starts from it must not move with it.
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
	if weights.Model, err = hub.Resolve(f.Context, base.Name, base.Revision, f.Progress); err != nil {
		return Weights{}, fmt.Errorf("the base model of the adapter %s: %w", name, err)
	}
	return weights, nil
}

// Version is the weights of one version of the run.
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

// Today is the date that chat templates see. It stays the day on which the run began, so that a resume sees the same.
func (s Source) Today() time.Time {
	day, err := time.Parse(time.DateOnly, s.Info.Date)
	if err != nil {
		return time.Now().UTC().Truncate(24 * time.Hour)
	}
	return day
}

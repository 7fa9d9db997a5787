// Package policy turns --model, --run and a version into weights on a device, and rows into tokens.
package policy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/run"
)

// Weights is a model on disk, with the folder of an adapter or without.
type Weights struct {
	Model   hub.Snapshot
	Adapter string
}

func (w Weights) String() string {
	if w.Adapter != "" {
		return fmt.Sprintf("%s with the adapter %s", w.Model.Name, w.Adapter)
	}
	return w.Model.Name
}

// Soft is the pool of soft prefixes that the weights have, if any.
func (w Weights) Soft() (model.Soft, error) {
	if w.Adapter == "" {
		return model.Soft{}, nil
	}
	form, err := model.ReadLoRA(w.Adapter)
	return form.Soft, err
}

// AverageFolder is where a policy's folder holds the moving average of the weights, if update keeps one.
const AverageFolder = "ema"

// Source is where a stage's weights come from.
type Source struct {
	Base Weights  // version 0
	Run  run.Dir  // has the later versions; empty if there are none to be had
	Info run.Info // zero until the run exists
	// Foreign says that --model named something other than the base model of --run, which is then left alone.
	Foreign bool
}

// Choice is what the user asked for.
type Choice struct {
	Model, Run    string
	ModelFromFlag bool
	// PicksVersion says that --policy was given. If the flag --model names a run, it then means a version of that run.
	// A run in the variable is only what Run began from.
	PicksVersion bool
	// NewBase has Model take the place of the run's base model, as when its folder has moved.
	NewBase bool
	// InSteps says that the rows belong to the steps of a training pipeline.
	InSteps bool
}

// Finder finds weights, and downloads them if it must.
type Finder struct {
	Context  context.Context
	Progress func(line string)
}

// Find settles which weights a choice means.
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
	}

	source := Source{Run: run.Dir(c.Run)}
	if c.Run == "" || !source.Run.IsRun() {
		var err error
		source.Base, err = f.named(c.Model, "")
		return source, err
	}
	info, err := source.Run.Info()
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
	case base.began(info):
		return f.ofRun(source.Run)
	case c.NewBase:
		return Source{Base: base, Run: source.Run, Info: info}, nil
	case c.ModelFromFlag:
		return Source{Base: base, Foreign: true}, nil
	}
	return Source{}, fmt.Errorf("RLPIPE_MODEL is %s, but the run %s began from %s; unset one of them, give --model to use that model without the run, or set RLPIPE_ALLOW_CHANGES=1 to go on with it",
		c.Model, c.Run, baseOf(info))
}

func baseOf(info run.Info) Weights { return Weights{hub.Snapshot{Name: info.Model}, info.Adapter} }

func (w Weights) began(info run.Info) bool {
	return SameFile(w.Model.Name, info.Model) && w.Model.Revision == info.Revision && SameFile(w.Adapter, info.Adapter)
}

// Join reads a run that was created after Find. It must have begun from the same weights: its
// adapters would also load on another model of the same shape.
func (s *Source) Join() error {
	if s.Info.Model != "" {
		return nil
	}
	info, err := s.Run.Info()
	if err != nil {
		return err
	} else if !s.Base.began(info) {
		return fmt.Errorf("update began the run %s from %s, not %s; give both stages the same model, and a new --run", s.Run, baseOf(info), s.Base)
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
	if !model.IsAdapter(snapshot.Dir) {
		return Weights{Model: snapshot}, nil
	}
	base, revision, err := model.AdapterBase(snapshot.Dir)
	if err != nil {
		return Weights{}, err
	}
	weights := Weights{Adapter: snapshot.Dir}
	if weights.Model, err = hub.Resolve(f.Context, base, revision, f.Progress); err != nil {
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
	if model.IsAdapter(folder) {
		return Weights{s.Base.Model, folder}, err
	}
	return Weights{Model: hub.Snapshot{Dir: folder, Name: folder}}, err
}

// DType settles "auto" by what the run chose, if it has.
func (s Source) DType(flag string) string {
	if chosen := s.Info.Chosen["dtype"]; chosen != "" && flag == "auto" {
		return chosen
	}
	return flag
}

// Today is the date that chat templates see.
func (s Source) Today() time.Time {
	day, err := time.Parse(time.DateOnly, s.Info.Date)
	if err != nil {
		return time.Now().UTC().Truncate(24 * time.Hour)
	}
	return day
}

// Load puts the weights on the device, to be run. It takes over previous, which may be nil, and
// keeps its model if only the adapter differs.
func (w Weights) Load(engine model.Engine, previous *model.Model) (*model.Model, error) {
	m := previous
	if m == nil || m.Dir != w.Model.Dir {
		if m != nil {
			m.Free()
		}
		var err error
		if m, err = engine.Load(w.Model.Dir); err != nil {
			return nil, err
		}
	}
	return m, m.LoadAdapter(w.Adapter, false)
}

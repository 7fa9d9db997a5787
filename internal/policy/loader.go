package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/internal/model"
	"github.com/rlpipe/rlpipe/internal/run"
)

// A Loader keeps one version of a source's weights on a device, to be run.
type Loader struct {
	Source
	Config *model.Config
	Engine model.Engine

	finder   Finder
	pinned   bool       // rows do not choose their version
	fallback run.Policy // for rows that name no version, and for all if pinned
	model    *model.Model
	loaded   int64
}

// Loader finds the weights of a choice and opens a device. Version is --policy.
func (f Finder) Loader(c Choice, version, device, dtype string) (l *Loader, err error) {
	l, c.PicksVersion = &Loader{finder: f}, version != ""
	if l.Source, err = f.Find(c); err != nil {
		return nil, err
	}
	if l.pinned = version != "" || l.Foreign; l.Run != "" {
		if l.fallback, err = l.Run.Resolve(cmp.Or(version, "latest")); err != nil {
			return nil, err
		}
	} else if !slices.Contains([]string{"", "base", "latest", "0"}, version) {
		return nil, fmt.Errorf("--policy %s names a version of a run, and %s is not used with one; give --run", version, l.Base)
	}
	if l.Config, err = model.ReadConfig(l.Base.Model.Dir); err != nil {
		return nil, err
	}
	l.Engine, err = model.OpenEngine(device, l.DType(dtype))
	return l, err
}

// VersionFor is the version that serves a row with this policy, or with none.
func (l *Loader) VersionFor(asked int64, absent bool) int64 {
	if absent || l.pinned {
		return l.fallback.Version
	}
	return asked
}

// Load puts a version on the device in place of the one before, and waits for it if update has yet to write it.
func (l *Loader) Load(version int64) (_ *model.Model, err error) {
	if l.model != nil && l.loaded == version {
		return l.model, nil
	}
	found := l.fallback
	if version != found.Version {
		if l.Run == "" {
			return nil, fmt.Errorf("the rows ask for policy %d, but no run is set; give --run or set RLPIPE_RUN, or give --policy base", version)
		}
		if found, err = l.Run.Wait(l.finder.Context, version, l.finder.Progress); err != nil {
			return nil, err
		}
	}
	if version > 0 {
		if err := l.Join(); err != nil {
			return nil, err
		}
	}
	weights, err := l.Version(found)
	if err != nil {
		return nil, err
	}
	first := l.model == nil
	if l.model, err = weights.Load(l.Engine, l.model); err != nil {
		return nil, err
	}
	if l.loaded = version; first {
		name := weights.String()
		if l.Run != "" {
			name = fmt.Sprintf("policy %d of %s (%s)", version, l.Run, name)
		}
		l.finder.Progress(fmt.Sprintf("loaded %s on %s", name, l.Engine))
	}
	return l.model, nil
}

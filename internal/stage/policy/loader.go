package policy

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// A Loader keeps one version of a source's weights on a device, to be run.
type Loader struct {
	Source
	Config  *model.Config
	Runtime model.Runtime        // set by Open
	Soft    adapter.SoftPrefixes // the pool of version 0, which is empty unless that is its adapter
	// Average has it load each version's moving average in place of the version itself.
	Average bool

	finder Finder
	waited func(time.Duration) // is told how long it waited for update
	warnf  func(format string, args ...any)

	pinned   bool       // rows do not choose their version
	fallback run.Policy // for rows that name no version, and for all rows if pinned
	model    *model.Model
	loaded   int64 // the version of model

	waiter      *run.Waiter
	inSteps     bool        // the rows belong to the steps of a run
	feedsUpdate bool        // and they are on their way to its update
	rowsChoose  atomic.Bool // some row has named its version

	baseChecked  bool   // the base model was compared with the run's record of it, or need not be
	checkedModel string // the folder that was last compared with its manifest
}

// StageFinder reports its progress as the stage's notes.
func StageFinder(s *cli.Stage) Finder {
	return Finder{Context: s.Context(), Progress: func(line string) { s.Notef("%s", line) }}
}

// StageLoader finds the weights that a stage's flags name, for its first rows.
// Name is --model, dir is --run, and version is --policy.
func StageLoader(s *cli.Stage, name, dir, version string, allowChanges bool, first *format.Batch) (*Loader, error) {
	c := Choice{Model: name, Run: dir, ModelFromFlag: s.Given("model"), InSteps: first.Has(format.Step.Name())}
	// RLPIPE_ALLOW_CHANGES alone must not make a teacher the run's new base.
	c.NewBase = allowChanges && (!c.ModelFromFlag || s.Given("allow-changes"))
	if version == "" && ModelBeatsRun(s, name, dir, first) {
		if run.Dir(dir).IsRun() && !c.InSteps {
			s.Notef("--model is used as it is; add --run %s for that run's latest policy", dir)
		}
		c.Run = ""
		version = "latest"
	}
	l, err := NewLoader(s, c, version)
	if err != nil {
		return nil, err
	}
	l.Foreign = l.Foreign || c.Run != dir
	l.baseChecked = allowChanges
	if !l.Foreign && l.Run != "" {
		s.Fix("weights", "of the run")
		return l, nil
	}
	s.Fix("weights", "from outside the run")
	if c.InSteps {
		err = l.fixOutsideWeights(s)
	}
	return l, err
}

// fixOutsideWeights is for weights such as a teacher's. A resume must not go on with others,
// and the run that they belong to must not prune them.
func (l *Loader) fixOutsideWeights(s *cli.Stage) error {
	weights, err := l.Version(l.fallback)
	if err != nil {
		return err
	}
	if s.Live() {
		if err := weights.Keep(s.Warnf); err != nil {
			return err
		}
	}
	fingerprint, err := weights.Stored().Fingerprint()
	s.Fix("model", "of fingerprint "+fingerprint)
	return err
}

// ModelBeatsRun reports whether the flag --model is to be used as it is, although RLPIPE_RUN names a
// run that may have begun from it. Only the rows of a step that is being trained still follow the run.
func ModelBeatsRun(s *cli.Stage, name, dir string, first *format.Batch) bool {
	if dir == "" || !s.Given("model") || s.Given("run") || SameFile(name, dir) {
		return false
	}
	steps := format.Step.Lookup(format.NewScanner(first)) // a column that cannot be read counts as missing
	if !steps.Has(0) {
		return true
	}
	committed, err := run.Dir(dir).Committed()
	return err == nil && !s.Live() && steps.Values[0] < committed
}

// NewLoader finds weights without recording them in the stage's settings. It is for a second model, such as a role's.
func NewLoader(s *cli.Stage, c Choice, version string) (l *Loader, err error) {
	f := StageFinder(s)
	l = &Loader{finder: f, waited: s.Waited, warnf: s.Warnf, inSteps: c.InSteps, feedsUpdate: c.InSteps && s.Live()}
	c.PicksVersion = version != ""
	if l.Source, err = f.Find(c); err != nil {
		return nil, err
	}
	l.waiter = l.Run.Waiter(l.feedsUpdate)
	l.pinned = version != "" || l.Foreign
	if l.Run != "" {
		if l.fallback, err = l.Run.Resolve(cmp.Or(version, "latest")); err != nil {
			return nil, err
		}
	} else if !slices.Contains([]string{"", "base", "latest", "0"}, version) {
		return nil, fmt.Errorf("--policy %s names a version of a run, and %s is not used with one; give --run",
			version, l.Base)
	}
	if l.Config, err = model.ReadConfig(l.Base.Model.Dir); err != nil {
		return nil, err
	}
	baseAdapter, err := adapter.Describe(l.Base.Adapter, l.Config)
	l.Soft = adapter.PrefixesOf(baseAdapter)
	return l, err
}

// OfBase returns a second loader that stays with version 0.
func (l *Loader) OfBase() *Loader {
	return &Loader{
		Source:      Source{Base: l.Base, Info: l.Info, Foreign: true},
		Config:      l.Config,
		Soft:        l.Soft,
		finder:      l.finder,
		waited:      l.waited,
		pinned:      true,
		baseChecked: true, // by l
	}
}

// Open takes the values of --device and --dtype. It comes before Load.
func (l *Loader) Open(device, dtype string) (err error) {
	l.Runtime, err = model.OpenRuntime(device, l.DType(dtype), 1)
	return err
}

// VersionFor returns the version that serves a row. Asked is the row's column policy, unless that is absent.
func (l *Loader) VersionFor(asked int64, absent bool) int64 {
	if absent || l.pinned {
		return l.fallback.Version
	}
	l.rowsChoose.Store(true)
	return asked
}

// Await finds a version's files, and waits for them if update has yet to write them.
func (l *Loader) Await(version int64) (_ Weights, err error) {
	found := l.fallback
	// After a kill, the latest policy may be one that the resumed run will write again.
	mayBeStale := l.inSteps && l.Run != "" && l.rowsChoose.Load()
	if version != found.Version || mayBeStale {
		if l.Run == "" {
			return Weights{}, fmt.Errorf("the rows ask for policy %d, but no run is set; "+
				"give --run or set RLPIPE_RUN, or give --policy base", version)
		}
		began := time.Now()
		defer func() { l.waited(time.Since(began)) }()
		if found, err = l.waiter.Wait(l.finder.Context, version, l.finder.Progress); err != nil {
			return Weights{}, err
		}
	}
	if version > 0 {
		if err := l.Join(); err != nil {
			return Weights{}, err
		}
	}
	if version > 0 && l.Average {
		found.Folder = filepath.Join(found.Folder, AverageFolder)
		if _, err := os.Stat(found.Folder); err != nil {
			return Weights{}, fmt.Errorf("policy %d of %s has no moving average; update --ema keeps one", version, l.Run)
		}
	}
	weights, err := l.Version(found)
	if err != nil {
		return Weights{}, err
	}
	return weights, l.check(weights)
}

// check compares weights with their manifests and with the run's record. It reads a base model only once.
func (l *Loader) check(w Weights) error {
	if w.Model.Dir != l.checkedModel {
		if err := run.CheckPolicy(w.Model.Dir); err != nil {
			return err
		}
		l.checkedModel = w.Model.Dir
	}
	if w.Adapter != "" {
		if err := run.CheckPolicy(w.Adapter); err != nil {
			return err
		}
	}
	if l.baseChecked || w.Model.Dir != l.Base.Model.Dir {
		return nil
	}
	l.baseChecked = true
	err := l.CheckBase(w)
	if err != nil && l.feedsUpdate && !l.Foreign {
		// update decides, as it may have been told to allow the change.
		l.warnf("%v", err)
		return nil
	}
	return err
}

// Load puts a version on the device in place of the one before.
func (l *Loader) Load(version int64) (*model.Model, error) {
	if l.model != nil && l.loaded == version {
		return l.model, nil
	}
	weights, err := l.Await(version)
	if err != nil {
		return nil, err
	}
	first := l.model == nil
	if l.model, err = weights.Load(l.Runtime, l.model); err != nil {
		return nil, err
	}
	l.loaded = version
	if first {
		name := weights.String()
		if l.Run != "" {
			name = fmt.Sprintf("policy %d of %s (%s)", version, l.Run, name)
		}
		l.finder.Progress(fmt.Sprintf("loaded %s on %s", name, l.Runtime))
	}
	return l.model, nil
}

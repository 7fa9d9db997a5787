package run

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	formatName    = "rlpipe-run"
	formatVersion = 1
)

// ErrNoRun says that a folder is absent or has no run.json of ours.
var ErrNoRun = errors.New("not a run directory")

// Info is what run.json says about a run.
type Info struct {
	// Model is the base model, as a hub name or an absolute path, and Revision
	// its commit on the hub. Adapter is the adapter that training started
	// from, if any. Together they are policy version 0.
	Model    string `json:"model"`
	Revision string `json:"revision,omitempty"`
	Adapter  string `json:"adapter,omitempty"`

	// Steps is how many steps are planned, or 0 when nobody has said.
	Steps int64 `json:"steps"`
	// Horizon is the length of schedules. It is the first plan, and stays when steps are added.
	Horizon int64 `json:"horizon"`
	// Date is "today" for chat templates, as YYYY-MM-DD. It defaults to the day the run began, in UTC.
	Date string `json:"date"`

	// Chosen holds what was picked from the machine and changes rounding, such
	// as "dtype". The first value of each key stays.
	Chosen map[string]string `json:"chosen,omitempty"`
	// Fixed holds what alters the mathematics, keyed as the user knows it
	// ("--lr"). A changed value is refused on resume; a new key is added.
	Fixed map[string]string `json:"fixed,omitempty"`
	// Stages holds each stage's most recent settings, for the record only.
	Stages map[string]map[string]any `json:"stages,omitempty"`
}

// record is the whole of run.json.
type record struct {
	Format  string `json:"format"`
	Version int    `json:"format_version"`
	Info
	// Checkpointed tells a run whose checkpoints were deleted, which must be
	// left alone, from one that was killed before its first, which starts again.
	Checkpointed bool `json:"checkpointed"`
}

// IsRun reports whether the folder is a run, even one that Info refuses as too new.
func (d Dir) IsRun() bool {
	data, err := os.ReadFile(d.path(infoFile))
	var head struct{ Format string }
	return err == nil && json.Unmarshal(data, &head) == nil && head.Format == formatName
}

// Info reads run.json. The error is [ErrNoRun] until update has created the run.
func (d Dir) Info() (Info, error) {
	r, err := d.readRecord()
	return r.Info, err
}

func (d Dir) readRecord() (record, error) {
	path := d.path(infoFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return record{}, fmt.Errorf("%s is %w: it has no %s", d, ErrNoRun, infoFile)
	}
	if err != nil {
		return record{}, err
	}
	// A field of the wrong type does not stop decoding, so a newer format is still named.
	var r record
	err = json.Unmarshal(data, &r)
	switch {
	case json.Valid(data) && r.Format != formatName:
		return record{}, fmt.Errorf("%s is %w: its %s belongs to another program", d, ErrNoRun, infoFile)
	case r.Version > formatVersion:
		return record{}, fmt.Errorf("%s has run format version %d and this rlpipe reads version %d; upgrade rlpipe", path, r.Version, formatVersion)
	case err == nil && (r.Version < 1 || r.Model == ""):
		err = errors.New("format_version or model is missing")
	}
	if err != nil {
		return record{}, fmt.Errorf("%s is damaged (%w); restore it or use another --run", path, err)
	}
	return r, nil
}

func (d Dir) writeRecord(r record) error {
	r.Format, r.Version = formatName, formatVersion
	return writeFile(d.path(infoFile), func(w io.Writer) error { return writeJSON(w, r) })
}

func writeJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

// merge returns the run.json for an update that wants one thing of a run that
// has another. A new run has the zero Info.
func merge(have, want Info, trained bool) (Info, error) {
	if have.Model != "" {
		// Refused even before the first step: sample has taken these from the old run.json.
		switch {
		case want.Model != have.Model:
			return Info{}, fmt.Errorf("its base model is %s, not %s", have.Model, want.Model)
		case want.Revision != "" && have.Revision != "" && want.Revision != have.Revision:
			return Info{}, fmt.Errorf("its base model is revision %s of %s, not %s", have.Revision, have.Model, want.Revision)
		case want.Adapter != have.Adapter:
			return Info{}, fmt.Errorf("its starting adapter is %s, not %s", cmp.Or(have.Adapter, "none"), cmp.Or(want.Adapter, "none"))
		}
	}
	if !trained {
		// Nothing depends on the settings of an attempt that saved nothing.
		have = Info{Revision: have.Revision, Date: have.Date}
	}
	var changed []string
	for _, key := range slices.Sorted(maps.Keys(want.Fixed)) {
		if old, ok := have.Fixed[key]; ok && !sameSetting(old, want.Fixed[key]) {
			changed = append(changed, fmt.Sprintf("%s %s (now %s)", key, old, want.Fixed[key]))
		}
	}
	if changed != nil {
		return Info{}, fmt.Errorf("it was trained with %s", strings.Join(changed, ", "))
	}
	return Info{
		Model:    want.Model,
		Revision: cmp.Or(have.Revision, want.Revision),
		Adapter:  want.Adapter,
		Steps:    cmp.Or(want.Steps, have.Steps),
		Horizon:  cmp.Or(have.Horizon, want.Horizon, want.Steps),
		Date:     cmp.Or(have.Date, want.Date, time.Now().UTC().Format(time.DateOnly)),
		Chosen:   overlay(want.Chosen, have.Chosen),
		Fixed:    overlay(have.Fixed, want.Fixed),
		Stages:   overlay(have.Stages, want.Stages),
	}, nil
}

// sameSetting lets a method gain settings in a later release: they come after the ones that it had.
func sameSetting(old, now string) bool { return old == now || strings.HasPrefix(now, old+",") }

func overlay[V any](under, over map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

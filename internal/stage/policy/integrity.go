package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/rlpipe/rlpipe/internal/run"
)

// The keys of run.json's fixed settings that identify version 0.
const (
	filesKey   = "the base model's files"
	weightsKey = "the base model's weights"
)

// Identity returns the fingerprint and the checksum that a run records for its starting weights. It reads every weight.
func (w Weights) Identity() (map[string]string, error) {
	fingerprint, err := w.Stored().Fingerprint()
	if err != nil {
		return nil, err
	}
	checksum, err := w.Stored().Checksum()
	return map[string]string{filesKey: "of fingerprint " + fingerprint, weightsKey: "of checksum " + checksum}, err
}

// CheckManifests returns an error if a run wrote these weights, and their files no longer match their manifest.
func (w Weights) CheckManifests() error {
	for _, folder := range w.folders() {
		if err := run.CheckPolicy(folder); err != nil {
			return err
		}
	}
	return nil
}

func (w Weights) folders() []string {
	if w.Adapter == "" {
		return []string{w.Model.Dir}
	}
	return []string{w.Model.Dir, w.Adapter}
}

// CheckBase returns an error if the base model of w has changed since a run trained on it. It compares with the record
// in s.Run or, if s has no run, in the run whose folder holds w's adapter.
func (s Source) CheckBase(w Weights) error {
	dir := s.Run
	if w.Model.Dir != s.Base.Model.Dir {
		return nil // w is a fully trained model that needs no base, and CheckManifests checks it
	}
	if s.Info.Model == "" || dir == "" {
		owner, _, found := run.Owner(w.Adapter)
		if !found || w.Adapter == "" {
			return nil
		}
		dir = owner
	}
	info, err := dir.Info()
	if err != nil || info.Fixed[filesKey] == "" {
		return err
	}
	latest, err := dir.Resolve("latest")
	if err != nil || latest.Version == 0 { // no step has been trained on the base yet
		return err
	}
	identity, err := Weights{w.Model, info.Adapter}.Identity()
	if err != nil {
		return err
	}
	for _, key := range []string{weightsKey, filesKey} {
		if recorded := info.Fixed[key]; recorded != "" && recorded != identity[key] {
			return fmt.Errorf("%s has changed since run %s was trained with %s %s (now %s); "+
				"restore it, or give --allow-changes", baseOf(info), dir, key, recorded, identity[key])
		}
	}
	return nil
}

// Keep marks these weights in the runs that hold them, so that they are not pruned. If a run is read-only, Keep warns.
func (w Weights) Keep(warnf func(format string, args ...any)) error {
	for _, folder := range w.folders() {
		owner, version, found := run.Owner(folder)
		if !found {
			continue
		}
		err := owner.Keep(version)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
			warnf("run %s is read-only here, so it cannot be told to keep policy %d; "+
				"if it goes on, start from an export", owner, version)
		} else if err != nil {
			return err
		}
	}
	return nil
}

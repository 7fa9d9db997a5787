package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
)

// ErrPruned says that a version existed once and is gone.
var ErrPruned = errors.New("was pruned")

// A Policy is one version of a run's weights.
type Policy struct {
	Version int64
	// Folder holds a PEFT adapter or a whole model. It is empty for version 0,
	// which is the model and the starting adapter in [Info].
	Folder string
}

func (d Dir) policy(version int64) Policy {
	if version == 0 {
		return Policy{}
	}
	return Policy{Version: version, Folder: d.path(policyDir, number(version))}
}

// Resolve returns the policy that "base", "latest", "best" or a number names now, without waiting.
// The latest version of an untrained or absent run is 0.
func (d Dir) Resolve(name string) (Policy, error) {
	newest, err := d.newest(policyDir)
	if err != nil {
		return Policy{}, err
	}
	version, err := d.versionNamed(name, newest)
	if err != nil {
		return Policy{}, err
	}
	if version > newest {
		return Policy{}, fmt.Errorf("run %s has no policy %d; its latest is %d", d, version, newest)
	}
	return d.unlessPruned(version)
}

func (d Dir) versionNamed(name string, newest int64) (int64, error) {
	switch name {
	case "base":
		return 0, nil
	case "latest":
		return newest, nil
	case "best":
		version, isLink := d.linked(bestLink)
		if !isLink {
			return 0, fmt.Errorf("run %s has no best policy; use --policy latest or a version number", d)
		}
		return version, nil
	}
	version, err := strconv.ParseInt(name, 10, 64)
	if err != nil || version < 0 {
		return 0, fmt.Errorf("unknown policy %q; use base, latest, best or a version number", name)
	}
	return version, nil
}

// unlessPruned returns a version that is known to have been written, or [ErrPruned] if it is gone.
func (d Dir) unlessPruned(version int64) (Policy, error) {
	policy := d.policy(version)
	if version == 0 {
		return policy, nil
	}
	_, err := os.Stat(policy.Folder)
	if errors.Is(err, fs.ErrNotExist) {
		return Policy{}, fmt.Errorf("policy %d of run %s %w; update's --keep-last and --keep-every keep more versions",
			version, d, ErrPruned)
	}
	if err != nil {
		return Policy{}, err
	}
	return policy, nil
}

package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
)

const evaluationSuffix = ".jsonl"

func (d Dir) evaluation(version int64) string {
	return d.path(evaluationDir, number(version)+evaluationSuffix)
}

// LogEvaluation stores a policy's held-out metrics, as JSON Lines whose first value ranks the policy,
// and points the link best at the winner. It needs no lock, so any job may call it.
func (d Dir) LogEvaluation(version int64, write func(io.Writer) error) error {
	if _, err := d.Resolve(fmt.Sprint(version)); err != nil {
		return err
	}
	if err := writeFile(d.evaluation(version), write); err != nil {
		return err
	}
	return d.linkBest()
}

// linkBest looks again after each change, as another job may have logged a better policy meanwhile.
func (d Dir) linkBest() error {
	for linked := int64(0); ; {
		best, err := d.bestEvaluated()
		if err != nil || best == linked {
			return err
		}
		if err := d.link(bestLink, best); err != nil {
			return err
		}
		linked = best
	}
}

// bestEvaluated is the earliest of the best policies that the run still has, or 0.
func (d Dir) bestEvaluated() (best int64, err error) {
	versions, err := numbered(d.path(evaluationDir), evaluationSuffix)
	highest := math.Inf(-1)
	for _, version := range versions {
		if version == 0 || !exists(d.policy(version).Folder) {
			continue
		}
		f, err := os.Open(d.evaluation(version))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return 0, err
		}
		var first struct{ Value *float64 }
		if json.NewDecoder(f).Decode(&first) == nil && first.Value != nil && *first.Value > highest {
			best, highest = version, *first.Value
		}
		f.Close()
	}
	return best, err
}

// Unevaluated lists the versions that are due for evaluation and have none logged: the base model,
// each kept multiple of every, and the last planned one.
func (d Dir) Unevaluated(every int64) ([]int64, error) {
	if every <= 0 {
		return nil, nil
	}
	info, infoErr := d.Info()
	logged, loggedErr := numbered(d.path(evaluationDir), evaluationSuffix)
	versions, versionsErr := numbered(d.path(policyDir), "")
	return slices.DeleteFunc(append([]int64{0}, versions...), func(version int64) bool {
		return version%every != 0 && version != info.Steps || slices.Contains(logged, version)
	}), errors.Join(infoErr, loggedErr, versionsErr)
}

package recipe

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// This file has the checks of [Script.PrepareRun]. Each stage compares its own flags with the run,
// so only the settings that no stage sees are checked here.

// checkRunIsNotSingleRun is for a recipe with phases, whose runs are subfolders of RUN. It fails if RUN itself is a
// run.
func (p *Plan) checkRunIsNotSingleRun() error {
	if hasRunFile(p.values["RUN"]) {
		return fmt.Errorf("'%s' is the run of another recipe; give another RUN", p.values["RUN"])
	}
	return nil
}

// A phaseLength is the number of steps that the settings give to one phase.
type phaseLength struct {
	phase  string // the folder of the phase's run
	steps  string // the number of steps; "0" if the phase is skipped
	next   string // the folder of the run that starts from this phase's final model
	advice string // what the user can do if the length has changed
}

// checkLength refuses to change a phase's number of steps once the next phase has started from its final model. The
// extra steps would be wasted, and the next phase could not be resumed, because its base model would have changed.
func (p *Plan) checkLength(length phaseLength) error {
	if !run.Dir(length.next).IsRun() {
		return nil
	}
	info, err := run.Dir(length.phase).Info()
	if err != nil && !errors.Is(err, run.ErrNoRun) {
		return err
	}
	steps := length.steps
	if steps != "0" {
		steps = cmp.Or(p.userFlag("prompts", "steps"), steps)
	}
	if steps == strconv.FormatInt(info.Steps, 10) {
		return nil
	}
	return fmt.Errorf("%s began after %d steps of the phase %s, which these settings would give %s; %s",
		length.next, info.Steps, length.phase, steps, length.advice)
}

// prepareOnce carries out made_once. path is a file or folder in RUN that the script creates, if it is missing, from
// the named settings. prepareOnce records those settings beside path, and refuses to resume if they have changed. It
// deletes path, so that the script creates it again, in two cases: the run has saved no step yet, or the settings have
// changed and ALLOW_CHANGES is yes.
func (p *Plan) prepareOnce(path string, settings []string) error {
	record := path + ".settings.json"
	current := map[string]string{}
	for _, name := range settings {
		current[name] = recordedValue(p.values[name])
	}
	status, err := run.Dir(p.values["RUN"]).Status()
	if err != nil {
		return err
	}
	hasBegun := status.Next > 0 || status.Training
	if hasBegun {
		changes, err := changesSince(record, current)
		if err != nil || changes == nil {
			return err
		}
		if p.values["ALLOW_CHANGES"] != "yes" || status.Training {
			return fmt.Errorf("cannot resume run %s: it was trained with %s; use another RUN, or give ALLOW_CHANGES=yes",
				p.values["RUN"], strings.Join(changes, ", "))
		}
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return folder.At(filepath.Dir(record)).JSON(filepath.Base(record), current)
}

// changesSince describes each setting that differs from the record. A run that a printed script began has no record.
func changesSince(record string, current map[string]string) ([]string, error) {
	var recorded map[string]string
	err := readJSON(record, &recorded)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(current)) {
		if recorded[name] != current[name] {
			changes = append(changes, fmt.Sprintf("%s %s (now %s)", name, recorded[name], current[name]))
		}
	}
	return changes, nil
}

// recordedValue returns the form in which a setting's value is recorded. A run must not contain local paths, so a file
// is recorded as a hash of its content, and a folder as a hash of its absolute path.
func recordedValue(value string) string {
	if _, err := strconv.Atoi(value); err == nil {
		return value
	}
	if !exists(value) {
		return cmp.Or(value, "unset")
	}
	content, err := os.ReadFile(value)
	if err != nil {
		absolute, _ := filepath.Abs(value)
		content = []byte(absolute)
	}
	return fmt.Sprintf("of fingerprint %.8x", sha256.Sum256(content))
}

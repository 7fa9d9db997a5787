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

// CheckLength refuses another number of steps for the run PHASE once the run NEXT has begun from its result.
// More steps would be wasted, and NEXT could never be resumed. ADVICE says what to do instead.
func CheckLength(s Settings) error {
	next := run.Dir(s.Get("NEXT"))
	if !next.IsRun() {
		return nil
	}
	phase := run.Dir(s.Get("PHASE"))
	info, err := phase.Info()
	if err != nil && !errors.Is(err, run.ErrNoRun) {
		return err
	}
	steps := s.Get("STEPS")
	if steps != "0" { // a phase that is left out starts no stage
		steps = cmp.Or(s.Flag("prompts", "steps"), steps)
	}
	if steps == strconv.FormatInt(info.Steps, 10) {
		return nil
	}
	return fmt.Errorf("%s began after %d steps of the phase %s, which these settings would give %s; %s",
		next, info.Steps, phase, steps, s.Get("ADVICE"))
}

// Prepare is for a file or folder, PATH, that a recipe makes once for RUN from the settings listed under "from".
// No stage sees those settings, so it records them beside PATH and refuses a change. It removes a PATH that must be
// made again: one from an attempt that saved nothing, or one whose settings have changed under ALLOW_CHANGES.
func Prepare(s Settings) error {
	path := s.Get("PATH")
	record := path + ".settings.json"
	now := map[string]string{}
	for name, values := range ParseSettings(s["from"]) {
		now[name] = summary(values[0])
	}
	status, err := run.Dir(s.Get("RUN")).Status()
	if err != nil {
		return err
	}
	if status.Next > 0 || status.Training {
		var then map[string]string
		if err := readJSON(record, &then); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		var changes []string
		for _, name := range slices.Sorted(maps.Keys(now)) {
			if then[name] != now[name] {
				changes = append(changes, fmt.Sprintf("%s %s (now %s)", name, then[name], now[name]))
			}
		}
		if changes == nil {
			return nil
		}
		if s.Get("ALLOW_CHANGES") != "yes" || status.Training {
			return fmt.Errorf("cannot resume run %s: it was trained with %s; use another RUN, or give ALLOW_CHANGES=yes",
				s.Get("RUN"), strings.Join(changes, ", "))
		}
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return folder.At(filepath.Dir(record)).JSON(filepath.Base(record), now)
}

// summary stands for a setting's value in a run, which must hold no local path.
// A file is known by its content, and a folder by its place.
func summary(value string) string {
	if _, err := strconv.Atoi(value); err == nil {
		return value
	}
	if _, err := os.Stat(value); err != nil {
		return cmp.Or(value, "unset")
	}
	content, err := os.ReadFile(value)
	if err != nil {
		place, _ := filepath.Abs(value)
		content = []byte(place)
	}
	return fmt.Sprintf("of fingerprint %.8x", sha256.Sum256(content))
}

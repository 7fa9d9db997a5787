package run

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Change is something that alters the mathematics, and that the user let a run go on with.
type Change struct {
	Step int64  `json:"step"` // the first that it applies to
	What string `json:"what"`
}

// merge returns the run.json for an update that wants one thing of a run that has another and is at
// step next. A new run has the zero Info.
func merge(have, want Info, next int64) (Info, error) {
	base := baseChange(have, want) // refused even before the first step: sample has read the old run.json
	if base != "" {
		have.Revision = ""
	}
	if next == 0 {
		// Nothing depends on the settings of an attempt that saved nothing.
		have = Info{Revision: have.Revision, Date: have.Date}
	}
	var settings []string
	for _, key := range slices.Sorted(maps.Keys(want.Fixed)) {
		if old, ok := have.Fixed[key]; ok && !sameSetting(old, want.Fixed[key]) {
			settings = append(settings, fmt.Sprintf("%s %s (now %s)", key, cmp.Or(old, "unset"), cmp.Or(want.Fixed[key], "unset")))
		}
	}
	var changes []string
	if base != "" {
		changes = append(changes, base)
	}
	if settings != nil {
		changes = append(changes, "it was trained with "+strings.Join(settings, ", "))
	}
	if what := strings.Join(changes, "; "); what != "" && !want.MayChange {
		return Info{}, errors.New(what)
	} else if what != "" && next > 0 {
		have.Changes = append(have.Changes, Change{next, what})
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
		Changes:  have.Changes,
		Stages:   overlay(have.Stages, want.Stages),
	}, nil
}

func baseChange(have, want Info) string {
	switch {
	case have.Model == "":
	case want.Model != have.Model:
		return fmt.Sprintf("its base model is %s, not %s", have.Model, want.Model)
	case want.Revision != "" && have.Revision != "" && want.Revision != have.Revision:
		return fmt.Sprintf("its base model is revision %s of %s, not %s", have.Revision, have.Model, want.Revision)
	case want.Adapter != have.Adapter:
		return fmt.Sprintf("its starting adapter is %s, not %s", cmp.Or(have.Adapter, "none"), cmp.Or(want.Adapter, "none"))
	}
	return ""
}

// sameSetting lets a method gain settings in a later release: they come after the ones that it had.
// Text that is no such spelling is recorded in quotes.
func sameSetting(old, now string) bool {
	added, found := strings.CutPrefix(now, old)
	return found && (added == "" || spelledOut.MatchString(old) && moreSettings.MatchString(added))
}

var (
	spelledOut   = regexp.MustCompile(`^[\w+-]+(:|$)`)
	moreSettings = regexp.MustCompile(`^[:,][\w-]+=`)
)

func overlay[V any](under, over map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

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

	"github.com/rlpipe/rlpipe/internal/base/redact"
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
	settings := changedSettings(have.Fixed, want.Fixed)
	var changes []string
	if base != "" {
		changes = append(changes, base)
	}
	if settings != nil {
		changes = append(changes, "it was trained with "+strings.Join(settings, ", "))
	}
	switch gone := goneStages(have, want); {
	case want.Unnumbered && have.isPlanned():
		changes = append(changes, "it was trained in steps from prompts, and these rows have no step, as without prompts --steps")
	case len(gone) > 0:
		changes = append(changes, fmt.Sprintf("its rows came through %s, and these do not say that they did "+
			"(a stage of your own must pass on the metadata, or the column rlpipe_stages)", strings.Join(gone, ", ")))
		have = have.without(gone)
	}
	if what := strings.Join(changes, "; "); what != "" && !want.MayChange {
		return Info{}, errors.New(what)
	} else if what != "" && next > 0 {
		have.Changes = append(have.Changes, Change{next, redact.Change(what)})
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

func changedSettings(have, want map[string]string) (changed []string) {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if old, ok := have[key]; ok && !sameSetting(old, want[key]) {
			changed = append(changed, fmt.Sprintf("%s %s (now %s)", key, cmp.Or(old, "unset"), cmp.Or(want[key], "unset")))
		}
	}
	return changed
}

// isPlanned tells a run that prompts feeds from one that a loop of the user's own does.
func (i Info) isPlanned() bool { return i.Steps > 0 || i.Fixed["prompts data"] != "" }

// owner returns the stage that a key of Fixed belongs to, such as "score 2". Update's own keys have none.
func (i Info) owner(key string) (stage string) {
	for name := range i.Stages {
		if strings.HasPrefix(key, name+" ") && len(name) > len(stage) {
			stage = name
		}
	}
	return stage
}

// goneStages lists the stages whose settings the run has fixed, and that are no longer in the pipeline.
func goneStages(have, want Info) (gone []string) {
	if want.Unnumbered || want.Partial {
		return nil
	}
	for key := range have.Fixed {
		stage := have.owner(key)
		if _, present := want.Stages[stage]; stage != "" && !present {
			gone = append(gone, stage)
		}
	}
	slices.Sort(gone)
	return slices.Compact(gone)
}

// without forgets the fixed settings of some stages.
func (i Info) without(stages []string) Info {
	fixed := maps.Clone(i.Fixed)
	maps.DeleteFunc(fixed, func(key, _ string) bool { return slices.Contains(stages, i.owner(key)) })
	i.Fixed = fixed
	return i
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

package run

import (
	"maps"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/redact"
)

// redact hides the secrets and paths of a run.json that has its settings in full. They then compare
// equal to what stages record, reach no report or model card, and are gone once the file is next written.
func (info *Info) redact() {
	// The caller's copy of the Info may be in use.
	info.Fixed = maps.Clone(info.Fixed)
	info.Stages = maps.Clone(info.Stages)
	info.Changes = slices.Clone(info.Changes)
	for name, value := range info.Fixed {
		info.Fixed[name] = redact.Fixed(name, value)
	}
	for stage, settings := range info.Stages {
		info.Stages[stage] = redact.Settings(settings)
	}
	for i, change := range info.Changes {
		info.Changes[i].What = redact.Change(change.What)
	}
}

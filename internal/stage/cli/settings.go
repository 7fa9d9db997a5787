package cli

// This file builds the stage's record, and gets it into the output. The package comment has the overview.

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/run"
)

// The keys in a stage record's settings that other stages look at.
const (
	// FixedKey holds the stage's fixed settings, as a map of strings. Flags are named with their dashes, as in
	// "--seed".
	FixedKey = "fixed"
	// RunAbsentKey is true in the record of sample if it was given a run that did not exist.
	RunAbsentKey = "run-absent"

	// runKey is the flag --run.
	runKey = "run"
	// runLocationKey holds a hash that identifies the folder of --run. It is set if the path itself was redacted.
	runLocationKey = "run-location"
	// finishedKey is true in the record of prompts if its run already has all the steps that were asked for.
	finishedKey = "finished"
)

// Resolve records a flag's effective value in the stream's metadata: for example a default that was chosen at run time,
// or a method with every setting spelled out. If the flag is [Flag.FixedOnResume], a resume compares that value.
// Name is the flag's name without leading dashes.
func (s *Stage) Resolve(name string, value any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recorded[name] = value
	if s.flag(name).fixed {
		s.fixed[dashed(name)] = fmt.Sprint(value)
	}
}

// Fix adds a fixed setting that is not a flag, such as a fingerprint of the data. For a flag, use [Flag.FixedOnResume].
func (s *Stage) Fix(name, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fixed[name] = value
}

// Record adds a setting that a resume does not compare, for later stages or for people to read.
func (s *Stage) Record(name string, value any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recorded[name] = value
}

// AdoptRecords takes the stage records of rows that come from a child pipeline, so that the child's fixed settings
// reach the run too. Only the first call counts.
func (s *Stage) AdoptRecords(rows *format.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.childRecords == nil && !reflect.DeepEqual(rows.Stages(), s.upstreamRecords) {
		s.childRecords = rows.Stages()
	}
}

// noteUpstream stores the earlier stages' records. If several inputs have records, the first input's are kept.
func (s *Stage) noteUpstream(records []format.Stage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.upstreamRecords == nil {
		s.upstreamRecords = records
	}
}

// Records returns the records of the pipeline so far: the earlier stages, any child pipeline, and then this stage.
// They are what goes into the output's metadata, so secrets and absolute paths are hidden in them.
func (s *Stage) Records() []format.Stage {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := slices.Concat(s.upstreamRecords, s.childRecords, []format.Stage{s.ownRecord()})
	for i := range records {
		// The earlier stages' records are redacted too, because a stored stream may hold them unredacted.
		records[i].Settings = redacted(records[i].Settings)
	}
	return records
}

// ownRecord returns this stage's record: the flags' current values, overridden by calls of Resolve, Fix and Record. The
// caller holds s.mu.
func (s *Stage) ownRecord() format.Stage {
	settings := map[string]any{}
	fixed := map[string]any{}
	for _, f := range s.flags {
		value := f.get()
		if f.fixed {
			fixed[dashed(f.name)] = fixedText(value)
		}
		if !f.unrecorded && !isEmptyList(value) {
			settings[f.name] = value
		}
	}
	maps.Copy(settings, s.recorded)
	maps.Copy(fixed, s.fixed)
	if len(fixed) > 0 {
		settings[FixedKey] = fixed
	}
	return format.Stage{Name: s.command.Name, Settings: settings}
}

// fixedText returns a flag's value as text that differs whenever the value does. It is empty for a flag that is unset.
func fixedText(value any) string {
	if value == "" || isEmptyList(value) {
		return ""
	}
	switch value.(type) {
	case string, []string:
		return fmt.Sprintf("%q", value)
	}
	return fmt.Sprint(value)
}

func isEmptyList(value any) bool {
	list, isList := value.([]string)
	return isList && len(list) == 0
}

// redacted returns a copy of a record's settings without secrets and absolute paths.
func redacted(settings map[string]any) map[string]any {
	clean := redact.Settings(settings)
	fixed, hasFixed := settings[FixedKey].(map[string]any)
	if hasFixed {
		cleanFixed := map[string]any{}
		for name, value := range fixed {
			cleanFixed[name] = redact.Fixed(name, fmt.Sprint(value))
		}
		clean[FixedKey] = cleanFixed
	}
	if settings[finishedKey] == true {
		// Later stages need the whole path to open the run. Such a stream has no rows, and only goes into a pipe.
		clean[runKey] = settings[runKey]
	}
	if clean[runKey] != nil && clean[runLocationKey] == nil {
		dir := fmt.Sprint(settings[runKey])
		if clean[runKey] != dir {
			clean[runLocationKey] = redact.Location(dir)
		}
	}
	return clean
}

// FixedSettings returns the fixed settings in a stage record.
func FixedSettings(record format.Stage) map[string]string {
	fixed := map[string]string{}
	values, _ := record.Settings[FixedKey].(map[string]any)
	for name, value := range values {
		fixed[name] = fmt.Sprint(value)
	}
	return fixed
}

// recordedRun returns the --run in a record's settings, which may be redacted. It is empty if there is none.
func recordedRun(settings map[string]any) string {
	dir, _ := settings[runKey].(string)
	return dir
}

// NamesOtherRun reports whether a stage record's settings have a --run that is not dir.
func NamesOtherRun(settings map[string]any, dir string) bool {
	location, isHidden := settings[runLocationKey].(string)
	if !isHidden {
		theirs := recordedRun(settings)
		if theirs == "" || theirs == dir {
			return false
		}
		location = redact.Location(theirs)
	}
	return location != redact.Location(dir)
}

// areStoredRollouts reports whether rows have already been through update, and so were read from a run.
func areStoredRollouts(records []format.Stage) bool {
	return slices.ContainsFunc(records, func(record format.Stage) bool { return record.Name == "update" })
}

// withRecordsAsColumn adds the fixed settings of all stages to rows that are on their way to a run as text,
// which has no metadata. It returns all other rows unchanged.
func (s *Stage) withRecordsAsColumn(rows *format.Batch) (*format.Batch, error) {
	isText := s.output.options.Format == format.JSONL || s.output.options.Format == format.CSV
	if !isText || !rows.Has(format.Step.Name()) || !rows.Has(format.StepRows.Name()) {
		return rows, nil
	}
	records := s.Records()
	feedsRun := slices.ContainsFunc(records, func(record format.Stage) bool {
		// A record that came through JSON Lines or CSV has lost its --run, and has the key run.ViaText instead.
		return recordedRun(record.Settings) != "" || record.Settings[run.ViaText] != nil
	})
	if !feedsRun || areStoredRollouts(records) {
		return rows, nil
	}
	var carried []format.Stage
	for _, record := range records {
		fixed := record.Settings[FixedKey]
		if fixed != nil {
			settings := map[string]any{FixedKey: fixed, run.ViaText: true}
			carried = append(carried, format.Stage{Name: record.Name, Settings: settings})
		}
	}
	if carried == nil {
		return rows, nil
	}
	return rows.WithStagesColumn(carried)
}

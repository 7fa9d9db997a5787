package main

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// verbatim keeps text from a run out of the card's Markdown, by indenting it as code.
func verbatim(card *bytes.Buffer, lines []string) {
	for _, line := range lines {
		fmt.Fprintf(card, "    %s\n", strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(line))
	}
}

// modelCard tells how a model was trained. It names a local base model by its folder alone, as cards get published.
func modelCard(parts []part, adapter bool) ([]byte, error) {
	card := &bytes.Buffer{}
	fmt.Fprintf(card, "---\nlibrary_name: %s\npipeline_tag: text-generation\n", map[bool]string{false: "transformers", true: "peft"}[adapter])
	if info := parts[0].Info; info.Revision != "" {
		fmt.Fprintf(card, "base_model: %s\n", strconv.Quote(info.Model))
	}
	card.WriteString("tags: [rlpipe, reinforcement-learning]\n---\n")
	for i, p := range parts {
		if len(parts) == 1 {
			card.WriteString("\n# Model card\n\n")
		} else {
			fmt.Fprintf(card, "\n# Model %d of the %d whose mean this is\n\n", i+1, len(parts))
		}
		if err := describe(card, p.Source, p.version); err != nil {
			return nil, err
		}
	}
	return card.Bytes(), nil
}

func describe(card *bytes.Buffer, source policy.Source, version int64) error {
	steps, stepsErr := source.Run.Metrics()
	benchmarks, evaluationsErr := source.Run.Series()
	if err := cmp.Or(stepsErr, evaluationsErr); err != nil {
		return err
	}
	info, base := source.Info, filepath.Base(source.Info.Model)
	if info.Revision != "" {
		base = info.Model + "@" + info.Revision
	}
	fmt.Fprintf(card, "This model was trained with rlpipe for %d steps, in a run begun on %s. The licence of its base model applies to it:\n\n", version, source.Today().Format("2006-01-02"))
	verbatim(card, []string{base})

	var results []string
	if steps = steps[:min(len(steps), int(version))]; len(steps) > 0 {
		span := max(1, len(steps)/10)
		mean := func(some []map[string]float64) (sum float64) {
			for _, step := range some {
				sum += step["reward"] / float64(len(some))
			}
			return sum
		}
		if _, rewarded := steps[0]["reward"]; rewarded {
			results = append(results, fmt.Sprintf("training reward: %.3f in the first %d steps, %.3f in the last %[2]d", mean(steps[:span]), span, mean(steps[len(steps)-span:])))
		}
	}
	for _, series := range benchmarks {
		results = append(results, resultLines(series, version)...)
	}
	if results != nil {
		card.WriteString("\n## Results\n\n")
		verbatim(card, results)
	}

	var settings []string
	for _, name := range slices.Sorted(maps.Keys(info.Fixed)) {
		if value := info.Fixed[name]; !slices.Contains([]string{"", `""`, "false"}, value) {
			if strings.HasPrefix(name, "-") {
				name = "update " + name
			}
			settings = append(settings, name+" "+value)
		}
	}
	slices.Sort(settings)
	for _, change := range info.Changes {
		if change.Step < version {
			settings = append(settings, fmt.Sprintf("before step %d: %s", change.Step+1, change.What))
		}
	}
	card.WriteString("\n## Settings\n\n")
	for i, setting := range settings {
		settings[i] = redact.WithoutFingerprints(setting)
	}
	verbatim(card, settings)
	return nil
}

// resultLines gives one benchmark's results for the base model and for a version.
func resultLines(series run.Series, version int64) (lines []string) {
	for _, all := range series.Results {
		r := all[0]
		if r.Policy != 0 && r.Policy != version {
			continue
		}
		line := fmt.Sprintf("%s after %d steps: %.3f", r.Metric, r.Policy, *r.Value)
		if r.Low != nil && r.High != nil {
			line += fmt.Sprintf(" (95%% interval %.3f to %.3f)", *r.Low, *r.High)
		}
		if series.Name != "" {
			line += " on " + series.Name
		}
		if series.HeldOut() {
			line = "held-out " + line
		} else if series.TrainedOn() > 0 {
			line += fmt.Sprintf(", of whose prompts the run trained on %d", series.TrainedOn())
		}
		lines = append(lines, line)
	}
	return lines
}

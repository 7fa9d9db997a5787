package export

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// pipelineTags has the hub's name for the task of each kind of trained model.
var pipelineTags = map[string]string{
	"":                     "text-generation",
	policy.RewardModelHead: "text-classification",
	policy.CriticHead:      "token-classification",
}

// modelCard returns a README.md that describes how the model was trained. For a local base model it gives only the
// folder's name and not the path, because cards get published.
func modelCard(parts []part, isAdapter bool) ([]byte, error) {
	library := "transformers"
	if isAdapter {
		library = "peft"
	}
	card := &bytes.Buffer{}
	task := pipelineTags[parts[0].Info.Fixed[policy.HeadKey]]
	fmt.Fprintf(card, "---\nlibrary_name: %s\npipeline_tag: %s\n", library, task)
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
		if err := describe(card, p); err != nil {
			return nil, err
		}
	}
	return card.Bytes(), nil
}

func describe(card *bytes.Buffer, p part) error {
	steps, err := p.Run.Metrics()
	if err != nil {
		return err
	}
	benchmarks, err := p.Run.Series()
	if err != nil {
		return err
	}
	base := filepath.Base(p.Info.Model)
	if p.Info.Revision != "" {
		base = p.Info.Model + "@" + p.Info.Revision
	}
	fmt.Fprintf(card, "This model was trained with rlpipe for %d steps, in a run begun on %s. "+
		"The licence of its base model applies to it:\n\n", p.version, p.Today().Format(time.DateOnly))
	writeVerbatim(card, []string{base})

	var results []string
	if p.Info.Fixed[policy.HeadKey] == "" { // a classifier's rewards are its data, and not its result
		results = rewardLines(steps[:min(len(steps), int(p.version))])
	}
	for _, series := range benchmarks {
		results = append(results, resultLines(series, p.version)...)
	}
	if len(results) > 0 {
		card.WriteString("\n## Results\n\n")
		writeVerbatim(card, results)
	}
	card.WriteString("\n## Settings\n\n")
	writeVerbatim(card, settingLines(p.Info, p.version))
	return nil
}

// writeVerbatim writes lines as an indented code block, so that text from a run is never interpreted as Markdown.
func writeVerbatim(card *bytes.Buffer, lines []string) {
	oneLine := strings.NewReplacer("\n", `\n`, "\r", `\r`)
	for _, line := range lines {
		fmt.Fprintf(card, "    %s\n", oneLine.Replace(line))
	}
}

// rewardLines compares the mean reward of the first tenth of the steps with that of the last tenth. Supervised training
// has no reward, and gets no line.
func rewardLines(steps []map[string]float64) []string {
	if len(steps) == 0 {
		return nil
	}
	if _, hasReward := steps[0]["reward"]; !hasReward {
		return nil
	}
	span := max(1, len(steps)/10)
	first := meanReward(steps[:span])
	last := meanReward(steps[len(steps)-span:])
	line := fmt.Sprintf("training reward: %.3f in the first %d steps, %.3f in the last %d", first, span, last, span)
	return []string{line}
}

func meanReward(steps []map[string]float64) float64 {
	mean := 0.0
	for _, step := range steps {
		mean += step["reward"] / float64(len(steps))
	}
	return mean
}

// settingLines lists the run's fixed settings that are set, and then the changes that were made to them before version.
func settingLines(info run.Info, version int64) []string {
	var lines []string
	for name, value := range info.Fixed {
		if slices.Contains([]string{"", `""`, "false"}, value) {
			continue
		}
		if strings.HasPrefix(name, "-") { // the other stages' flags have the stage's name already
			name = "update " + name
		}
		lines = append(lines, name+" "+value)
	}
	slices.Sort(lines)
	for _, change := range info.Changes {
		if change.Step < version {
			lines = append(lines, fmt.Sprintf("before step %d: %s", change.Step+1, change.What))
		}
	}
	for i, line := range lines {
		lines[i] = redact.WithoutFingerprints(line)
	}
	return lines
}

// resultLines gives one benchmark's results for the base model and for a version.
func resultLines(series run.Series, version int64) (lines []string) {
	for _, metrics := range series.Results {
		r := metrics[0] // the first metric is the one that ranks the policies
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

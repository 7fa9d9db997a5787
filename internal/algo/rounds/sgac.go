package rounds

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/probe"
	"github.com/rlpipe/rlpipe/internal/algo/stop"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

var sgacMethod = method.Entry[Rule]{
	Name:    "sgac",
	Summary: "selects one of a step's prompts, and trains on that prompt alone for several steps",
	New:     func() Rule { return &sgac{} },
}

// sgac is a selector-guided one-shot curriculum. At the start of each burst of steps it samples a few rollouts of
// every prompt, and selects the prompt with the highest score:
//
//	score = w₀ + w₁ · pass rate + w₂ · reward variance + w₃ · disagreement + w₄ · level
//
// Every step of the burst trains on a new group for that prompt. The new prompts that arrive during a burst are
// discarded.
//
// Source: second-hand. The labels of the published weights are shifted by one place, so that the pass rate's weight is
// listed under the variance, and so on. The default weights, "corrected", undo that shift.
type sgac struct {
	groupSize   int
	probeSize   int
	burstLength int
	weights     string

	selector probe.Affine
}

// selectorFeatureNames lists the features in the order of the weights.
var selectorFeatureNames = []string{"pass_rate", "variance", "disagreement", "level"}

var namedSelectors = map[string]probe.Affine{
	"corrected": {0.279, 0.18324, -0.07506, 0.21881, 0.00504},
	"published": {0, 0.0050, 0.1832, -0.0751, 0.2188},
}

func (s *sgac) Settings() []method.Setting {
	return []method.Setting{
		groupSetting(&s.groupSize),
		countSetting(&s.probeSize, "probes", 4, "how many rollouts each candidate prompt gets"),
		countSetting(&s.burstLength, "burst", 5, "how many steps train on the selected prompt"),
		method.String(&s.weights, "weights", "corrected",
			"the selector: corrected, published, or five numbers (bias, pass rate, variance, disagreement, level)"),
	}
}

func (s *sgac) Init() (err error) {
	s.selector, err = parseSelector(s.weights)
	return err
}

func parseSelector(text string) (probe.Affine, error) {
	const maxWeight = 1e30
	named, isNamed := namedSelectors[text]
	if isNamed {
		return named, nil
	}
	fields := strings.Split(text, ",")
	var weights probe.Affine
	for _, field := range fields {
		weight, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err == nil && math.Abs(weight) < maxWeight {
			weights = append(weights, weight)
		}
	}
	if len(weights) != len(fields) || len(weights) != 1+len(selectorFeatureNames) {
		return nil, fmt.Errorf("weights must be corrected, published, or five numbers separated by commas, not %q", text)
	}
	return weights, nil
}

// sgacState describes the prompt that the current burst trains on.
type sgacState struct {
	Prompt   json.RawMessage // the prompt's row
	Features []float64
}

func (*sgac) KeepsState() {}

func (s *sgac) Rollouts(step *Step) (*format.Batch, error) {
	var selected sgacState
	if err := step.loadState(&selected); err != nil {
		return nil, err
	}
	var candidates []*group
	if step.Number%int64(s.burstLength) == 0 || selected.Prompt == nil {
		var err error
		candidates, err = step.sample(s.probeSize, step.Prompts)
		if err != nil {
			return nil, err
		}
		selected = s.selectPrompt(candidates)
		for _, g := range candidates {
			g.rows = format.Keep.Fill(g.rows, false)
		}
	}

	request, err := parseRows(selected.Prompt, "the chosen prompt")
	if err != nil {
		return nil, err
	}
	request = request.Without(format.Seed.Name())
	request = format.Group.Fill(request, groupName(request)+"/burst")
	request = format.Seed.Fill(request, step.randomStream("burst").Below(seedLimit))
	trained, err := step.sample(s.groupSize, request)
	if err != nil {
		return nil, err
	}
	rows := rowsOf(candidates, trained)
	for i, value := range selected.Features {
		rows = format.SetMetric(rows, "chosen_"+selectorFeatureNames[i], value)
	}
	return rows, step.saveState(selected)
}

func (s *sgac) selectPrompt(candidates []*group) sgacState {
	scores := make([]float64, len(candidates))
	for i, g := range candidates {
		scores[i] = s.selector.Apply(selectorFeatures(g))
	}
	best := candidates[floats.MaxIdx(scores)]
	// Drop the column "policy", or every step of the burst would sample from the policy of this first step.
	prompt := best.followUp().Without(format.Policy.Name())
	return sgacState{Prompt: format.AppendJSON(nil, prompt.Row(0)), Features: selectorFeatures(best)}
}

// levelNumber finds the number in a data set's column level, such as MATH's "Level 3".
var levelNumber = regexp.MustCompile(`\d+(\.\d+)?`)

// selectorFeatures returns the features that selectorFeatureNames lists. The variance is taken over SGAC's own reward,
// which is 1 for a correct answer plus 0.5 for a boxed one. The disagreement is the number of distinct answers per
// rollout. A prompt without a level gets level 0.
func selectorFeatures(g *group) []float64 {
	const boxBonus = 0.5
	rewards := make([]float64, g.rows.Len())
	answers := map[string]bool{}
	for i := range rewards {
		hasBox := stop.HasBox([]byte(g.completion(i)))
		rewards[i] = indicator(g.isCorrect(i)) + boxBonus*indicator(hasBox)
		answer := template.AsText(g.rows.Value(format.Extracted.Name(), i))
		answers[answer] = true
	}
	levelText := template.AsText(g.request.Value("level", 0))
	level, _ := strconv.ParseFloat(levelNumber.FindString(levelText), 64)
	n := float64(len(rewards))
	return []float64{float64(len(g.correct)) / n, stat.PopVariance(rewards, nil), float64(len(answers)) / n, level}
}

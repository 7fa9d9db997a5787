package rounds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/probe"
	"github.com/rlpipe/rlpipe/internal/algo/stop"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

var selectorFeatures = [...]string{"pass_rate", "variance", "disagreement", "level"}

// The published weights are the corrected ones with their labels shifted by one place.
var selectors = map[string]string{"corrected": "0.279,0.18324,-0.07506,0.21881,0.00504", "published": "0,0.0050,0.1832,-0.0751,0.2188"}

func selectorWeights(text string) (weights []float64, err error) {
	for part := range strings.SplitSeq(cmp.Or(selectors[text], text), ",") {
		if weight, err := strconv.ParseFloat(strings.TrimSpace(part), 64); err == nil && math.Abs(weight) < 1e30 {
			weights = append(weights, weight)
		} else {
			weights = nil
			break
		}
	}
	if len(weights) != 1+len(selectorFeatures) {
		return nil, fmt.Errorf("weights must be corrected, published, or five numbers with commas between, not %q", text)
	}
	return weights, nil
}

var levelNumber = regexp.MustCompile(`\d+(\.\d+)?`) // as in MATH's "Level 3"

// features are those that selectorFeatures names. Without a level, it is 0.
func (g *group) features() []float64 {
	rewards, answers := make([]float64, g.rows.Len()), map[string]bool{}
	for i := range rewards {
		if completion, _ := g.rows.Value(format.Completion.Name(), i).(string); stop.HasBox([]byte(completion)) {
			rewards[i] = 0.5
		}
		if answers[template.AsText(g.rows.Value(format.Extracted.Name(), i))] = true; slices.Contains(g.right, i) {
			rewards[i]++
		}
	}
	level, _ := strconv.ParseFloat(levelNumber.FindString(template.AsText(g.request.Value("level", 0))), 64)
	n := float64(len(rewards))
	return []float64{float64(len(g.right)) / n, stat.PopVariance(rewards, nil), float64(len(answers)) / n, level}
}

type burst struct {
	Prompt   json.RawMessage
	Features []float64
}

// sgac passes over the prompts of the steps within a burst.
func sgac(samples, probes int, steps int64, weights []float64) Rule {
	return remembering(func(s *Step, chosen *burst) (*format.Batch, error) {
		var candidates []*group
		if s.Number%steps == 0 || chosen.Prompt == nil {
			var err error
			if candidates, err = s.draw(probes, s.Prompts); err != nil {
				return nil, err
			}
			var scores []float64
			for _, g := range candidates {
				scores, g.rows = append(scores, probe.Apply(weights, g.features())), format.Keep.Fill(g.rows, false)
			}
			best := candidates[floats.MaxIdx(scores)]
			*chosen = burst{format.AppendJSON(nil, best.again().Without(format.Policy.Name()).Row(0)), best.features()}
		}
		prompt, err := parseRows(chosen.Prompt, "the chosen prompt")
		if err != nil {
			return nil, err
		}
		prompt = format.Group.Fill(prompt.Without(format.Seed.Name()), fmt.Sprint(prompt.Value(format.Group.Name(), 0), "/burst"))
		trained, err := s.draw(samples, format.Seed.Fill(prompt, s.stream("burst").Below(1<<53)))
		rows := rowsOf(candidates, trained)
		for i, value := range chosen.Features {
			rows = format.SetMetric(rows, "chosen_"+selectorFeatures[i], value)
		}
		return rows, err
	})
}

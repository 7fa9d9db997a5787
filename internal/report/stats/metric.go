package stats

import (
	"fmt"
	"math"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
)

// These two metrics say how many rows and prompts the other metrics could not score.
const (
	// Unscorable is the share of samples that have no score.
	Unscorable = "unscorable"
	// WithoutGold is the number of prompts that are left out for lack of a usable gold. It is absent if that is 0.
	WithoutGold = "prompts_without_gold"
)

// standardMetrics are those that apply to any task. The first is the headline of the report:
// pass@k if the rows have verdicts, and otherwise the reward.
type standardMetrics struct{}

func (standardMetrics) start(s scope) []accumulator {
	var list []accumulator
	add := func(name string, b bounds, valueOf func(*prompt) float64) {
		list = append(list, newMeanMetric(name, b, valueOf))
	}
	if s.hasVerdicts {
		for _, k := range s.ks {
			metric := newMeanMetric(fmt.Sprintf("pass@%d", k), unitInterval, func(p *prompt) float64 { return p.passAt(k) })
			metric.alwaysShown = true
			list = append(list, metric)
		}
	}
	canVote := s.severalAttempts && s.hasVotes && !s.correctLacksAnswer
	if canVote {
		add("majority", unitInterval, (*prompt).majority)
	}
	rewardBounds := unitInterval
	if s.rewardOutsideUnit || s.uncheckedReward < 0 {
		rewardBounds = unbounded
	}
	add("reward", rewardBounds, func(p *prompt) float64 { return p.meanReward(s.uncheckedReward) })
	add("length", nonNegative, func(p *prompt) float64 { return p.length.mean() })
	add("truncated", unitInterval, func(p *prompt) float64 { return p.truncated.mean() })
	add(Unscorable, unitInterval, func(p *prompt) float64 { return float64(p.unscorable) / float64(p.samples) })
	if canVote {
		add("distinct_correct", nonNegative, (*prompt).distinctCorrectAnswers)
	}
	if s.severalAttempts && s.hasCompletions {
		add("distinct_correct_completions", nonNegative, (*prompt).distinctCorrectCompletions)
	}
	list = append(list, newFlatGroups())
	add("length_correlation", bounds{-1, 1}, (*prompt).lengthCorrelation)
	return list
}

func (p *prompt) distinctCorrectCompletions() float64 {
	textsAreKnown := p.hasCompletions || p.correct.sum == 0
	return valueIf(p.attempts() > 0 && textsAreKnown, float64(len(p.correctCompletions)))
}

// lengthCorrelation is Pearson's correlation of length with correctness, within each group in which both vary.
func (p *prompt) lengthCorrelation() float64 {
	return p.meanOverGroups(func(g *group) float64 {
		if allEqual(g.lengths) || allEqual(g.correct) {
			return math.NaN()
		}
		return stat.Correlation(g.lengths, g.correct, nil)
	})
}

// columnMeans reports the mean of each column that [Config.Means] matched.
type columnMeans struct{}

func (columnMeans) start(s scope) []accumulator {
	var list []accumulator
	for _, column := range s.meanColumns {
		limits := unitInterval
		if s.meanOutsideUnit[column] {
			limits = unbounded
		}
		name := strings.TrimPrefix(column, format.MetricPrefix)
		list = append(list, newMeanMetric(name, limits, func(p *prompt) float64 { return p.means[column].mean() }))
	}
	return list
}

// goldlessPrompts reports [WithoutGold]. It is its own accumulator.
type goldlessPrompts struct{ count int }

func (goldlessPrompts) start(scope) []accumulator { return []accumulator{&goldlessPrompts{}} }

func (g *goldlessPrompts) add(p, _ *prompt) {
	if p.lacksGold() {
		g.count++
	}
}

func (g *goldlessPrompts) results() ([]result, error) {
	if g.count == 0 {
		return nil, nil
	}
	return []result{pointResult(WithoutGold, float64(g.count))}, nil
}

package stats

import (
	"fmt"
	"math"
	"slices"
)

// A metric is a mean over prompts, so that each weighs the same however many samples it has.
type metric struct {
	name     string
	of       func(*prompt) float64 // NaN leaves the prompt out
	bounds   bounds
	required bool // it gets a row even if it leaves out every prompt
	balanced bool // tasks weigh the same within a category, and so do the categories
}

type bounds struct{ low, high float64 }

var (
	share    = bounds{0, 1}
	positive = bounds{0, math.Inf(1)}
	anything = bounds{math.Inf(-1), math.Inf(1)}
)

const flatGroups = "flat_groups"

// metrics lists what can be said of some prompts.
func metrics(prompts []*prompt, ks []int, judged bool) []metric {
	some := func(holds func(*prompt) bool) bool { return slices.ContainsFunc(prompts, holds) }
	var list []metric
	add := func(name string, b bounds, of func(*prompt) float64) {
		list = append(list, metric{name: name, of: of, bounds: b})
	}
	if judged {
		for _, k := range ks {
			list = append(list, metric{name: fmt.Sprintf("pass@%d", k), of: func(p *prompt) float64 { return p.passAt(k) }, bounds: share, required: true})
		}
	}
	several := some(func(p *prompt) bool { return p.correct.count > 1 })
	voted := several && some(func(p *prompt) bool { return p.votes.pools != nil }) && !some(func(p *prompt) bool { return p.votes.hidden })
	if voted {
		add("majority", share, (*prompt).majority)
	}
	rewards := share
	if some(func(p *prompt) bool { return p.rewardIsNoShare }) {
		rewards = anything
	}
	add("reward", rewards, func(p *prompt) float64 { return p.reward.mean() })
	add("length", positive, func(p *prompt) float64 { return p.length.mean() })
	add("truncated", share, func(p *prompt) float64 { return p.truncated.mean() })
	add("unscorable", share, func(p *prompt) float64 { return float64(p.unscorable) / float64(p.samples) })
	if voted {
		add("distinct_correct", positive, (*prompt).distinctCorrect)
	}
	if several && some(func(p *prompt) bool { return p.hasCompletions }) {
		add("distinct_correct_completions", positive, func(p *prompt) float64 {
			return unless(p.correct.count == 0 || p.correct.sum > 0 && !p.hasCompletions, float64(len(p.correctCompletions)))
		})
	}
	add(flatGroups, share, (*prompt).flatGroups)
	add("length_correlation", bounds{-1, 1}, (*prompt).lengthCorrelation)

	ratios := share
	if some(func(p *prompt) bool {
		return slices.ContainsFunc(p.qualities, func(q float64) bool { return q < 0 || q > 1 })
	}) {
		ratios = positive
	}
	return append(list, optBenchMetrics(ks, ratios)...)
}

func optBenchMetrics(ks []int, ratios bounds) []metric {
	var list []metric
	for _, k := range ks {
		add := func(name string, b bounds, score func(quality float64) float64) {
			if k > 1 {
				name = fmt.Sprintf("%s@%d", name, k)
			}
			list = append(list, metric{name: name, of: func(p *prompt) float64 { return p.bestOf(k, score) }, bounds: b, balanced: true})
		}
		add("success_rate", share, func(quality float64) float64 { return indicator(quality > 0) })
		add("quality_ratio", ratios, func(quality float64) float64 { return quality })
		add("beats_baseline", share, func(quality float64) float64 { return indicator(quality > 1) })
	}
	return list
}

// values returns the metric for the prompts that have it, and their weights, which are nil if equal.
func (m metric) values(prompts []*prompt) (values, weights []float64) {
	var kept []*prompt
	for _, p := range prompts {
		if value := m.of(p); !math.IsNaN(value) {
			kept, values = append(kept, p), append(values, value)
		}
	}
	if !m.balanced {
		return values, nil
	}
	sizes := map[string]map[string]int{} // of each task of each category
	for _, p := range kept {
		if sizes[p.category] == nil {
			sizes[p.category] = map[string]int{}
		}
		sizes[p.category][p.task]++
	}
	for _, p := range kept {
		weights = append(weights, 1/float64(len(sizes[p.category])*sizes[p.category][p.task]))
	}
	return values, weights
}

// estimate has NaN for its value if no prompt has the metric.
func (m metric) estimate(prompts []*prompt) Estimate {
	if m.bounds == share {
		return Share(m.values(prompts))
	}
	return Mean(m.values(prompts)).within(m.bounds)
}

// predictFlat gives the share of flat groups that there would be if all prompts were equally hard.
// Its interval is the range of that share over the accuracy's interval.
func predictFlat(prompts []*prompt) Estimate {
	accuracy := metric{of: func(p *prompt) float64 { return p.correct.mean() }, bounds: share}.estimate(prompts)
	at := func(accuracy float64) float64 {
		var t tally
		for _, p := range prompts {
			t.add(p.flatChance(accuracy))
		}
		return t.mean()
	}
	nearestHalf := min(max(0.5, accuracy.Low), accuracy.High)
	return Estimate{at(accuracy.Value), at(nearestHalf), max(at(accuracy.Low), at(accuracy.High))}
}

package stats

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A metric is a mean over prompts, so that each weighs the same however many samples it has.
type metric struct {
	name     string
	of       func(*prompt) float64 // NaN leaves the prompt out
	bounds   bounds
	required bool // it gets a row even if it leaves out every prompt
	balanced bool // tasks weigh the same within a category, and so do the categories

	values, before, change series // the last two are of the baseline
}

type bounds struct{ low, high float64 }

var (
	share    = bounds{0, 1}
	positive = bounds{0, math.Inf(1)}
	anything = bounds{math.Inf(-1), math.Inf(1)}
)

const flatGroups = "flat_groups"

// metrics lists what can be said of some prompts. The first is the headline: pass@k if the rows are
// judged, and else the reward. The mean reward counts an unchecked sample as fallback, unless that is NaN.
func metrics(has traits, ks []int, judged bool, fallback float64) []metric {
	var list []metric
	add := func(name string, b bounds, of func(*prompt) float64) {
		list = append(list, metric{name: name, of: of, bounds: b})
	}
	if judged {
		for _, k := range ks {
			list = append(list, metric{name: fmt.Sprintf("pass@%d", k), of: func(p *prompt) float64 { return p.passAt(k) }, bounds: share, required: true})
		}
	}
	voted := has.several && has.votes && !has.hiddenVotes
	if voted {
		add("majority", share, (*prompt).majority)
	}
	rewards := share
	if has.rewardIsNoShare || fallback < 0 {
		rewards = anything
	}
	add("reward", rewards, func(p *prompt) float64 { return p.rewardWith(fallback) })
	add("length", positive, func(p *prompt) float64 { return p.length.mean() })
	add("truncated", share, func(p *prompt) float64 { return p.truncated.mean() })
	add(Unscorable, share, func(p *prompt) float64 { return float64(p.unscorable) / float64(p.samples) })
	if voted {
		add("distinct_correct", positive, (*prompt).distinctCorrect)
	}
	if has.several && has.completions {
		add("distinct_correct_completions", positive, func(p *prompt) float64 {
			return unless(p.attempts() == 0 || p.correct.sum > 0 && !p.hasCompletions, float64(len(p.correctCompletions)))
		})
	}
	add(flatGroups, share, (*prompt).flatGroups)
	add("length_correlation", bounds{-1, 1}, (*prompt).lengthCorrelation)

	if !has.qualities {
		return list
	}
	ratios := share
	if has.qualityIsNoShare {
		ratios = positive
	}
	return append(list, optBenchMetrics(ks, ratios)...)
}

func meanMetrics(has traits, names []string) (list []metric) {
	for _, name := range names {
		m := metric{name: strings.TrimPrefix(name, format.MetricPrefix), bounds: share, of: func(p *prompt) float64 { sum := p.means[name]; return sum.mean() }}
		if has.meanIsNoShare[name] {
			m.bounds = anything
		}
		list = append(list, m)
	}
	return list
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

// A flatForecast gives the share of flat groups that there would be if all prompts were equally hard.
type flatForecast struct {
	accuracy series
	sizes    map[int]float64 // the weight of the groups of each size; each prompt that has any adds 1 in all
}

func (f *flatForecast) add(p *prompt) {
	if f.accuracy.add(cell{}, p.correct.mean()); f.sizes == nil {
		f.sizes = map[int]float64{}
	}
	compared := slices.DeleteFunc(slices.Clone(p.groups), func(g *group) bool { return len(g.scores) < 2 })
	for _, g := range compared {
		f.sizes[len(g.scores)] += 1 / float64(len(compared))
	}
}

// at is the share if every sample were correct with this chance.
func (f *flatForecast) at(accuracy float64) float64 {
	var flat, all float64
	for _, size := range slices.Sorted(maps.Keys(f.sizes)) {
		flat, all = flat+f.sizes[size]*(math.Pow(accuracy, float64(size))+math.Pow(1-accuracy, float64(size))), all+f.sizes[size]
	}
	return flat / all
}

// estimate has the range of that share over the accuracy's interval.
func (f *flatForecast) estimate() Estimate {
	accuracy := f.accuracy.moments().wilson()
	nearestHalf := min(max(0.5, accuracy.Low), accuracy.High)
	return Estimate{f.at(accuracy.Value), f.at(nearestHalf), max(f.at(accuracy.Low), f.at(accuracy.High))}
}

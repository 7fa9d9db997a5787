package stats

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// ReportColumns are the columns of a report, before those that it is split by.
var ReportColumns = []string{"metric", "value", "low", "high"}

// A Report is the result of an Evaluation.
type Report struct {
	Metrics          *format.Batch // a row for each metric of each subset
	Prompts, Samples int           // a prompt counts once in each subset that has it
	Warnings         []string      // about what the metrics leave out
}

// Report computes the metrics. With no ks it gives pass@1 and pass@n, for the n samples that every
// prompt has.
func (e *Evaluation) Report(ks []int) (*Report, error) {
	if len(e.subsets) == 0 {
		return nil, errors.New("the input has no rows")
	}
	for _, name := range e.by {
		if !e.seen[name] {
			known := strings.Join(slices.Sorted(maps.Keys(e.seen)), ", ")
			return nil, fmt.Errorf("there is no column %q for --by; the columns are %s", name, known)
		}
	}
	subsets := e.sortedSubsets()
	var all []*prompt
	for _, s := range subsets {
		all = append(all, s.prompts...)
	}
	fewest := slices.MinFunc(all, func(a, b *prompt) int { return a.samples - b.samples })
	if len(ks) == 0 {
		ks = slices.Compact([]int{1, fewest.samples})
	}
	if k := slices.Max(ks); k > fewest.samples {
		return nil, fmt.Errorf("%s: pass@%d needs %d samples of each prompt, and this one has %d; lower --k or use sample -n %d",
			fewest.where, k, k, fewest.samples, k)
	}
	if !slices.ContainsFunc(all, func(p *prompt) bool { return p.correct.count > 0 }) {
		ks = nil
	}

	var rows []format.Object
	for _, s := range subsets {
		for _, m := range metrics(s.prompts, ks) {
			var row format.Object
			for i, value := range []any{m.name, orNull(m.Value), orNull(m.Low), orNull(m.High)} {
				row = append(row, format.Field{Name: ReportColumns[i], Value: value})
			}
			rows = append(rows, append(row, s.values...))
		}
	}
	report := &Report{Metrics: format.FromRows(rows), Prompts: len(all)}
	for _, p := range all {
		report.Samples += p.samples
	}
	report.Warnings = e.warnings(all, report.Samples, ks)
	return report, nil
}

type metric struct {
	name string
	Estimate
}

// metrics gives every prompt the same weight, however many samples it has.
func metrics(prompts []*prompt, ks []int) []metric {
	var list []metric
	for _, k := range ks {
		var values []float64
		for _, p := range prompts {
			if p.correct.count >= k {
				values = append(values, PassAtK(p.correct.count, int(p.correct.sum), k))
			}
		}
		list = append(list, metric{fmt.Sprintf("pass@%d", k), Share(values)})
	}

	mean := func(name string, estimate func([]float64) Estimate, of func(*prompt) tally) {
		var values []float64
		for _, p := range prompts {
			if t := of(p); t.count > 0 {
				values = append(values, t.sum/float64(t.count))
			}
		}
		if len(values) > 0 {
			list = append(list, metric{name, estimate(values)})
		}
	}
	meanReward := Share
	if slices.ContainsFunc(prompts, func(p *prompt) bool { return p.rewardIsNoShare }) {
		meanReward = Mean
	}
	mean("reward", meanReward, func(p *prompt) tally { return p.reward })
	mean("length", meanLength, func(p *prompt) tally { return p.length })
	mean("truncated", Share, func(p *prompt) tally { return p.truncated })
	mean("unscorable", Share, func(p *prompt) tally { return tally{p.samples, float64(p.unscorable)} })
	return list
}

func meanLength(lengths []float64) Estimate {
	estimate := Mean(lengths)
	estimate.Low = max(0, estimate.Low) // NaN stays NaN
	return estimate
}

func orNull(value float64) any {
	if math.IsNaN(value) {
		return nil
	}
	return value
}

func (e *Evaluation) warnings(prompts []*prompt, samples int, ks []int) []string {
	var warnings []string
	warn := func(count int, text string, args ...any) {
		if count > 0 {
			warnings = append(warnings, fmt.Sprintf(text, args...))
		}
	}
	var unscorable, unjudged int
	for _, p := range prompts {
		unscorable += p.unscorable
		unjudged += p.samples - p.unscorable - p.correct.count
	}
	warn(e.anonymous, "the rows name no prompt, so each counts as a prompt of its own; if a column does, use --column prompt_id=NAME")
	warn(unscorable, "%d of %d rows could not be scored; they are left out of pass@k and reward, not counted as wrong", unscorable, samples)
	warn(unjudged, "%d of %d rows have a reward but no correct, which pass@k needs; verify --correct-at REWARD sets it", unjudged, samples)
	for _, k := range ks {
		short := 0
		for _, p := range prompts {
			if p.correct.count < k {
				short++
			}
		}
		warn(short, "pass@%d leaves out %d of %d prompts, which have too few scored samples", k, short, len(prompts))
	}
	return warnings
}

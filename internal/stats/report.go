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

type result struct {
	name string
	Estimate
}

// Report computes the metrics, and compares them with a baseline unless that is nil. With no ks it
// gives pass@1 and pass@n, for the n samples that every prompt has.
func (e *Evaluation) Report(ks []int, baseline *Baseline) (*Report, error) {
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
	judged := slices.ContainsFunc(all, func(p *prompt) bool { return p.correct.count > 0 })

	report := &Report{Prompts: len(all)}
	for _, p := range all {
		report.Samples += p.samples
	}
	if report.Warnings = e.warnings(all, report.Samples); judged {
		report.Warnings = append(report.Warnings, tooFewSamples(all, ks)...)
	}
	if baseline != nil {
		warnings, err := baseline.check(e)
		if err != nil {
			return nil, err
		}
		report.Warnings = append(report.Warnings, warnings...)
	}
	var rows []format.Object
	for _, s := range subsets {
		results := s.results(metrics(s.prompts, ks, judged), baseline)
		if e.TargetRate > 0 {
			more, err := targetResults(s.prompts, e.TargetRate)
			if err != nil {
				return nil, err
			}
			results = append(results, more...)
		}
		for _, r := range results {
			var row format.Object
			for i, value := range []any{r.name, orNull(r.Value), orNull(r.Low), orNull(r.High)} {
				row = append(row, format.Field{Name: ReportColumns[i], Value: value})
			}
			rows = append(rows, append(row, s.values...))
		}
	}
	report.Metrics = format.FromRows(rows)
	return report, nil
}

func (s *subset) results(metrics []metric, baseline *Baseline) []result {
	var results []result
	for _, m := range metrics {
		estimate := m.estimate(s.prompts)
		if math.IsNaN(estimate.Value) && !m.required {
			continue
		}
		results = append(results, result{m.name, estimate})
		if m.name == flatGroups {
			if predicted := predictFlat(s.prompts); !math.IsNaN(predicted.Value) {
				results = append(results, result{flatGroups + "_predicted", predicted})
			}
		}
		if baseline != nil {
			results = append(results, m.compare(s.prompts, baseline.twins(s))...)
		}
	}
	return results
}

func orNull(value float64) any {
	if math.IsNaN(value) {
		return nil
	}
	return value
}

func (e *Evaluation) warnings(prompts []*prompt, samples int) []string {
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
	return warnings
}

func tooFewSamples(prompts []*prompt, ks []int) []string {
	var warnings []string
	for _, k := range ks {
		short := 0
		for _, p := range prompts {
			if p.correct.count < k {
				short++
			}
		}
		if short > 0 {
			warnings = append(warnings, fmt.Sprintf("pass@%d leaves out %d of %d prompts, which have too few scored samples", k, short, len(prompts)))
		}
	}
	return warnings
}

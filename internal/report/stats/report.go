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

// Two metrics say how far the others can be trusted.
const (
	Unscorable  = "unscorable"           // the share of samples without a score
	WithoutGold = "prompts_without_gold" // how many prompts are left out; absent if none is
)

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

// Report computes the metrics, and compares them with a baseline of the same by columns, unless that is
// nil. With no ks it gives pass@1 and pass@n, for the n samples that every prompt has.
func (e *Evaluation) Report(ks []int, baseline *Evaluation) (*Report, error) {
	if len(e.subsets) == 0 {
		return nil, errors.New("the input has no rows")
	}
	for _, name := range e.by {
		if !e.seen[name] {
			known := strings.Join(slices.Sorted(maps.Keys(e.seen)), ", ")
			return nil, fmt.Errorf("there is no column %q for --by; the columns are %s", name, known)
		}
	}
	all, err := e.survey()
	if err != nil {
		return nil, err
	}
	fewest := all.fewest
	if len(ks) == 0 {
		ks = slices.Compact([]int{1, fewest.samples})
	}
	if k := slices.Max(ks); k > fewest.samples {
		return nil, fmt.Errorf("%s: pass@%d needs %d samples of each prompt, and this one has %d; lower --k or use sample -n %d",
			fewest.where, k, k, fewest.samples, k)
	}
	fallback := math.NaN()
	if !all.judged() { // the reward is the headline
		fallback = e.lowest
		if baseline != nil {
			fallback = min(fallback, baseline.lowest)
		}
	}
	report := &Report{Prompts: all.prompts, Samples: all.samples, Warnings: all.warnings(e.anonymous, ks, fallback)}
	sheets := make([]sheet, len(e.subsets))
	for i := range sheets {
		sheets[i].fallback = fallback
		has := all.traits[i]
		sheets[i].metrics = append(metrics(has, ks, all.judged(), fallback), meanMetrics(has, e.meanNames)...)
	}
	if len(e.Means) > 0 && !e.matchedMean {
		return nil, fmt.Errorf("there is no column for --mean; the columns are %s", strings.Join(slices.Sorted(maps.Keys(e.seen)), ", "))
	}
	pairs := &pairing{baseline: baseline}
	if err := e.fill(sheets, pairs); err != nil {
		return nil, err
	}
	if baseline != nil {
		warnings, err := pairs.check(e)
		if err != nil {
			return nil, err
		}
		report.Warnings = append(report.Warnings, warnings...)
	}
	var rows []format.Object
	for _, s := range e.sortedSubsets() {
		results := sheets[s.number].results()
		if e.TargetRate > 0 {
			more, err := targetResults(sheets[s.number].baseRates, e.TargetRate)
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

// A sheet gathers the metrics of one subset.
type sheet struct {
	metrics     []metric
	fallback    float64 // the reward of an unchecked sample; NaN leaves it out
	withoutGold int     // prompts
	flat        flatForecast
	baseRates   []float64    // only for a TargetRate
	ranked      [2][]float64 // only for a RankSum: the rewards, and the baseline's
}

func (e *Evaluation) fill(sheets []sheet, pairs *pairing) error {
	for part := range parts {
		prompts, _, err := e.prompts(part, false)
		if err == nil && pairs.baseline != nil {
			err = pairs.load(part)
		}
		if err != nil {
			return err
		}
		for _, p := range prompts {
			var twin *prompt
			if pairs.baseline != nil {
				twin = pairs.twin(p, e.subsets[p.subset])
			}
			s := &sheets[p.subset]
			for i := range s.metrics {
				s.metrics[i].add(p, twin)
			}
			if p.lacksGold() {
				s.withoutGold++
			}
			if e.RankSum && twin != nil {
				s.rank(p, twin)
			}
			s.flat.add(p)
			if e.TargetRate > 0 && p.attempts() > 0 {
				s.baseRates = append(s.baseRates, p.baseRate())
			}
		}
	}
	return nil
}

func (s *sheet) rank(p, twin *prompt) {
	after, before := p.rewardWith(s.fallback), twin.rewardWith(s.fallback)
	if !math.IsNaN(after) && !math.IsNaN(before) {
		s.ranked[0] = append(s.ranked[0], after)
		s.ranked[1] = append(s.ranked[1], before)
	}
}

func (s *sheet) results() []result {
	var results []result
	for _, m := range s.metrics {
		estimate := m.values.moments().estimate(m.bounds)
		if math.IsNaN(estimate.Value) && !m.required {
			continue
		}
		results = append(results, result{m.name, estimate})
		if predicted := s.flat.estimate(); m.name == flatGroups && !math.IsNaN(predicted.Value) {
			results = append(results, result{flatGroups + "_predicted", predicted})
		}
		results = append(results, m.compared()...)
	}
	if s.withoutGold > 0 {
		results = append(results, result{WithoutGold, Estimate{float64(s.withoutGold), math.NaN(), math.NaN()}})
	}
	if s.ranked[0] != nil {
		results = append(results, result{"reward_rank_sum_p", Estimate{rankSum(s.ranked[0], s.ranked[1]), math.NaN(), math.NaN()}})
	}
	return results
}

func orNull(value float64) any {
	if math.IsNaN(value) {
		return nil
	}
	return value
}

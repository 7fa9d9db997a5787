package stats

import (
	"math"

	"github.com/rlpipe/rlpipe/format"
)

// An Analysis adds rows to a report. To add an analysis, write a file that implements this interface and list it in
// defaultAnalyses. An analysis that needs a setting is passed in [Config.Extra] instead.
type Analysis interface {
	// start returns the accumulators for one subset of the rows. It returns nil if the analysis does not apply.
	start(scope) []accumulator
}

// defaultAnalyses run on every input, and report in this order.
var defaultAnalyses = []Analysis{
	standardMetrics{},
	optBenchMetrics{},
	columnMeans{},
	goldlessPrompts{},
}

// An accumulator sees each prompt of one subset, and then reports on them.
type accumulator interface {
	// add takes a prompt, and the same prompt in the baseline, or nil if the baseline lacks it.
	add(p, baseline *prompt)
	results() ([]result, error)
}

// A columnReader is an [Analysis] that needs columns which a [sample] does not have.
type columnReader interface {
	// readValues returns a number or NaN for each row, or no values at all if the rows lack the columns.
	// A prompt then has its samples' numbers in values[name].
	readValues(rows *format.Batch) (name string, values []float64, err error)
	// labelColumns names the columns to read from each prompt's first row. See [origin.label].
	labelColumns() []string
}

// A scope is what an analysis knows about a subset before it sees the prompts.
type scope struct {
	traits
	ks []int // the values of k in pass@k
	// hasVerdicts is false if the scored rows have only rewards, so that pass@k is undefined.
	hasVerdicts bool
	// uncheckedReward is the reward of an unchecked sample. If it is NaN, such samples are left out.
	uncheckedReward float64
	meanColumns     []string
}

// A result is one row of a report.
type result struct {
	name string
	estimate
}

// pointResult returns a result that has no interval.
func pointResult(name string, value float64) result {
	return result{name: name, estimate: pointEstimate(value)}
}

// A meanMetric is the accumulator of a mean over prompts, so that each prompt weighs the same however many
// samples it has. With a baseline it also reports NAME_baseline and NAME_diff.
type meanMetric struct {
	name    string
	bounds  bounds                // the range of its values, which also decides the kind of interval
	valueOf func(*prompt) float64 // NaN leaves the prompt out
	// stratumOf, if set, makes the mean a stratified one. See [series].
	stratumOf func(*prompt) stratum
	// alwaysShown gives the metric a row even if it leaves out every prompt.
	alwaysShown bool

	values series
	// These two series cover only the prompts that have the metric in both the input and the baseline.
	baselineValues series
	differences    series
}

func newMeanMetric(name string, b bounds, valueOf func(*prompt) float64) *meanMetric {
	return &meanMetric{name: name, bounds: b, valueOf: valueOf}
}

func (m *meanMetric) add(p, baseline *prompt) {
	var in stratum
	if m.stratumOf != nil {
		in = m.stratumOf(p)
	}
	value := m.valueOf(p)
	m.values.add(in, value)
	if baseline != nil && !math.IsNaN(value) {
		baselineValue := m.valueOf(baseline)
		m.baselineValues.add(in, baselineValue)
		m.differences.add(in, value-baselineValue)
	}
}

func (m *meanMetric) results() ([]result, error) {
	mean := m.values.moments().estimate(m.bounds)
	if math.IsNaN(mean.value) && !m.alwaysShown {
		return nil, nil
	}
	return append([]result{{name: m.name, estimate: mean}}, m.comparison()...), nil
}

// comparison returns the baseline's value and the difference from it, or nothing if no prompt could be compared.
func (m *meanMetric) comparison() []result {
	baseline := m.baselineValues.moments()
	differences := m.differences.moments()
	if differences.n == 0 {
		return nil
	}
	limits := m.bounds
	if baseline.lowest < limits.low || baseline.highest > limits.high {
		limits = unbounded // as when only the baseline has rewards above 1
	}
	var difference estimate
	if limits == unitInterval {
		difference = differences.proportionDifference()
	} else {
		width := limits.high - limits.low
		difference = differences.student().clampedTo(bounds{-width, width})
	}
	return []result{
		{name: m.name + "_baseline", estimate: baseline.estimate(limits)},
		{name: m.name + "_diff", estimate: difference},
	}
}

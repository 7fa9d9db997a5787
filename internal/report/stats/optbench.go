package stats

import (
	"fmt"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// optBenchMetrics are the metrics of OPT-BENCH. They apply to rows that the opt-bench verifier has scored.
// A sample's quality is its objective relative to the baseline solver's, and 0 if it is infeasible.
//
//	success_rate    quality > 0
//	quality_ratio   quality
//	beats_baseline  quality > 1
//
// Each is also reported for the best of k samples, as NAME@k. Tasks weigh the same within a category, and
// the categories weigh the same as each other.
//
// Source: the authors' code.
type optBenchMetrics struct{}

var (
	feasibleColumn = format.NewColumn[bool]("feasible")
	qualityColumn  = format.NewColumn[float64]("quality")
)

const (
	taskColumn     = "task"
	categoryColumn = "category"
)

func (optBenchMetrics) labelColumns() []string { return []string{taskColumn, categoryColumn} }

func (optBenchMetrics) readValues(rows *format.Batch) (name string, values []float64, err error) {
	if !rows.Has(feasibleColumn.Name()) { // then any column quality is the data set's own, and may hold anything
		return "", nil, nil
	}
	scan := format.NewScanner(rows)
	qualities := qualityColumn.Lookup(scan)
	for i, quality := range qualities.Values {
		if math.IsInf(quality, 0) {
			return "", nil, infiniteError(rows, i, qualityColumn.Name())
		}
		values = append(values, qualities.Or(i, math.NaN()))
	}
	return qualityColumn.Name(), values, scan.Err()
}

func (optBenchMetrics) start(s scope) []accumulator {
	if !s.hasValues[qualityColumn.Name()] {
		return nil
	}
	ratioBounds := unitInterval
	if s.valueOutsideUnit[qualityColumn.Name()] {
		ratioBounds = nonNegative
	}
	isFeasible := func(quality float64) float64 { return indicator(quality > 0) }
	ratio := func(quality float64) float64 { return quality }
	beatsBaseline := func(quality float64) float64 { return indicator(quality > 1) }

	var list []accumulator
	for _, k := range s.ks {
		list = append(list,
			newBestOfMetric("success_rate", k, unitInterval, isFeasible),
			newBestOfMetric("quality_ratio", k, ratioBounds, ratio),
			newBestOfMetric("beats_baseline", k, unitInterval, beatsBaseline),
		)
	}
	return list
}

func newBestOfMetric(name string, k int, b bounds, score func(quality float64) float64) *meanMetric {
	if k > 1 {
		name = fmt.Sprintf("%s@%d", name, k)
	}
	metric := newMeanMetric(name, b, func(p *prompt) float64 {
		return expectedBestOf(k, p.values[qualityColumn.Name()], p.unchecked(), score)
	})
	metric.stratumOf = func(p *prompt) stratum {
		return stratum{outer: p.label(categoryColumn), inner: p.label(taskColumn)}
	}
	return metric
}

// expectedBestOf returns the expected highest score among k samples that are drawn without replacement.
// The score must not fall as the quality rises. Each of the unchecked samples scores 0.
func expectedBestOf(k int, qualities []float64, unchecked int, score func(quality float64) float64) float64 {
	n := len(qualities) + unchecked
	if n < k {
		return math.NaN()
	}
	// The rise from one score to the next is gained whenever the k include a sample that is at least that good.
	var expected, previousScore float64
	for i, quality := range slices.Sorted(slices.Values(qualities)) {
		atLeastAsGood := len(qualities) - i
		expected += (score(quality) - previousScore) * passAtK(n, atLeastAsGood, k)
		previousScore = score(quality)
	}
	return min(expected, previousScore) // rounding must not take it above the best score
}

package stats

import "math"

// A tally counts and sums values. It ignores NaN.
type tally struct {
	count int
	sum   float64
}

func (t *tally) add(value float64) {
	if !math.IsNaN(value) {
		t.count++
		t.sum += value
	}
}

// mean is NaN if nothing was added.
func (t tally) mean() float64 { return t.sum / float64(t.count) }

// runningStats summarises values without keeping them.
type runningStats struct {
	tally
	squaredDeviations float64 // the sum of squared deviations from the mean, by Welford's method
	lowest, highest   float64
}

func newRunningStats(first float64) *runningStats {
	return &runningStats{tally: tally{count: 1, sum: first}, lowest: first, highest: first}
}

func (s *runningStats) add(value float64) {
	oldMean := s.mean()
	s.tally.add(value)
	s.squaredDeviations += max(0, (value-oldMean)*(value-s.mean()))
	s.lowest = min(s.lowest, value)
	s.highest = max(s.highest, value)
}

// A stratum is a class of prompts, named on two levels, such as a category and a task within it.
type stratum struct{ outer, inner string }

// A series holds a metric's values, one for each prompt that has it. Its mean is stratified: the outer classes
// weigh the same, as do the inner classes within each. Most metrics have only the zero stratum, and so a plain mean.
type series struct {
	strata    []stratum // in order of first appearance, so that sums round the same way every time
	byStratum map[stratum]*runningStats
}

// add ignores NaN.
func (s *series) add(in stratum, value float64) {
	if math.IsNaN(value) {
		return
	}
	if values, ok := s.byStratum[in]; ok {
		values.add(value)
		return
	}
	if s.byStratum == nil {
		s.byStratum = map[stratum]*runningStats{}
	}
	s.strata = append(s.strata, in)
	s.byStratum[in] = newRunningStats(value)
}

// moments describe a series.
type moments struct {
	mean     float64
	variance float64
	// n is the number of values. If they are weighted it is Kish's effective sample size,
	// so that the variance of the mean is still variance/n.
	n               float64
	lowest, highest float64
	weighted        bool
}

func (s *series) moments() moments {
	innerCounts := map[string]float64{} // the number of inner classes in each outer class
	for _, in := range s.strata {
		innerCounts[in.outer]++
	}
	weightOf := func(in stratum) float64 { return 1 / (float64(len(innerCounts)) * innerCounts[in.outer]) }

	m := moments{lowest: math.Inf(1), highest: math.Inf(-1), weighted: len(s.strata) > 1}
	for _, in := range s.strata {
		values := s.byStratum[in]
		m.mean += weightOf(in) * values.mean()
		m.n += float64(values.count)
		m.lowest = min(m.lowest, values.lowest)
		m.highest = max(m.highest, values.highest)
	}
	m.mean = min(max(m.mean, m.lowest), m.highest) // rounding must not take it outside the values

	sumSquaredWeights := 0.0
	for _, in := range s.strata {
		values := s.byStratum[in]
		count := float64(values.count)
		squaredWeight := math.Pow(weightOf(in)/count, 2) // the squared weight of each value in this stratum
		offset := values.mean() - m.mean
		sumSquaredWeights += squaredWeight * count
		m.variance += squaredWeight * (values.squaredDeviations + count*offset*offset)
	}
	m.variance /= sumSquaredWeights
	if m.weighted {
		m.n = 1 / sumSquaredWeights
	}
	return m
}

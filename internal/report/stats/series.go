package stats

import "math"

// A spread sums up values without keeping them.
type spread struct {
	tally
	squares   float64 // of the distances from the mean, by Welford's method
	low, high float64
}

func (s *spread) add(value float64) {
	if s.count == 0 {
		*s = spread{tally{1, value}, 0, value, value}
		return
	}
	before := s.mean()
	s.tally.add(value)
	s.squares, s.low, s.high = s.squares+max(0, (value-before)*(value-s.mean())), min(s.low, value), max(s.high, value)
}

// A cell is the prompts of one task, which weigh the same.
type cell struct{ category, task string }

// A series is a metric's values, one for each prompt that has it. Tasks weigh the same within a
// category, and so do the categories.
type series struct {
	cells   []cell // in order of first appearance, so that sums round the same way every time
	spreads map[cell]*spread
}

func (s *series) add(c cell, value float64) {
	if math.IsNaN(value) {
		return
	}
	if s.spreads == nil {
		s.spreads = map[cell]*spread{}
	}
	if s.spreads[c] == nil {
		s.cells, s.spreads[c] = append(s.cells, c), &spread{}
	}
	s.spreads[c].add(value)
}

// moments describe a series. Where its values differ in weight, n is Kish's effective number of
// them, so that the mean's own variance is still variance/n.
type moments struct {
	mean, variance, n float64
	low, high         float64
	weighted          bool
}

func (s *series) moments() moments {
	m := moments{low: math.Inf(1), high: math.Inf(-1), weighted: len(s.cells) > 1}
	tasks := map[string]float64{}
	for _, c := range s.cells {
		tasks[c.category]++
	}
	share := func(c cell) float64 { return 1 / (float64(len(tasks)) * tasks[c.category]) }
	for _, c := range s.cells {
		values := s.spreads[c]
		m.mean, m.low, m.high, m.n = m.mean+share(c)*values.mean(), min(m.low, values.low), max(m.high, values.high), float64(values.count)
	}
	m.mean = min(max(m.mean, m.low), m.high) // whatever the rounding
	squaredWeights := 0.0
	for _, c := range s.cells {
		values := s.spreads[c]
		count := float64(values.count)
		squared, off := math.Pow(share(c)/count, 2), values.mean()-m.mean
		squaredWeights, m.variance = squaredWeights+squared*count, m.variance+squared*(values.squares+count*off*off)
	}
	if m.variance /= squaredWeights; m.weighted {
		m.n = 1 / squaredWeights
	}
	return m
}

package update

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
)

// A series is the finite values of one quantity. An empty series has NaN statistics, which are written as null.
type series []float64

func (s *series) add(x float64) {
	if isFinite(x) {
		*s = append(*s, x)
	}
}

// count adds 1 or 0, so that the mean is a share.
func (s *series) count(happened bool) {
	if happened {
		s.add(1)
	} else {
		s.add(0)
	}
}

func (s series) mean() float64 { return stat.Mean(s, nil) }

func (s series) std() float64 {
	return s.unlessEmpty(func(s series) float64 { return stat.StdDev(s, nil) })
}

func (s series) min() float64 { return s.unlessEmpty(slices.Min) }

func (s series) max() float64 { return s.unlessEmpty(slices.Max) }

func (s series) unlessEmpty(statistic func(series) float64) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return statistic(s)
}

// processStart is when the first step began, as near as update can tell.
var processStart = time.Now()

// A clock times the steps of this process, from one commit to the next.
type clock struct {
	last   time.Time
	recent series // the last few steps' seconds, for the estimate of the time that is left
}

// lap ends a step, and returns its seconds.
func (c *clock) lap() float64 {
	const remembered = 5
	seconds := time.Since(c.last).Seconds()
	c.last = time.Now()
	c.recent = append(c.recent, seconds)
	c.recent = c.recent[max(0, len(c.recent)-remembered):]
	return seconds
}

// pause runs work without counting its time towards the step.
func (c *clock) pause(work func() error) error {
	began := time.Now()
	err := work()
	c.last = c.last.Add(time.Since(began))
	return err
}

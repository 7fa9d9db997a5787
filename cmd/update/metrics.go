package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/run"
)

// series is the finite values of one quantity. Its statistics are NaN, and so null, if there are none.
type series []float64

func (s *series) add(x float64) {
	if finite(x) {
		*s = append(*s, x)
	}
}

func (s *series) count(happened bool) {
	if *s = append(*s, 0); happened {
		(*s)[len(*s)-1] = 1
	}
}

func (s series) mean() float64 { return stat.Mean(s, nil) }

func (s series) extreme(pick func(series) float64) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return pick(s)
}

// clock times the steps of this process, from one commit to the next.
type clock struct {
	last   time.Time
	recent series
}

func (c *clock) lap() float64 {
	seconds := time.Since(c.last).Seconds()
	c.last, c.recent = time.Now(), append(c.recent[max(0, len(c.recent)-4):], seconds)
	return seconds
}

// without leaves the time that work takes out of the step's.
func (c *clock) without(work func() error) error {
	defer func(began time.Time) { c.last = c.last.Add(time.Since(began)) }(time.Now())
	return work()
}

// measure names its metrics as TRL does, where it has them.
func (u *updater) measure(s *stepRows, result train.Result, lr float64) []run.Metric {
	var rewards, correct, unscored, lengths, truncated, entropy, flat series
	groups, tokens, sampled := map[int]series{}, 0, 0
	for i, group := range s.groups {
		if s.demonstration.values[i] {
			continue
		}
		reward := s.rewardOf(i)
		if unscored.count(!finite(reward)); finite(reward) {
			rewards, groups[group] = append(rewards, reward), append(groups[group], reward)
		}
		if !s.correct.absent[i] {
			correct.count(s.correct.values[i])
		}
		if !s.finish.absent[i] {
			truncated.count(s.finish.values[i] == generate.Length)
		}
		lengths, tokens = append(lengths, float64(len(s.rollouts[i].Completion))), tokens+len(s.rollouts[i].Completion)
		for at := range s.rollouts[i].Completion {
			if !s.isPolicyToken(i, at) {
				continue
			}
			if !s.finish.absent[i] {
				sampled++
			}
			if at < len(s.entropy.values[i]) {
				entropy.add(float64(s.entropy.values[i][at]))
			}
		}
	}
	for _, group := range groups {
		flat.count(slices.Min(group) == slices.Max(group))
	}

	var gaps, clippedLow, clippedHigh, trainerEntropy series
	for _, e := range result.Trained {
		for _, t := range e.Tokens {
			if !s.derived[e] {
				gaps.add(math.Abs(t.Old - t.Sampled))
			}
			trainerEntropy.add(t.Entropy)
			clippedLow.count(t.Clipped < 0)
			clippedHigh.count(t.Clipped > 0)
		}
	}
	if len(entropy) == 0 {
		entropy = trainerEntropy
	}
	seconds := u.clock.lap()
	metrics := []run.Metric{
		{Name: "reward", Value: rewards.mean()},
		{Name: "reward_std", Value: rewards.extreme(func(s series) float64 { return stat.StdDev(s, nil) })},
		{Name: "frac_reward_zero_std", Value: flat.mean()},
		{Name: "accuracy", Value: correct.mean()},
		{Name: "frac_unscored", Value: unscored.mean()},
		{Name: "entropy", Value: entropy.mean()},
		{Name: "completions/mean_length", Value: lengths.mean()},
		{Name: "completions/min_length", Value: lengths.extreme(slices.Min)},
		{Name: "completions/max_length", Value: lengths.extreme(slices.Max)},
		{Name: "completions/clipped_ratio", Value: truncated.mean()},
		{Name: "loss", Value: result.Loss},
		{Name: "grad_norm", Value: result.GradNorm},
		{Name: "learning_rate", Value: lr},
		{Name: "logprob_gap", Value: gaps.mean()},
		{Name: "clip_ratio/low_mean", Value: clippedLow.mean()},
		{Name: "clip_ratio/high_mean", Value: clippedHigh.mean()},
		{Name: "clip_ratio/region_mean", Value: clippedLow.mean() + clippedHigh.mean()},
		{Name: "rows", Value: len(s.groups)},
		{Name: "trained_rows", Value: len(result.Trained)},
		{Name: "completion_tokens", Value: tokens},
		{Name: "sampled_tokens", Value: sampled},
		{Name: "step_time", Value: seconds},
		{Name: "tokens_per_second", Value: float64(tokens) / seconds},
	}
	return metrics
}

// isPolicyToken tells the tokens that the policy drew from those that it was given: a prefix, or what
// an environment or an adviser wrote. The mask alone cannot, since a user's stage may mask any token.
func (s *stepRows) isPolicyToken(i, at int) bool {
	mask, advised := s.mask.values[i], s.advised.values[i]
	logProbs, entropy := s.logprobs.values[i], s.entropy.values[i]
	switch {
	case at >= len(mask) || mask[at]:
		return true
	case at < len(s.prefix.values[i]) || at < len(advised) && advised[at] || at >= len(logProbs):
		return false
	case s.turnSpans.absent[i]:
		return true
	}
	// In an episode, sample gives the tokens that it did not draw a log-probability and an entropy of 0.
	return logProbs[at] != 0 || at < len(entropy) && entropy[at] != 0
}

// withDiagnostics adds the means of what the loss reported, of the columns metric_NAME, and of each part of the reward.
func withDiagnostics(metrics []run.Metric, rows *format.Batch, reports map[string][]float64) []run.Metric {
	taken := func(name string) bool {
		return name == "step" || slices.ContainsFunc(metrics, func(m run.Metric) bool { return m.Name == name })
	}
	add := func(name string, values []float64) {
		var all series
		for _, value := range values {
			all.add(value)
		}
		if !taken(name) {
			metrics = append(metrics, run.Metric{Name: name, Value: all.mean()})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		add(name, reports[name])
	}
	for _, column := range rows.Names() {
		name, wanted := strings.CutPrefix(column, format.MetricPrefix)
		if part, isPart := strings.CutSuffix(column, "_reward"); isPart && !wanted && column != "data_reward" {
			name, wanted = "rewards/"+part+"/mean", true
		}
		if !wanted {
			continue
		}
		// A reward function may well log an accuracy or an entropy of its own.
		if taken(name) {
			name = column
		}
		// A data set's own column of such a name may hold anything.
		if values, absent, err := format.NewColumn[float64](column).Optional(rows); err == nil {
			for i := range values {
				if absent[i] {
					values[i] = math.NaN()
				}
			}
			add(name, values)
		}
	}
	return metrics
}

// summary is the step's line for the user.
func (u *updater) summary(at place, metrics []run.Metric) string {
	parts := []string{at.label()}
	for _, shown := range []struct {
		name, format string
		scale        float64
	}{
		{"reward", "reward %.3f", 1}, {"frac_reward_zero_std", "flat groups %3.0f%%", 100}, {"completions/mean_length", "length %5.1f", 1},
		{"entropy", "entropy %.3f", 1}, {"kl", "kl %.4f", 1}, {"tokens_per_second", "%4.0f tokens/s", 1},
	} {
		for _, metric := range metrics {
			if value, _ := metric.Value.(float64); metric.Name == shown.name && finite(value) {
				parts = append(parts, fmt.Sprintf(shown.format, value*shown.scale))
			}
		}
	}
	if left := at.steps - at.step - 1; left > 0 && !at.last {
		parts = append(parts, (time.Duration(float64(left)*u.clock.recent.mean())*time.Second).String()+" left")
	}
	return strings.Join(parts, "  ")
}

package rounds

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
)

type duet struct {
	group                                  int
	budget, maxTokens, grace, least, spare float64
	confident                              bool
	pattern                                string
}

type duetState struct {
	Prompts map[string]history
	Lengths []float64 // of the last rollouts that were not cut off
	Early   float64   // their 30th percentile, as last refreshed
	Late    float64   // their 80th
}

// history is a prompt's running means: of the spread of its rollouts' terms in the gradient, and of their length.
type history struct{ Spread, Length, Steps float64 }

const leastSpread = 1e-3

// byNeyman gives prompts rollouts in proportion to spread / √length, within a budget of tokens.
func byNeyman(all []history, tokens float64) []int32 {
	const most = 32
	at := func(logPrice float64) (counts []int32, cost float64) {
		for _, h := range all {
			n := clamp(math.Round(h.Spread/math.Sqrt(math.Exp(logPrice)*h.Length)), 1, most)
			counts, cost = append(counts, int32(n)), cost+n*h.Length
		}
		return counts, cost
	}
	low, high := -20.0, 20.0
	for range 50 {
		if _, cost := at((low + high) / 2); cost > tokens*(1+1e-9) {
			low = (low + high) / 2
		} else {
			high = (low + high) / 2
		}
	}
	counts, _ := at(high)
	return counts
}

// countWeights make up for the rollouts that a prompt was not given.
func countWeights(counts []int32) (weights []float64) {
	for _, n := range counts {
		weights = append(weights, float64(n))
	}
	mean := stat.Mean(weights, nil)
	for i, n := range weights {
		weights[i] = 1 / clamp(n/mean, 0.05, 1)
	}
	return weights
}

// recall gives a prompt that is new the mean of the known ones.
func (d duet) recall(state *duetState, ids []string) (all []history, tokens float64) {
	typical := history{Spread: 1, Length: d.maxTokens / 2}
	if known := float64(len(state.Prompts)); known > 0 {
		typical = history{}
		for _, id := range slices.Sorted(maps.Keys(state.Prompts)) {
			typical.Spread, typical.Length = typical.Spread+state.Prompts[id].Spread/known, typical.Length+state.Prompts[id].Length/known
		}
	}
	for _, id := range ids {
		h := cmp.Or(state.Prompts[id], typical)
		all, tokens = append(all, h), tokens+d.budget*float64(d.group)*h.Length
	}
	return all, tokens
}

// stops gives each prompt its rules. One whose rollouts are worth more must be surer before it stops.
func (d duet) stops(state *duetState, all []history) (lines []string) {
	least, marker := d.least*d.maxTokens, `,pattern="`+strings.ReplaceAll(d.pattern, `"`, `""`)+`"`
	worth := func(h history) float64 { return h.Spread * h.Spread / h.Length }
	for _, h := range all {
		line := fmt.Sprintf("budget:tokens=%.0f,spare=%g%s", math.Ceil(max(1, least, state.Late+d.grace*d.maxTokens)), d.spare, marker)
		if d.confident {
			below := len(slices.DeleteFunc(slices.Clone(all), func(other history) bool { return worth(other) >= worth(h) }))
			line += fmt.Sprintf("\nconfident:margin=%g,after=%.0f%s", 0.5+0.49*float64(below)/float64(max(1, len(all)-1)), max(least, state.Early), marker)
		}
		lines = append(lines, line)
	}
	return lines
}

func (d duet) step(s *Step, state *duetState) (*format.Batch, error) {
	if state.Prompts == nil {
		state.Prompts, state.Early, state.Late = map[string]history{}, 0.3*d.maxTokens, 0.7*d.maxTokens
	}
	if sorted := slices.Sorted(slices.Values(state.Lengths)); s.Number%10 == 0 && len(sorted) >= 32 {
		state.Early, state.Late = stat.Quantile(0.3, stat.Empirical, sorted, nil), stat.Quantile(0.8, stat.Empirical, sorted, nil)
	}
	ids, err := format.PromptIDs(s.Prompts)
	if err != nil {
		return nil, err
	}
	all, tokens := d.recall(state, ids)
	counts := byNeyman(all, tokens)
	requests := format.LossWeight.Set(format.Samples.Set(s.Prompts, counts, nil), countWeights(counts), nil)
	groups, err := s.draw(0, format.StopWhen.Set(requests, d.stops(state, all), nil))
	if err != nil {
		return nil, err
	}
	var cutOff []float64
	for _, g := range groups {
		cut, err := state.learn(g)
		if cutOff = append(cutOff, cut...); err != nil {
			return nil, err
		}
	}
	state.Lengths = state.Lengths[max(0, len(state.Lengths)-1024):]
	return format.SetMetric(rowsOf(groups), "frac_cut_off", stat.Mean(cutOff, nil)), nil
}

// learn notes a group in its prompt's history, leaves out the rollouts that were cut off, which it
// marks with 1, and has those that were spared stand for them.
func (state *duetState) learn(g *group) (cut []float64, err error) {
	finishes, finishErr := format.Finish.Get(g.rows)
	rewards, _, rewardErr := format.Reward.Optional(g.rows)
	weights, weightErr := format.LossWeight.Get(g.rows)
	survival, survivalErr := format.StopSurvival.Get(g.rows)
	if err := cmp.Or(finishErr, rewardErr, weightErr, survivalErr); err != nil {
		return nil, err
	}
	var lengths, terms, scores []float64
	cut = make([]float64, g.rows.Len())
	for i, finish := range finishes {
		logProbs, err := format.FloatsAt(format.Logprobs, g.rows, i)
		if err != nil {
			return nil, err
		}
		if weights[i] /= survival[i]; finish == "budget" {
			cut[i] = 1
		} else {
			lengths = append(lengths, float64(len(logProbs)))
		}
		if finish == "stop" || finish == "length" {
			state.Lengths = append(state.Lengths, float64(len(logProbs)))
		}
		if slices.Contains(g.right, i) || slices.Contains(g.wrong, i) {
			terms, scores = append(terms, floats.Sum(logProbs)*(1-cut[i])), append(scores, rewards[i])
		}
	}
	spread := 0.0
	if len(scores) > 1 {
		mean, std := stat.MeanStdDev(scores, nil)
		for i := range terms {
			terms[i] *= (scores[i] - mean) / (std + 1e-6)
		}
		spread = stat.StdDev(terms, nil)
	}
	if id, _ := g.request.Value(format.PromptID.Name(), 0).(string); lengths != nil {
		h := state.Prompts[id]
		h.Steps++
		state.Prompts[id] = history{max(leastSpread, h.Spread+(spread-h.Spread)/h.Steps), max(1, h.Length+(stat.Mean(lengths, nil)-h.Length)/h.Steps), h.Steps}
	}
	g.rows = format.LossWeight.Set(g.rows, weights, nil)
	return cut, g.leaveOut(func(at int) bool { return cut[at] == 1 })
}

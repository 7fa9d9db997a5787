package rounds

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var duetMethod = method.Entry[Rule]{
	Name:    "duet",
	Summary: "allocates a token budget by each prompt's history, and cuts off late rollouts that have no answer",
	New:     func() Rule { return &duet{} },
}

// duet decides both how many rollouts a prompt gets and how long they may be, under one token budget.
// For each prompt it keeps running means of s, the standard deviation of advantage · log-likelihood in its group,
// and of L, its rollouts' length.
//
//	n = clamp(round(s / √(λ · L)), 1, 32), with λ such that Σ n · L fits the budget
//	loss weight = 1 / clamp(n / mean n, 0.05, 1)
//
// A rollout that has no answer soon after the 80th percentile of recent lengths is cut off and left out of the loss.
// With the probability that the setting "spare" gives, such a late rollout may finish instead. Its loss weight is then
// divided by that probability.
//
// Source: the authors' code. Here a new prompt starts with the mean s and L of the known prompts, so all prompts get
// the same n until prompts recur. The settings give lengths as shares of the token limit.
type duet struct {
	groupSize     int
	budgetShare   float64
	maxTokens     int
	graceShare    float64
	minShare      float64
	spare         float64
	stopConfident bool
	pattern       string
}

func (d *duet) Settings() []method.Setting {
	return []method.Setting{
		countSetting(&d.groupSize, "group", 8, "the group size of the plain run that the budget is compared with"),
		method.Float(&d.budgetShare, "budget", 0.5, "the share of a plain run's tokens to spend").Above(0).Max(100),
		method.Int(&d.maxTokens, "max-tokens", 512, "the value of sample --max-tokens").Min(1),
		shareSetting(&d.graceShare, "grace", 0.05, "the extra length for a late rollout, as a share of max-tokens"),
		shareSetting(&d.minShare, "least", 0.065, "no rollout is stopped before this share of max-tokens"),
		shareSetting(&d.spare, "spare", 0.05, "the probability that a late rollout may finish"),
		method.Bool(&d.stopConfident, "confident", false, "also stop after the answer, once the model is sure of its tokens"),
		method.String(&d.pattern, "pattern", "", "a regular expression that marks an answer, as for sample --stop-when"),
	}
}

// duetState is what DUET carries from step to step.
type duetState struct {
	Prompts map[string]promptHistory // the history of each prompt_id
	Lengths []float64                // the lengths of the most recent rollouts that no stopping rule ended
	Early   float64                  // the 30th percentile of Lengths, when it was last computed
	Late    float64                  // the 80th percentile, computed at the same time
}

// A promptHistory holds a prompt's running means.
type promptHistory struct {
	Spread float64 // s in the formula
	Length float64 // L in the formula
	Steps  float64 // how many steps the means cover
}

func (*duet) KeepsState() {}

func (d *duet) Rollouts(step *Step) (*format.Batch, error) {
	const maxStoredLengths = 1024
	state, err := d.loadState(step)
	if err != nil {
		return nil, err
	}
	requests, err := d.requests(state, step.Prompts)
	if err != nil {
		return nil, err
	}
	groups, err := step.sample(asRequested, requests)
	if err != nil {
		return nil, err
	}

	var cutOff []float64 // 1 or 0 for each rollout
	for _, g := range groups {
		finishes, err := format.Finish.Get(g.rows)
		if err != nil {
			return nil, err
		}
		if err := state.observe(g, finishes); err != nil {
			return nil, err
		}
		if err := correctForCutOff(g, finishes); err != nil {
			return nil, err
		}
		for _, finish := range finishes {
			cutOff = append(cutOff, indicator(finish == finishCutOff))
		}
	}
	state.Lengths = state.Lengths[max(0, len(state.Lengths)-maxStoredLengths):]
	return format.SetMetric(rowsOf(groups), "frac_cut_off", stat.Mean(cutOff, nil)), step.saveState(state)
}

// finishCutOff is the value of the column "finish" for a rollout that the stopping rule "budget" has ended.
const finishCutOff = "budget"

// loadState returns the stored state. In every tenth step it recomputes Early and Late, if it has enough lengths.
func (d *duet) loadState(step *Step) (*duetState, error) {
	const refreshInterval, minLengths = 10, 32
	state := &duetState{
		Prompts: map[string]promptHistory{},
		Early:   0.3 * float64(d.maxTokens),
		Late:    0.7 * float64(d.maxTokens),
	}
	if err := step.loadState(state); err != nil {
		return nil, err
	}
	if step.Number%refreshInterval == 0 && len(state.Lengths) >= minLengths {
		sorted := slices.Sorted(slices.Values(state.Lengths))
		state.Early = stat.Quantile(0.3, stat.Empirical, sorted, nil)
		state.Late = stat.Quantile(0.8, stat.Empirical, sorted, nil)
	}
	return state, nil
}

// requests gives each prompt its number of rollouts, their loss weight and their stopping rules.
func (d *duet) requests(state *duetState, prompts *format.Batch) (*format.Batch, error) {
	ids, err := format.PromptIDs(prompts)
	if err != nil {
		return nil, err
	}
	typical := d.typicalHistory(state)
	histories := make([]promptHistory, len(ids))
	tokenBudget := 0.0
	for i, id := range ids {
		history, known := state.Prompts[id]
		if !known {
			history = typical
		}
		histories[i] = history
		tokenBudget += d.budgetShare * float64(d.groupSize) * history.Length
	}
	counts := neymanAllocation(histories, tokenBudget)
	requests := format.Samples.Set(prompts, counts, nil)
	requests = format.LossWeight.Set(requests, countWeights(counts), nil)
	return format.StopWhen.Set(requests, d.stoppingRules(state, histories), nil), nil
}

// typicalHistory returns the mean of the known prompts' histories, or a guess if there are none.
func (d *duet) typicalHistory(state *duetState) promptHistory {
	if len(state.Prompts) == 0 {
		return promptHistory{Spread: 1, Length: float64(d.maxTokens) / 2}
	}
	var mean promptHistory
	n := float64(len(state.Prompts))
	for _, id := range slices.Sorted(maps.Keys(state.Prompts)) { // A fixed order makes the sums reproducible.
		mean.Spread += state.Prompts[id].Spread / n
		mean.Length += state.Prompts[id].Length / n
	}
	return mean
}

// neymanAllocation gives prompts rollouts in proportion to spread / √length, as many as fit a budget of tokens.
// It finds ln λ by bisection.
func neymanAllocation(histories []promptHistory, tokenBudget float64) []int32 {
	const maxRollouts, maxLogLambda, halvings = 32, 20.0, 50
	const roundingSlack = 1e-9
	allocate := func(logLambda float64) (counts []int32, tokens float64) {
		for _, h := range histories {
			n := clamp(math.Round(h.Spread/math.Sqrt(math.Exp(logLambda)*h.Length)), 1, maxRollouts)
			counts = append(counts, int32(n))
			tokens += n * h.Length
		}
		return counts, tokens
	}
	low := -maxLogLambda
	high := maxLogLambda
	for range halvings {
		middle := (low + high) / 2
		_, tokens := allocate(middle)
		if tokens > tokenBudget*(1+roundingSlack) {
			low = middle
		} else {
			high = middle
		}
	}
	counts, _ := allocate(high)
	return counts
}

// countWeights returns loss weights that compensate a prompt for getting fewer rollouts than the mean.
func countWeights(counts []int32) []float64 {
	const minShareOfMean = 0.05
	total := 0.0
	for _, count := range counts {
		total += float64(count)
	}
	mean := total / float64(len(counts))
	weights := make([]float64, len(counts))
	for i, count := range counts {
		weights[i] = 1 / clamp(float64(count)/mean, minShareOfMean, 1)
	}
	return weights
}

// stoppingRules returns each prompt's value of stop_when.
func (d *duet) stoppingRules(state *duetState, histories []promptHistory) []string {
	maxTokens := float64(d.maxTokens)
	minTokens := d.minShare * maxTokens
	cutOffAt := math.Ceil(max(1, minTokens, state.Late+d.graceShare*maxTokens))
	pattern := method.Quote(d.pattern)
	rules := make([]string, len(histories))
	for i, history := range histories {
		rules[i] = fmt.Sprintf("budget:tokens=%.0f,spare=%g,pattern=%s", cutOffAt, d.spare, pattern)
		if d.stopConfident {
			margin := confidenceMargin(history, histories)
			after := max(minTokens, state.Early)
			rules[i] += fmt.Sprintf("\nconfident:margin=%g,after=%.0f,pattern=%s", margin, after, pattern)
		}
	}
	return rules
}

// confidenceMargin rises from 0.5 to 0.99 with a prompt's rank in spread² / length among all the step's prompts.
// That ratio measures what a further token is worth, so the more valuable rollouts need more confidence to be stopped.
func confidenceMargin(own promptHistory, all []promptHistory) float64 {
	const minMargin, marginRange = 0.5, 0.49
	worth := func(h promptHistory) float64 { return h.Spread * h.Spread / h.Length }
	rank := 0
	for _, other := range all {
		if worth(other) < worth(own) {
			rank++
		}
	}
	return minMargin + marginRange*float64(rank)/float64(max(1, len(all)-1))
}

// observe adds a group to the recent lengths and to its prompt's history.
func (state *duetState) observe(g *group, finishes []string) error {
	const minSpread = 1e-3
	scan := format.NewScanner(g.rows)
	allRewards := format.Reward.Lookup(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	var lengths []float64                 // one value for each rollout that was not cut off
	var logLikelihoods, rewards []float64 // one value for each scored rollout
	for i, finish := range finishes {
		logProbs, err := format.FloatsAt(format.Logprobs, g.rows, i)
		if err != nil {
			return err
		}
		length := float64(len(logProbs))
		logLikelihood := 0.0 // A rollout that was cut off adds nothing to the gradient.
		if finish != finishCutOff {
			lengths = append(lengths, length)
			logLikelihood = floats.Sum(logProbs)
		}
		if finish == "stop" || finish == "length" {
			state.Lengths = append(state.Lengths, length)
		}
		if g.isScored(i) {
			logLikelihoods = append(logLikelihoods, logLikelihood)
			rewards = append(rewards, allRewards.Values[i])
		}
	}
	if len(lengths) == 0 {
		return nil
	}

	id, _ := g.request.Value(format.PromptID.Name(), 0).(string)
	h := state.Prompts[id]
	h.Steps++
	h.Spread = max(minSpread, h.Spread+(gradientSpread(logLikelihoods, rewards)-h.Spread)/h.Steps)
	h.Length = max(1, h.Length+(stat.Mean(lengths, nil)-h.Length)/h.Steps)
	state.Prompts[id] = h
	return nil
}

// gradientSpread returns the standard deviation of GRPO's advantage times the log-likelihood, over a group.
func gradientSpread(logLikelihoods, rewards []float64) float64 {
	const stdEps = 1e-6
	if len(rewards) < 2 {
		return 0
	}
	mean, std := stat.MeanStdDev(rewards, nil)
	terms := make([]float64, len(rewards))
	for i, reward := range rewards {
		advantage := (reward - mean) / (std + stdEps)
		terms[i] = logLikelihoods[i] * advantage
	}
	return stat.StdDev(terms, nil)
}

// correctForCutOff leaves the rollouts that were cut off out of the loss. To compensate, it divides
// each rollout's loss weight by the probability that the rollout was allowed to finish.
func correctForCutOff(g *group, finishes []string) error {
	scan := format.NewScanner(g.rows)
	weights := format.LossWeight.Require(scan)
	survival := format.StopSurvival.Require(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	floats.Div(weights, survival)
	g.rows = format.LossWeight.Set(g.rows, weights, nil)
	return g.keepOnly(func(i int) bool { return finishes[i] != finishCutOff })
}

package main

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/columns"
	"github.com/rlpipe/rlpipe/internal/generate"
	"github.com/rlpipe/rlpipe/internal/policy"
	"github.com/rlpipe/rlpipe/internal/server"
	"github.com/rlpipe/rlpipe/internal/shard"
)

const (
	// maxRowsAtOnce bounds the rollouts of one step, which are held in memory.
	maxRowsAtOnce  = 1 << 24
	namedSkips     = 20 // later ones are only counted
	finishOverlong = "overlong"
)

// request is one rollout that a prompt row asks for.
type request struct {
	row           int
	prompt        []int32
	index         int32
	seed, version int64
	group         string
	generate.Rollout
	reply server.Completion // in place of tokens
}

func (r *request) randomness() uint64 {
	return generate.Mix(generate.Mix(0, uint64(r.seed)), uint64(r.index))
}

// draw is one time that a prompt was drawn. Rows that share one get different indices.
type draw struct {
	group string
	seed  int64
}

func (p *sampler) requests(rows *format.Batch) ([]*request, error) {
	prompts, err := p.prompts(rows)
	if err != nil {
		return nil, err
	}
	groups, groupsErr := format.Groups(rows)
	counts, noCount, countsErr := format.Samples.Optional(rows)
	firsts, noFirst, firstsErr := format.Index.Optional(rows)
	seeds, noSeed, seedsErr := format.Seed.Optional(rows)
	versions, noVersion, versionsErr := format.Policy.Optional(rows)
	steps, noStep, stepsErr := format.Step.Optional(rows)
	if err := cmp.Or(groupsErr, countsErr, firstsErr, seedsErr, versionsErr, stepsErr); err != nil {
		return nil, err
	}
	if !noStep[0] {
		clear(p.drawn)
	}
	var requests, overlong []*request
	for i, prompt := range prompts {
		r, count := request{row: i, prompt: prompt, index: firsts[i], seed: seeds[i], group: groups[i]}, counts[i]
		if p.source != nil {
			r.version = p.source.VersionFor(versions[i], noVersion[i])
		}
		if noCount[i] {
			count = int32(p.n)
		}
		if noSeed[i] {
			hash := fnv.New64a()
			fmt.Fprint(hash, p.seed, steps[i], " ", groups[i])
			r.seed = int64(hash.Sum64() >> 11) // exact as a JSON number
		} else if p.stage.Given("seed") && p.seed != 0 {
			r.seed = int64(generate.Mix(uint64(r.seed), uint64(p.seed)) >> 11)
		}
		if key := (draw{groups[i], r.seed}); noFirst[i] && noSeed[i] {
			r.index, p.drawn[key] = p.drawn[key], p.drawn[key]+count
		}
		if count < 0 || r.index < 0 || r.version < 0 || len(requests)+int(count) > maxRowsAtOnce || r.index > math.MaxInt32-count {
			return nil, fmt.Errorf("%s: samples, index and policy cannot be negative, and a step has at most %d rollouts", rows.Where(i), maxRowsAtOnce)
		}
		if fits, err := p.fits(rows, i, len(prompt)); err != nil {
			return nil, err
		} else if !fits {
			r.Finish = finishOverlong
			overlong = append(overlong, &r)
			continue
		}
		for j := range count {
			rollout := r
			rollout.index += j
			requests = append(requests, &rollout)
		}
	}
	if len(requests) == 0 && !noStep[0] { // the step must reach update, or the run would wait for ever
		if len(overlong) == 0 {
			return nil, fmt.Errorf("%s: no row of step %d asks for a completion", rows.Where(0), steps[0])
		}
		return overlong, nil
	}
	return requests, nil
}

func (p *sampler) prompts(rows *format.Batch) ([][]int32, error) {
	if p.source == nil {
		return make([][]int32, rows.Len()), nil
	}
	prompts, promptsErr := p.text.Prompts(rows)
	given, noneGiven, givenErr := format.PromptTokens.Optional(rows)
	prefixes, _, prefixesErr := format.PrefixTokens.Optional(rows)
	if err := cmp.Or(promptsErr, givenErr, prefixesErr); err != nil {
		return nil, err
	}
	for i := range prompts {
		if prompts[i] == nil && !noneGiven[i] {
			prompts[i] = append([]int32{}, given[i]...)
		}
		if err := policy.CheckPrompt(prompts[i], p.source.Config.Vocabulary); err != nil {
			return nil, fmt.Errorf("%s: %w", rows.Where(i), err)
		}
		if len(prefixes[i]) > 0 {
			return nil, fmt.Errorf("%s: continuing from prefix_tokens is not supported", rows.Where(i))
		}
	}
	return prompts, nil
}

// fits tells whether a prompt is short enough, and says so if it is not.
func (p *sampler) fits(rows *format.Batch, i, length int) (bool, error) {
	if p.prompted++; p.source == nil {
		return true, nil
	}
	limit, reason := p.source.Config.Context-1, fmt.Sprintf("the model's context holds %d with the completion", p.source.Config.Context)
	if p.maxPromptTokens > 0 && p.maxPromptTokens < limit {
		limit, reason = p.maxPromptTokens, fmt.Sprintf("--max-prompt-tokens is %d", p.maxPromptTokens)
	}
	if length <= limit {
		if length+p.maxTokens > p.source.Config.Context && !p.warned {
			p.warned = true
			p.stage.Warnf("%s: the model's context of %d tokens leaves room for %d, not --max-tokens %d; a completion that fills it ends with finish=length",
				rows.Where(i), p.source.Config.Context, p.source.Config.Context-length, p.maxTokens)
		}
		return true, nil
	}
	name := "the prompt"
	if id := rows.Value(format.PromptID.Name(), i); id != nil {
		name = fmt.Sprintf("the prompt %q", fmt.Sprint(id))
	}
	if p.overlong == "error" || p.overlong == "" && !rows.Has(format.Step.Name()) {
		return false, fmt.Errorf("%s: %s has %d tokens, and %s; shorten it, or give --overlong skip", rows.Where(i), name, length, reason)
	}
	if p.skipped++; p.skipped <= namedSkips {
		p.stage.Warnf("%s: skipped %s, which has %d tokens; %s", rows.Where(i), name, length, reason)
	}
	return false, nil
}

// stale are the columns that describe a completion which sample is about to replace, besides NAME_logprobs.
var stale = []string{
	format.Mask.Name(), format.Reward.Name(), format.Correct.Name(), format.Extracted.Name(), format.Reason.Name(),
	format.Keep.Name(), format.Advantage.Name(), format.TokenAdvantages.Name(),
	columns.CompletionTokens.Name(), columns.Polarity.Name, columns.Hidden.Name, columns.PromptHidden.Name, columns.CompletionHidden.Name,
}

func withoutStale(rows *format.Batch) *format.Batch {
	if !rows.Has(format.Tokens.Name()) && !rows.Has(format.Completion.Name()) {
		return rows
	}
	return rows.Without(slices.DeleteFunc(slices.Clone(rows.Names()), func(name string) bool {
		return !slices.Contains(stale, name) && !strings.HasSuffix(name, "_logprobs")
	})...)
}

func each[T any](requests []*request, value func(*request) T) []T {
	values := make([]T, len(requests))
	for i, r := range requests {
		values[i] = value(r)
	}
	return values
}

func (p *sampler) rollouts(rows *format.Batch, requests []*request, hand shard.Hand) (*format.Batch, error) {
	rows = withoutStale(rows)
	ids, idsErr := format.PromptIDs(rows)
	groups, groupsErr := format.Groups(rows)
	if err := cmp.Or(idsErr, groupsErr); err != nil {
		return nil, err
	}
	b := hand.Number(format.Group.Set(format.PromptID.Set(rows, ids, nil), groups, nil).Take(each(requests, func(r *request) int { return r.row })))
	foreign := p.source == nil || p.source.Foreign
	if !foreign && p.source.Run != "" || b.Has(format.Policy.Name()) {
		b = format.Policy.Set(b, each(requests, func(r *request) int64 { return r.version }), slices.Repeat([]bool{foreign}, len(requests)))
	}
	b = format.Seed.Set(b, each(requests, func(r *request) int64 { return r.seed }), nil)
	b = format.Index.Set(b, each(requests, func(r *request) int32 { return r.index }), nil)
	if p.source == nil {
		b = withText(b, requests)
	} else {
		b = p.withTokens(b, requests)
	}
	b = format.MaxTokens.Fill(format.Temperature.Fill(b, float32(p.temperature)), int32(p.maxTokens))
	return format.Finish.Set(b, each(requests, func(r *request) string { return r.Finish }), nil), nil
}

func (p *sampler) withTokens(b *format.Batch, requests []*request) *format.Batch {
	lacks := func(list func(*request) []float32) []bool { // a server gives no entropy
		return each(requests, func(r *request) bool { return len(list(r)) != len(r.Tokens) })
	}
	logProbs, entropy := func(r *request) []float32 { return r.LogProbs }, func(r *request) []float32 { return r.Entropy }
	b = format.PromptTokens.Set(b, each(requests, func(r *request) []int32 { return r.prompt }), nil)
	b = format.Tokens.Set(b, each(requests, func(r *request) []int32 { return r.Tokens }), nil)
	b = format.Completion.Set(b, each(requests, p.completion), nil)
	b = format.Logprobs.Set(b, each(requests, logProbs), lacks(logProbs))
	return format.Entropy.Set(b, each(requests, entropy), lacks(entropy))
}

func (p *sampler) completion(r *request) string {
	tokens := r.Tokens
	if r.EndsInStopID {
		tokens = tokens[:len(tokens)-1]
	}
	return p.text.Decode(tokens, false)
}

package main

import (
	"cmp"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

func each[T any](requests []*request, value func(*request) T) []T {
	values := make([]T, len(requests))
	for i, r := range requests {
		values[i] = value(r)
	}
	return values
}

func (p *sampler) rollouts(rows *format.Batch, requests []*request, hand shard.Hand) (*format.Batch, error) {
	rows = format.WithoutStale(rows)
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
	if p.derived != nil {
		b = format.SampleContext.Set(b, each(requests, func(r *request) string { return r.context }), each(requests, func(r *request) bool { return r.context == "" }))
	}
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
	for _, r := range requests {
		r.joinPrefix()
	}
	b = p.withStarts(b, requests)
	b = format.PromptTokens.Set(b, each(requests, func(r *request) []int32 { return r.prompt }), nil)
	b = format.StartsInReasoning.Set(b, each(requests, p.startsInReasoning), nil)
	b = format.Tokens.Set(b, each(requests, func(r *request) []int32 { return r.Tokens }), nil)
	b = format.Completion.Set(b, each(requests, p.completion), nil)
	b = format.Logprobs.Set(b, each(requests, logProbs), lacks(logProbs))
	return format.Entropy.Set(b, each(requests, entropy), lacks(entropy))
}

// startsInReasoning reads the end of the prompt as the model saw it, which verify cannot.
func (p *sampler) startsInReasoning(r *request) bool {
	const lastTokens = 64
	return final.OpensReasoning(p.text.Decode(r.prompt[max(0, len(r.prompt)-lastTokens):], false))
}

func (p *sampler) completion(r *request) string {
	tokens := r.Tokens
	if r.EndsInStopID {
		tokens = tokens[:len(tokens)-1]
	}
	return p.text.Decode(tokens, false)
}

// joinPrefix puts the given tokens before the sampled ones. They were certain, so their log-probability and entropy are 0.
func (r *request) joinPrefix() {
	zeros := make([]float32, len(r.prefix))
	if len(zeros) > 0 && r.Finish != finishOverlong {
		r.Tokens, r.LogProbs, r.Entropy = slices.Concat(r.prefix, r.Tokens), slices.Concat(zeros, r.LogProbs), slices.Concat(zeros, r.Entropy)
	}
}

// withStarts sets the columns that only some ways of sampling have.
func (p *sampler) withStarts(b *format.Batch, requests []*request) *format.Batch {
	if none := each(requests, func(r *request) bool { return len(r.prefix) == 0 }); slices.Contains(none, false) {
		b = format.Mask.Set(b, each(requests, func(r *request) []bool {
			mask := make([]bool, len(r.Tokens))
			for at := range mask {
				mask[at] = at >= len(r.prefix)
			}
			return mask
		}), none)
	}
	if none := each(requests, func(r *request) bool { return r.trainPrompt == nil }); slices.Contains(none, false) {
		b = format.TrainPromptTokens.Set(b, each(requests, func(r *request) []int32 { return r.trainPrompt }), none)
	}
	if slices.ContainsFunc(requests, func(r *request) bool { return r.rules != nil }) {
		b = format.StopSurvival.Set(b, each(requests, func(r *request) float64 { return cmp.Or(r.progress.Survival, 1) }), nil)
	}
	if p.source.Soft.Count > 0 {
		b = format.SoftPrefix.Set(b, each(requests, func(r *request) int32 { return r.soft }), nil)
	}
	return b
}

package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// byThread has a request for each thread of each episode.
func (p *sampler) byThread(episodes []*request) (all []*request) {
	for _, e := range episodes {
		if e.record == nil { // its prompt is too long
			e.record = &episode.Record{Finish: e.Finish, Threads: []*episode.Thread{{Prompt: e.prompt}}}
		}
		for i, t := range e.record.Threads {
			r := *e
			r.start, r.thread = &start{context: e.context, prompt: t.Prompt}, t
			r.lastOfRole = !slices.ContainsFunc(e.record.Threads[i+1:], func(later *episode.Thread) bool { return later.Role == t.Role })
			r.Rollout, r.reply = generate.Rollout{Tokens: t.Tokens, Finish: e.record.FinishOf(t)}, server.Completion{Length: t.Length}
			if actor := cmp.Or(p.actors[t.Role], p); p.follow == "" && actor.remote == nil {
				r.LogProbs, r.Entropy = t.LogProbs, t.Entropy
			} else if p.follow == "" && actor.remote.keepsLogProbs() {
				r.LogProbs = t.LogProbs
			}
			if t.Role != "" {
				r.group += "/" + t.Role
			}
			all = append(all, &r)
		}
	}
	return all
}

// setFrom sets a column to what value gives, which is null if it says false.
func setFrom[T format.Type](c format.Column[T], b *format.Batch, requests []*request, value func(*request) (T, bool)) *format.Batch {
	values, nulls := make([]T, len(requests)), make([]bool, len(requests))
	for i, r := range requests {
		var has bool
		values[i], has = value(r)
		nulls[i] = !has
	}
	return c.Set(b, values, nulls)
}

// setIfAny is setFrom for a column that few episodes have.
func setIfAny[T format.Type](c format.Column[T], b *format.Batch, requests []*request, value func(*request) (T, bool)) *format.Batch {
	if !slices.ContainsFunc(requests, func(r *request) bool { _, has := value(r); return has }) {
		return b
	}
	return setFrom(c, b, requests, value)
}

func pointedAt[T any](pointer *T) (value T, has bool) {
	if pointer == nil {
		return value, false
	}
	return *pointer, true
}

func (p *sampler) episodeRows(rows *format.Batch, episodes []*request, hand shard.Hand) (*format.Batch, error) {
	all := p.byThread(episodes)
	if len(all) != len(episodes) {
		if p.shard != "" {
			return nil, errors.New("--shard needs one row for each episode, and this environment makes more")
		}
		hand = p.share.Deal(make([]string, len(all)), cli.InSteps(rows))
	}
	b, err := p.rollouts(rows, all, hand)
	if err != nil {
		return nil, err
	}
	verifiers, noVerifier, verifiersErr := format.Verifier.Optional(b)
	messages, noMessages, messagesErr := format.Messages.Optional(b)
	for i, r := range all {
		if noVerifier[i] && r.record.RewardOf(r.thread.Role) != nil {
			verifiers[i], noVerifier[i] = "env", false
		}
		if r.thread.Opening != nil {
			messages[i], noMessages[i] = r.thread.Opening, false
		}
	}
	b = format.Messages.Set(format.Verifier.Set(b, verifiers, noVerifier), messages, noMessages)
	b = format.SetFields(p.withOutcomes(p.withTurns(b, all), all), each(all, func(r *request) format.Object { return r.record.Columns }))
	if p.follow != "" {
		b = format.Demonstration.Fill(b, true)
	}
	return b, cmp.Or(verifiersErr, messagesErr)
}

func (p *sampler) withTurns(b *format.Batch, all []*request) *format.Batch {
	b = format.Group.Set(b, each(all, func(r *request) string { return r.group }), nil)
	b = format.Completion.Set(b, each(all, func(r *request) string { return r.thread.Completion() }), nil)
	b = format.Temperature.Set(b, each(all, func(r *request) float32 { return float32(cmp.Or(p.actors[r.thread.Role], p).temperature) }), nil)
	b = format.Turns.Set(b, each(all, func(r *request) []format.Message { return r.thread.Turns }), nil)
	b = setIfAny(format.Tools, b, all, func(r *request) (string, bool) { return r.thread.Tools, r.thread.Tools != "" })
	b = setIfAny(format.Role, b, all, func(r *request) (string, bool) { return r.thread.Role, r.thread.Role != "" })
	if p.source == nil {
		return b.Without("tool_calls")
	}
	b = format.Mask.Set(b, each(all, func(r *request) []bool { return r.thread.Mask }), nil)
	if p.environment.Helpers != nil {
		b = format.Advised.Set(b, each(all, func(r *request) []bool { return r.thread.Advised }), nil)
	}
	return format.TurnSpans.Set(b, each(all, func(r *request) []int32 { return r.thread.Spans }), nil)
}

func (p *sampler) withOutcomes(b *format.Batch, all []*request) *format.Batch {
	b = format.TurnRewards.Set(b, each(all, func(r *request) []float32 { return r.thread.Rewards }), nil)
	b = format.EndsEpisode.Set(b, each(all, func(r *request) bool { return r.lastOfRole }), nil)
	b = format.EnvSeed.Set(b, each(all, func(r *request) int64 { return r.envSeed }), nil)
	b = setIfAny(format.EnvReward, b, all, func(r *request) (float64, bool) { return pointedAt(r.record.RewardOf(r.thread.Role)) })
	b = setIfAny(format.EnvCorrect, b, all, func(r *request) (bool, bool) { return pointedAt(r.record.Correct) })
	b = setIfAny(format.EnvReason, b, all, func(r *request) (string, bool) {
		return redact.Known(r.record.Reason), r.record.Reason != ""
	})
	return setFrom(format.EnvError, b, all, func(r *request) (string, bool) {
		return redact.Failure(r.record.Failure), r.record.Failure != ""
	})
}

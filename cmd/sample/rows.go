package main

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/algo/stop"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
)

const (
	// maxRowsAtOnce bounds the rollouts of one step, which are held in memory.
	maxRowsAtOnce  = 1 << 24
	namedSkips     = 20 // later ones are only counted
	finishOverlong = "overlong"
)

// request is one rollout that a prompt row asks for.
type request struct {
	row int
	*start
	index         int32
	seed, version int64
	group         string
	soft          int32 // its soft prefix, if the model has any
	progress      stop.Progress
	generate.Rollout
	reply server.Completion // in place of tokens

	// An episode has these.
	record     *episode.Record
	envSeed    int64
	thread     *episode.Thread // once each has a request of its own
	lastOfRole bool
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
	starts, err := p.starts(rows)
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
	for i, start := range starts {
		r, count := request{row: i, start: start, index: firsts[i], seed: seeds[i], group: groups[i]}, counts[i]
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
		if fits, err := p.fits(rows, i, start); err != nil {
			return nil, err
		} else if !fits {
			r.Finish = finishOverlong
			overlong = append(overlong, &r)
			continue
		}
		for j := range count {
			rollout := r
			rollout.index += j
			rollout.soft = p.softPrefix(&rollout)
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

// fits tells whether a prompt is short enough, and says so if it is not.
func (p *sampler) fits(rows *format.Batch, i int, from *start) (bool, error) {
	if p.prompted++; p.source == nil {
		return true, nil
	}
	length := p.source.Soft.Length + max(len(from.prompt), len(from.trainPrompt))
	limit, reason := p.source.Config.Context-1, fmt.Sprintf("the model's context holds %d with the completion", p.source.Config.Context)
	if p.maxPromptTokens > 0 && p.maxPromptTokens < limit {
		limit, reason = p.maxPromptTokens, fmt.Sprintf("--max-prompt-tokens is %d", p.maxPromptTokens)
	}
	if length <= limit && length+len(from.prefix) < p.source.Config.Context {
		if length+p.maxTokens > p.source.Config.Context && !p.warned {
			p.warned = true
			p.stage.Warnf("%s: the model's context of %d tokens leaves room for %d, not --max-tokens %d; a completion that fills it ends with finish=length",
				rows.Where(i), p.source.Config.Context, p.source.Config.Context-length, p.maxTokens)
		}
		return true, nil
	}
	name, length := "the prompt", length+len(from.prefix)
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

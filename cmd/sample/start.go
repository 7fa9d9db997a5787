package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/stop"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// A start is what the rollouts of one row begin from, and what may end them.
type start struct {
	asked               *format.Batch // the rows, with their contexts for questions
	context             string        // empty if it has none
	prompt, trainPrompt []int32       // the second is nil unless it differs
	prefix              []int32
	givenSoft           *int32
	rules               []stop.Rule
}

func (p *sampler) starts(rows *format.Batch) ([]*start, error) {
	contexts, noContext, contextsErr := format.SampleContext.Optional(rows)
	if p.derived != nil {
		contexts, noContext, contextsErr = p.derived.Fill(rows, nil)
	}
	prefixes, _, prefixesErr := format.PrefixTokens.Optional(rows)
	rules, _, rulesErr := format.StopWhen.Optional(rows)
	soft, noSoft, softErr := format.SoftPrefix.Optional(rows)
	err := cmp.Or(contextsErr, prefixesErr, rulesErr, softErr)
	asked := rows
	if err == nil && slices.Contains(noContext, false) {
		asked, err = template.WithQuestions(rows, contexts, noContext)
	}
	if err != nil {
		return nil, err
	}
	starts := make([]*start, rows.Len())
	for i := range starts {
		if err := policy.CheckTextOnly(rows, i); err != nil {
			return nil, err
		}
		s := &start{asked: asked, context: contexts[i], prefix: prefixes[i]}
		if !noSoft[i] {
			s.givenSoft = &soft[i]
		}
		if s.rules, err = stop.Parse(strings.Join(p.stopWhen, "\n") + "\n" + rules[i]); err == nil {
			err = p.checkStart(s)
		}
		if starts[i] = s; err != nil {
			return nil, fmt.Errorf("%s: %w", rows.Where(i), err)
		}
	}
	if p.source == nil {
		return starts, nil
	}
	return starts, p.tokenize(rows, asked, starts, noContext)
}

func (p *sampler) checkStart(s *start) error {
	switch {
	case p.client != nil && s.rules != nil:
		return errors.New("a server cannot stop by --stop-when or stop_when; leave out --server")
	case p.source == nil && (len(s.prefix) > 0 || s.givenSoft != nil):
		return errors.New("a server's own model takes no prefix_tokens or soft_prefix; leave out --server")
	case p.source == nil:
		return nil
	case len(s.prefix) >= p.maxTokens:
		return fmt.Errorf("prefix_tokens has %d tokens, which leaves none of --max-tokens %d", len(s.prefix), p.maxTokens)
	case s.givenSoft != nil:
		if err := p.source.Soft.Check(*s.givenSoft); err != nil {
			return err
		}
	}
	return policy.CheckTokens(s.prefix, p.source.Config.Vocabulary)
}

func (p *sampler) tokenize(rows, asked *format.Batch, starts []*start, noContext []bool) error {
	prompts, promptsErr := p.text.Prompts(asked)
	given, noneGiven, givenErr := format.PromptTokens.Optional(rows)
	trained, _, trainedErr := format.TrainPromptTokens.Optional(rows)
	if err := cmp.Or(promptsErr, givenErr, trainedErr); err != nil {
		return err
	}
	for i, s := range starts {
		if s.prompt = prompts[i]; s.prompt == nil && !noneGiven[i] {
			s.prompt = append([]int32{}, given[i]...)
		}
		if err := policy.CheckPrompt(s.prompt, p.source.Config.Vocabulary); err != nil {
			return fmt.Errorf("%s: %w", rows.Where(i), err)
		}
		if len(trained[i]) > 0 {
			s.trainPrompt = trained[i]
		} else if !noContext[i] && p.trainUnder == "prompt" {
			plain, err := p.text.Prompts(rows.Slice(i, i+1))
			if err != nil {
				return err
			}
			s.trainPrompt = plain[0]
		}
	}
	return nil
}

// softPrefix has the rollouts of a row that names none take the model's in turn.
func (p *sampler) softPrefix(r *request) int32 {
	if r.givenSoft != nil {
		return *r.givenSoft
	} else if p.source == nil || p.source.Soft.Count == 0 {
		return 0
	}
	return int32((uint64(r.seed) + uint64(r.index)) % uint64(p.source.Soft.Count))
}

// work is what the generator needs to know of a request.
func (p *sampler) work(r *request) generate.Request {
	work := generate.Request{Prompt: r.prompt, Seed: r.randomness(), Spent: len(r.prefix)}
	if len(r.prefix) > 0 || p.source.Soft.Count > 0 {
		work.Prompt = slices.Concat(p.source.Soft.Before(p.source.Config, r.soft, r.prompt), r.prefix)
	}
	// The rollout must fit the model's context under the prompt that it is trained with, too.
	if r.trainPrompt != nil {
		work.Spent += max(0, p.maxTokens-(p.source.Config.Context-p.source.Soft.Length-len(r.trainPrompt)))
	}
	if r.rules == nil {
		return work
	}
	r.progress = stop.Progress{StartsInReasoning: p.startsInReasoning(r), Survival: 1, Random: random.New("stop", r.seed, int64(r.index))}
	add := func(token int32) {
		r.progress.Tokens, r.progress.Text = r.progress.Tokens+1, append(r.progress.Text, p.text.TokenBytes(token)...)
	}
	for _, token := range r.prefix {
		add(token)
	}
	holds := stop.Watch(r.rules)
	work.Watch = func(token int32, margin float32) string {
		add(token)
		r.progress.Margin = float64(margin)
		return holds(&r.progress)
	}
	return work
}

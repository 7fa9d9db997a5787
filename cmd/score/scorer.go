package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/data/query"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// scorer is the stage's state.
type scorer struct {
	*options
	stage   *cli.Stage
	chosen  []feature
	top     *top
	tests   []query.Test
	derived *template.Context
	warned  bool // that a context was too long

	// These are set at the first row.
	weights *policy.Loader
	text    func() (*policy.Text, error)
	wanted  train.Wanted // with a layer for each feature that has one
}

func (p *scorer) begin(first *format.Batch) (err error) {
	if p.weights, err = policy.StageLoader(p.stage, p.model, p.run, p.policy, p.allowChanges, first); err != nil {
		return err
	}
	if err := p.weights.Open(p.device, p.dtype); err != nil {
		return err
	}
	if p.weights.Average = p.average; p.average && (p.weights.Run == "" || p.weights.Foreign) {
		return cli.Usagef("--ema needs the run that keeps the average; give --run")
	}
	if p.wanted.Top = p.top != nil; p.top != nil && p.top.of == "" {
		p.wanted.Likeliest = min(p.top.k, p.weights.Config.Vocabulary)
	}
	p.text = sync.OnceValues(func() (*policy.Text, error) { return p.weights.Text(p.templateArgs) })
	p.batchTokens = cmp.Or(p.batchTokens, train.BatchTokens(p.weights.Engine, p.weights.Config))
	for _, f := range p.chosen {
		if p.wanted.Polarity = p.wanted.Polarity || f.polarity; f.layer != "" {
			layer, err := layerNumber(f.layer, p.weights.Config.Layers)
			if err != nil {
				return cli.Usagef("%v", err)
			}
			p.wanted.Layers = append(p.wanted.Layers, layer)
		}
	}
	return nil
}

func (p *scorer) score(rows *format.Batch) (*format.Batch, error) {
	if p.weights == nil {
		if err := p.begin(rows); err != nil {
			return nil, err
		}
	}
	examples, tokens, unscored, err := p.examples(rows)
	if err != nil {
		return nil, err
	}
	asked, unasked, err := format.Policy.Optional(rows)
	if err != nil {
		return nil, err
	}
	versionOf := func(e *train.Example) int64 { return p.weights.VersionFor(asked[e.Group], unasked[e.Group]) }
	names := []format.Column[[]float32]{format.LogprobsUnder(p.as)}
	for _, f := range p.chosen {
		names = append(names, f.columns...)
	}
	results := slices.Repeat([][][]float32{make([][]float32, len(names))}, rows.Len())
	progress, done := p.stage.Progress("scoring", "rows", int64(len(examples))), int64(0)
	defer progress.Done()
	for _, same := range gather.By(examples, versionOf) {
		m, err := p.weights.Load(versionOf(same[0]))
		if err == nil {
			err = train.Inspect(p.stage.Context(), m, same, p.batchTokens, p.wanted, func(e *train.Example, found train.Features) {
				results[e.Group], done = p.lists(found), done+1
				progress.Set(done, int64(len(examples)))
			})
		}
		if err != nil {
			return nil, err
		}
	}
	rows = format.Tokens.Set(rows, tokens, nil)
	for at, name := range names {
		lists := make([][]float32, rows.Len())
		for i := range lists {
			lists[i] = results[i][at]
		}
		rows = name.Set(rows, lists, unscored)
	}
	if p.top != nil {
		rows = withTop(rows, p.as, examples, unscored)
	}
	return rows, nil
}

func (p *scorer) lists(found train.Features) [][]float32 {
	lists, layers := [][]float32{narrow(found.LogProbs)}, found.Hidden
	for _, f := range p.chosen {
		var states train.States
		if f.layer != "" {
			states, layers = layers[0], layers[1:]
		}
		lists = append(lists, f.lists(found, states)...)
	}
	return lists
}

// rollouts gives the rows under their contexts, and tells which are not to be scored.
func (p *scorer) rollouts(rows *format.Batch) (all []policy.Rollout, unscored []bool, err error) {
	if all, err = policy.Rollouts(rows, p.text); err != nil {
		return nil, nil, err
	}
	wanted := query.Passing(rows, p.tests)
	for i := range all {
		if unscored = append(unscored, !wanted[i]); p.weights.Soft.Count == 0 {
			all[i].SoftPrefix = nil // another model's
		}
	}
	if p.derived == nil {
		return all, unscored, nil
	}
	contexts, unscored, err := p.derived.Fill(rows, wanted)
	if err == nil {
		rows, err = template.WithQuestions(rows, contexts, unscored)
	}
	text, textErr := p.text()
	if err = cmp.Or(err, textErr); err != nil {
		return nil, nil, err
	}
	for i := range all {
		if !unscored[i] {
			prompts, err := text.Prompts(rows.Slice(i, i+1))
			if err != nil {
				return nil, nil, err
			}
			all[i].Prompt = prompts[0]
		}
	}
	return all, unscored, nil
}

// examples has one for each row with tokens to score, whose Group is its row.
func (p *scorer) examples(rows *format.Batch) (examples []*train.Example, tokens [][]int32, unscored []bool, err error) {
	rollouts, unscored, err := p.rollouts(rows)
	if err != nil {
		return nil, nil, nil, err
	}
	for i, r := range rollouts {
		if tokens = append(tokens, r.Completion); len(r.Completion) == 0 || unscored[i] {
			continue
		}
		prompt, err := r.Context(p.weights.Config, p.weights.Soft)
		if unscored[i] = p.derived != nil && errors.Is(err, policy.ErrTooLong); unscored[i] {
			if !p.warned {
				p.stage.Warnf("%s: under --context %v; such rows are not scored", rows.Where(i), err)
			}
			p.warned = true
			continue
		} else if err := cmp.Or(err, p.checkSpelling(rows, i, r.Completion)); err != nil {
			return nil, nil, nil, fmt.Errorf("%s: %w", rows.Where(i), err)
		}
		e := &train.Example{Prompt: prompt, Completion: r.Completion, Temperature: r.Temperature, Row: loss.Row{Group: i, Tokens: make([]loss.Token, len(r.Completion))}}
		for at := range r.Completion {
			e.Trained = append(e.Trained, at)
		}
		if p.top != nil && p.top.of != "" {
			if err := p.top.give(e, rows, p.weights.Config.Vocabulary); err != nil {
				return nil, nil, nil, err
			}
		}
		examples = append(examples, e)
	}
	return examples, tokens, unscored, nil
}

// checkSpelling catches a model with another tokenizer, whose numbers for the row's ids would mean nothing.
func (p *scorer) checkSpelling(rows *format.Batch, i int, ids []int32) error {
	completion, isText := rows.Value(format.Completion.Name(), i).(string)
	if !isText || !p.stage.Given("model") || rows.Value(format.Tokens.Name(), i) == nil {
		return nil
	}
	if spans, _, _ := format.TurnSpans.Optional(rows.Slice(i, i+1)); len(spans) > 0 && len(spans[0]) > 1 { // of an episode, the first turn is checked
		from, to := max(0, int(spans[0][0])), min(len(ids), int(spans[0][1])-1)
		text, err := p.text()
		if err != nil || from >= to || strings.HasPrefix(completion, strings.TrimRight(text.Decode(ids[from:to], false), "\uFFFD")) {
			return err
		}
	}
	text, err := p.text()
	if err == nil && !slices.Contains([]string{text.Decode(ids, false), text.Decode(ids[:len(ids)-1], false)}, completion) {
		err = fmt.Errorf("%s reads the row's tokens as %.40q, so it has another tokenizer; remove tokens and prompt_tokens to score the text",
			p.weights.Base, strings.TrimSpace(text.Decode(ids, false)))
	}
	return err
}

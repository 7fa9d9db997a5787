package score

// This file turns rows into what the model reads.

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/query"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// input is some rows, ready for the model.
type input struct {
	tokens   [][]int32        // of each row's completion
	unscored []bool           // the rows that get nulls
	examples []*train.Example // one for each of the others that has tokens
	rowOf    map[*train.Example]int
}

func (p *scorer) readInput(rows *format.Batch) (*input, error) {
	rollouts, unscored, err := p.rollouts(rows)
	if err != nil {
		return nil, err
	}
	in := &input{unscored: unscored, rowOf: map[*train.Example]int{}}
	for i, rollout := range rollouts {
		in.tokens = append(in.tokens, rollout.Completion)
		if len(rollout.Completion) == 0 || unscored[i] {
			continue
		}
		prompt, err := rollout.Context(p.weights.Config, p.weights.Soft)
		if p.context != nil && errors.Is(err, policy.ErrTooLong) {
			if !p.warnedOfLength {
				p.stage.Warnf("%s: under --context %v; such rows are not scored", rows.Where(i), err)
			}
			p.warnedOfLength = true
			unscored[i] = true
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", rows.Where(i), err)
		}
		example, err := p.example(rows.Slice(i, i+1), prompt, rollout)
		if err != nil {
			return nil, err
		}
		in.examples = append(in.examples, example)
		in.rowOf[example] = i
	}
	return in, nil
}

func (p *scorer) example(row *format.Batch, prompt []int32, rollout policy.Rollout) (*train.Example, error) {
	if err := p.checkTokenizer(row, rollout.Completion); err != nil {
		return nil, fmt.Errorf("%s: %w", row.Where(0), err)
	}
	e := &train.Example{Prompt: prompt, Completion: rollout.Completion, Temperature: rollout.Temperature}
	for i := range e.Completion {
		e.Scored = append(e.Scored, i)
	}
	for _, top := range topsAmong(p.features) {
		var err error
		if e.TopIDs, err = top.givenIDs(row, len(e.Completion), p.weights.Config.VocabSize); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// rollouts returns the rows under their contexts, and tells which are not to be scored.
func (p *scorer) rollouts(rows *format.Batch) (rollouts []policy.Rollout, unscored []bool, err error) {
	if rollouts, err = policy.Rollouts(rows, p.text); err != nil {
		return nil, nil, err
	}
	selected := query.Passing(rows, p.where)
	for i := range rollouts {
		unscored = append(unscored, !selected[i])
		if p.weights.Soft.Count == 0 {
			rollouts[i].SoftPrefix = nil // it belongs to the model that sampled the row
		}
	}
	if p.context == nil {
		return rollouts, unscored, nil
	}

	questions, unscored, err := p.context.Fill(rows, selected)
	if err != nil {
		return nil, nil, err
	}
	if rows, err = template.WithQuestions(rows, questions, unscored); err != nil {
		return nil, nil, err
	}
	text, err := p.text()
	if err != nil {
		return nil, nil, err
	}
	for i := range rollouts {
		if unscored[i] {
			continue
		}
		prompts, err := text.Prompts(rows.Slice(i, i+1))
		if err != nil {
			return nil, nil, err
		}
		rollouts[i].Prompt = prompts[0]
	}
	return rollouts, unscored, nil
}

// checkTokenizer catches a --model with another tokenizer, whose numbers for the row's ids would mean nothing.
// Its tokenizer must read those ids as the row's completion.
func (p *scorer) checkTokenizer(row *format.Batch, ids []int32) error {
	completion, isText := row.Value(format.Completion.Name(), 0).(string)
	if !isText || !p.stage.Given("model") || row.Value(format.Tokens.Name(), 0) == nil {
		return nil
	}
	text, err := p.text()
	if err != nil {
		return err
	}
	decode := func(ids []int32) string { return text.Decode(ids, false) }
	withoutStopToken := ids[:len(ids)-1]
	if completion == decode(ids) || completion == decode(withoutStopToken) || startsEpisode(row, ids, completion, decode) {
		return nil
	}
	return fmt.Errorf("%s reads the row's tokens as %.40q, so it has another tokenizer; "+
		"remove tokens and prompt_tokens to score the text", p.weights.Base, strings.TrimSpace(decode(ids)))
}

// startsEpisode is for a row of several turns, whose completion lacks the environment's text.
// It reports whether the first turn's ids spell the start of that completion.
func startsEpisode(row *format.Batch, ids []int32, completion string, decode func([]int32) string) bool {
	spans := format.TurnSpans.Lookup(format.NewScanner(row)).Values[0]
	if len(spans) < 2 {
		return false
	}
	from := max(0, int(spans[0]))
	to := min(len(ids), int(spans[1])-1) // without the turn's stop token
	const partOfACharacter = "\uFFFD"
	return from >= to || strings.HasPrefix(completion, strings.TrimRight(decode(ids[from:to]), partOfACharacter))
}

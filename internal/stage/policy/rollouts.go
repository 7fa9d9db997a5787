package policy

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
)

// A Rollout is a row as the model reads it again, to score it or to train on it.
type Rollout struct {
	Prompt, Completion []int32
	Temperature        float32
	Derived            bool   // the prompt is not the one that it was sampled under
	SoftPrefix         *int32 // the number of the prefix that it was sampled with, if any
}

// Rollouts reads the rows' tokens. Ids that a row has are never made again from its text, which does not always
// give them back. So text is called only if some row lacks them.
func Rollouts(rows *format.Batch, text func() (*Text, error)) ([]Rollout, error) {
	scan := format.NewScanner(rows)
	softPrefixes := format.SoftPrefix.Lookup(scan)
	prompts := format.PromptTokens.Lookup(scan)
	trainPrompts := format.TrainPromptTokens.Lookup(scan)
	tokens := format.Tokens.Lookup(scan)
	completions := format.Completion.Lookup(scan)
	finishes := format.Finish.Lookup(scan)
	temperatures := format.Temperature.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	rollouts := make([]Rollout, rows.Len())
	for i := range rollouts {
		r := &rollouts[i]
		r.Prompt = append([]int32{}, trainPrompts.Or(i, prompts.Values[i])...) // an empty prompt is not a missing one
		r.Completion = tokens.Values[i]
		r.Temperature = cmp.Or(temperatures.Values[i], 1) // greedy rows are scored at 1
		r.Derived = trainPrompts.Has(i)
		if softPrefixes.Has(i) {
			r.SoftPrefix = &softPrefixes.Values[i]
		}
		hasPrompt := prompts.Has(i) || r.Derived
		if hasPrompt && tokens.Has(i) {
			continue
		}
		t, err := text()
		if err != nil {
			return nil, err
		}
		if !hasPrompt {
			encoded, err := t.Prompts(rows.Slice(i, i+1))
			if err != nil {
				return nil, err
			}
			r.Prompt = encoded[0]
		}
		if tokens.Has(i) {
			continue
		}
		if !completions.Has(i) {
			return nil, fmt.Errorf("%s: no completion: the row needs tokens or completion; sample adds them", rows.Where(i))
		}
		r.Completion = t.Encode(completions.Values[i], false)
		if cmp.Or(finishes.Values[i], "stop") == "stop" {
			r.Completion = append(r.Completion, t.ending(isChat(rows, i))...)
		}
	}
	return rollouts, nil
}

func isChat(rows *format.Batch, i int) bool {
	messages := format.Messages.Lookup(format.NewScanner(rows.Slice(i, i+1))) // any other value is no chat
	return len(messages.Values[0]) > 0
}

// ending is the token that closes a completion, if the model has one. A chat turn ends as its template
// ends it, which need not be with EOS: Gemma's writes <end_of_turn>.
func (t *Text) ending(isChat bool) []int32 {
	var ids []int32
	if isChat {
		ids = episode.WithEndOfTurn(nil, t.Tokenizer, t.Render)
	}
	if eos, found := t.EOS(); found && len(ids) == 0 {
		return []int32{eos}
	}
	return ids
}

// ErrTooLong says that a rollout does not fit the model's context.
var ErrTooLong = errors.New("the model's context holds")

// Context is all that the model reads before the completion. It refuses a rollout that the model cannot read.
func (r Rollout) Context(config *model.Config, soft adapter.SoftPrefixes) ([]int32, error) {
	if err := cmp.Or(CheckPrompt(r.Prompt, config.VocabSize), CheckTokens(r.Completion, config.VocabSize)); err != nil {
		return nil, err
	}
	length := soft.Length + len(r.Prompt) + len(r.Completion)
	if length > config.MaxPositions {
		return nil, fmt.Errorf("the prompt and completion have %d tokens, and %w %d", length, ErrTooLong, config.MaxPositions)
	}
	switch {
	case r.Temperature <= 0 || math.IsNaN(float64(r.Temperature)) || math.IsInf(float64(r.Temperature), 0):
		return nil, fmt.Errorf("temperature is %g", r.Temperature)
	case r.SoftPrefix != nil:
		return soft.Before(config, *r.SoftPrefix, r.Prompt), soft.Check(*r.SoftPrefix)
	case soft.Count > 1:
		return nil, fmt.Errorf("the model has %d soft prefixes, and the row has no soft_prefix; sample adds it", soft.Count)
	}
	return soft.Before(config, 0, r.Prompt), nil
}

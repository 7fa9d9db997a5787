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

// A Rollout holds the tokens of a sampled row, for scoring or training.
type Rollout struct {
	Prompt, Completion []int32
	Temperature        float32
	Derived            bool   // Prompt is train_prompt_tokens, and not the prompt that was used for sampling
	SoftPrefix         *int32 // the index of the soft prefix that was used for sampling; nil if there was none
}

// Rollouts reads the rows' tokens. It prefers stored ids to the text, because encoding decoded text does not always
// give the same ids. It calls loadText, to get the tokenizer, only if a row has no ids.
func Rollouts(rows *format.Batch, loadText func() (*Text, error)) ([]Rollout, error) {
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
		t, err := loadText()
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
		text := completions.Values[i]
		var end []int32
		if cmp.Or(finishes.Values[i], "stop") == "stop" {
			end = t.endTokens(isChat(rows, i))
			text, err = t.AsTurn(rows, i, text)
			if err != nil {
				return nil, err
			}
		}
		const addSpecial = false
		r.Completion = append(t.Encode(text, addSpecial), end...)
	}
	return rollouts, nil
}

func isChat(rows *format.Batch, i int) bool {
	messages := format.Messages.Lookup(format.NewScanner(rows.Slice(i, i+1))) // a malformed value counts as missing
	return len(messages.Values[0]) > 0
}

// endTokens returns the token that ends a completion, or nothing if the model has no such token. For a chat it is the
// template's end-of-turn token, which need not be EOS: Gemma's is <end_of_turn>.
func (t *Text) endTokens(isChat bool) []int32 {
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

// Context returns the tokens that precede the completion: any soft prefix, and then the prompt. It returns an error if
// the model cannot read the rollout, for example because the rollout is too long.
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

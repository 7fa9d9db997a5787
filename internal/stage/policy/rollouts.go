package policy

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/engine/model"
)

// A Rollout is a row as the model reads it again.
type Rollout struct {
	Prompt, Completion []int32
	Temperature        float32
	Derived            bool // the prompt is not the one that it was sampled under
	SoftPrefix         *int32
}

// Rollouts reads rows' tokens. Ids that a row has are never made again, as text does not always give
// them back; so text is called only if some row lacks them.
func Rollouts(rows *format.Batch, text func() (*Text, error)) ([]Rollout, error) {
	prompts, noPrompt, promptErr := format.PromptTokens.Optional(rows)
	derived, noneDerived, derivedErr := format.TrainPromptTokens.Optional(rows)
	tokens, noTokens, tokensErr := format.Tokens.Optional(rows)
	completions, noCompletion, completionErr := format.Completion.Optional(rows)
	finishes, _, finishErr := format.Finish.Optional(rows)
	temperatures, _, temperatureErr := format.Temperature.Optional(rows)
	prefixes, noPrefix, prefixErr := format.SoftPrefix.Optional(rows)
	if err := cmp.Or(prefixErr, promptErr, derivedErr, tokensErr, completionErr, finishErr, temperatureErr); err != nil {
		return nil, err
	}
	all := make([]Rollout, rows.Len())
	for i := range all {
		r := &all[i]
		*r = Rollout{append([]int32{}, prompts[i]...), tokens[i], cmp.Or(temperatures[i], 1), !noneDerived[i], nil}
		if !noPrefix[i] {
			r.SoftPrefix = &prefixes[i]
		}
		if r.Derived {
			r.Prompt = append([]int32{}, derived[i]...)
		}
		hasPrompt := !noPrompt[i] || r.Derived
		if hasPrompt && !noTokens[i] {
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
		if noTokens[i] && noCompletion[i] {
			return nil, fmt.Errorf("%s: no completion: the row needs tokens or completion; sample adds them", rows.Where(i))
		} else if noTokens[i] {
			r.Completion = t.Encode(completions[i], false)
			if cmp.Or(finishes[i], "stop") == "stop" {
				r.Completion = append(r.Completion, t.ending(isChat(rows, i))...)
			}
		}
	}
	return all, nil
}

func isChat(rows *format.Batch, i int) bool {
	messages, _, err := format.Messages.Optional(rows.Slice(i, i+1))
	return err == nil && len(messages[0]) > 0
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
func (r Rollout) Context(config *model.Config, soft model.Soft) ([]int32, error) {
	if err := cmp.Or(CheckPrompt(r.Prompt, config.Vocabulary), CheckTokens(r.Completion, config.Vocabulary)); err != nil {
		return nil, err
	}
	if length := soft.Length + len(r.Prompt) + len(r.Completion); length > config.Context {
		return nil, fmt.Errorf("the prompt and completion have %d tokens, and %w %d", length, ErrTooLong, config.Context)
	}
	switch {
	case !(r.Temperature > 0) || math.IsInf(float64(r.Temperature), 0):
		return nil, fmt.Errorf("temperature is %g", r.Temperature)
	case r.SoftPrefix != nil:
		return soft.Before(config, *r.SoftPrefix, r.Prompt), soft.Check(*r.SoftPrefix)
	case soft.Count > 1:
		return nil, fmt.Errorf("the model has %d soft prefixes, and the row has no soft_prefix; sample adds it", soft.Count)
	}
	return soft.Before(config, 0, r.Prompt), nil
}

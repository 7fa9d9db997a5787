package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/generate"
	"github.com/rlpipe/rlpipe/internal/loss"
	"github.com/rlpipe/rlpipe/internal/policy"
	"github.com/rlpipe/rlpipe/internal/train"
)

// column is one column's values, with the rows that have none.
type column[T format.Type] struct {
	values []T
	absent []bool
}

// read takes a column that may be missing. The first failure stays in err.
func read[T format.Type](c format.Column[T], rows *format.Batch, err *error) column[T] {
	values, absent, readErr := c.Optional(rows)
	*err = cmp.Or(*err, readErr)
	return column[T]{values, absent}
}

var refLogprobs = format.NewColumn[[]float32]("ref_logprobs")

// stepRows is a step's columns, and the examples that they make.
type stepRows struct {
	prompt, trainPrompt, tokens             column[[]int32]
	tokenAdvantages, logprobs, entropy, ref column[[]float32]
	advantage, reward                       column[float64]
	completion, finish                      column[string]
	temperature                             column[float32]
	maxTokens                               column[int32]
	mask                                    column[[]bool]
	keep, correct                           column[bool]
	groups                                  []int

	examples         []*train.Example
	withoutReference []*train.Example // those that the KL term needs scored
}

func (u *updater) readExamples(rows *format.Batch) (*stepRows, error) {
	var err error
	s := &stepRows{
		prompt: read(format.PromptTokens, rows, &err), trainPrompt: read(format.TrainPromptTokens, rows, &err), tokens: read(format.Tokens, rows, &err),
		tokenAdvantages: read(format.TokenAdvantages, rows, &err), logprobs: read(format.Logprobs, rows, &err),
		entropy: read(format.Entropy, rows, &err), ref: read(refLogprobs, rows, &err),
		advantage: read(format.Advantage, rows, &err), reward: read(format.Reward, rows, &err),
		completion: read(format.Completion, rows, &err), finish: read(format.Finish, rows, &err),
		temperature: read(format.Temperature, rows, &err), maxTokens: read(format.MaxTokens, rows, &err),
		mask: read(format.Mask, rows, &err), keep: read(format.Keep, rows, &err), correct: read(format.Correct, rows, &err),
	}
	if err == nil && !rows.Has(format.TokenAdvantages.Name()) {
		_, _, err = format.Advantage.Nullable(rows)
	}
	if err != nil {
		return nil, err
	}
	if err := u.tokenize(rows, s); err != nil {
		return nil, err
	}
	groups, err := format.Groups(rows)
	if err != nil { // only train_prompt_tokens tell these rows' prompts, so each stands alone
		groups = make([]string, rows.Len())
	}
	numbers := map[string]int{}
	for i, group := range groups {
		if _, seen := numbers[group]; !seen || group == "" {
			numbers[group] = i
		}
		s.groups = append(s.groups, numbers[group])
		if !s.keep.absent[i] && !s.keep.values[i] {
			continue
		}
		if err := u.addExample(s, i); err != nil {
			return nil, fmt.Errorf("%s: %w", rows.Where(i), err)
		}
	}
	return s, nil
}

// tokenize fills in the ids of rows that have only text. Ids that a row has are never made again,
// as text does not always give them back.
func (u *updater) tokenize(rows *format.Batch, s *stepRows) (err error) {
	hasPrompt := func(i int) bool { return !s.prompt.absent[i] || !s.trainPrompt.absent[i] }
	needed := false
	for i := range rows.Len() {
		needed = needed || !hasPrompt(i) || s.tokens.absent[i]
	}
	if !needed {
		return nil
	}
	if u.text == nil {
		if u.text, err = u.source.Text(u.templateArgs); err != nil {
			return err
		}
	}
	prompts, err := u.text.Prompts(rows, hasPrompt)
	if err != nil {
		return err
	}
	completions := make([][]int32, rows.Len())
	for i := range prompts {
		if hasPrompt(i) {
			prompts[i] = append([]int32{}, s.prompt.values[i]...)
		}
		if completions[i] = s.tokens.values[i]; !s.tokens.absent[i] {
			continue
		}
		if s.completion.absent[i] {
			return fmt.Errorf("%s: no completion: the row needs tokens or completion; sample adds them", rows.Where(i))
		}
		completions[i] = u.text.Encode(s.completion.values[i], false)
		if eos, found := u.text.EOS(); found && cmp.Or(s.finish.values[i], generate.Stop) == generate.Stop {
			completions[i] = append(completions[i], eos)
		}
	}
	s.prompt.values, s.tokens.values = prompts, completions
	return nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func (u *updater) addExample(s *stepRows, i int) error {
	e := &train.Example{
		Prompt: s.prompt.values[i], Completion: s.tokens.values[i], Temperature: cmp.Or(s.temperature.values[i], 1),
		Row: loss.Row{Group: s.groups[i], Reward: s.rewardOf(i), MaxTokens: int(s.maxTokens.values[i])},
	}
	if !s.trainPrompt.absent[i] {
		e.Prompt = s.trainPrompt.values[i]
	}
	if len(e.Completion) == 0 {
		return nil
	}
	if err := u.check(s, i, e); err != nil {
		return err
	}
	for at := range e.Completion {
		if !s.mask.absent[i] && !s.mask.values[i][at] {
			continue
		}
		t := loss.Token{Advantage: s.advantage.values[i], Sampled: math.NaN()}
		if !s.tokenAdvantages.absent[i] {
			t.Advantage = float64(s.tokenAdvantages.values[i][at])
		}
		if !s.logprobs.absent[i] && s.trainPrompt.absent[i] {
			t.Sampled = float64(s.logprobs.values[i][at])
		}
		if u.kl > 0 && !s.ref.absent[i] {
			t.Ref = float64(s.ref.values[i][at])
		}
		if !finite(t.Advantage) {
			return fmt.Errorf("the advantage is %g", t.Advantage)
		} else if !finite(t.Ref) {
			return fmt.Errorf("ref_logprobs holds %g; remove the column to have update compute it", t.Ref)
		}
		e.Trained, e.Tokens = append(e.Trained, at), append(e.Tokens, t)
	}
	if len(e.Trained) > 0 {
		s.examples = append(s.examples, e)
		if u.kl > 0 && s.ref.absent[i] {
			s.withoutReference = append(s.withoutReference, e)
		}
	}
	return nil
}

func (u *updater) check(s *stepRows, i int, e *train.Example) error {
	if err := cmp.Or(policy.CheckPrompt(e.Prompt, u.config.Vocabulary), policy.CheckTokens(e.Completion, u.config.Vocabulary)); err != nil {
		return err
	}
	for _, list := range []struct {
		name   string
		absent bool
		length int
	}{
		{format.Mask.Name(), s.mask.absent[i], len(s.mask.values[i])},
		{format.TokenAdvantages.Name(), s.tokenAdvantages.absent[i], len(s.tokenAdvantages.values[i])},
		{format.Logprobs.Name(), s.logprobs.absent[i], len(s.logprobs.values[i])},
		{refLogprobs.Name(), s.ref.absent[i] || u.kl == 0, len(s.ref.values[i])},
	} {
		if !list.absent && list.length != len(e.Completion) {
			return fmt.Errorf("%s has %d values for %d tokens", list.name, list.length, len(e.Completion))
		}
	}
	switch length := len(e.Prompt) + len(e.Completion); {
	case length > u.config.Context:
		return fmt.Errorf("the prompt and completion have %d tokens, and the model's context holds %d", length, u.config.Context)
	case s.advantage.absent[i] && s.tokenAdvantages.absent[i]:
		return errors.New("advantage is null; give the row an advantage, or keep = false")
	case !(e.Temperature > 0) || !finite(float64(e.Temperature)):
		return fmt.Errorf("temperature is %g", e.Temperature)
	case u.aggregate == "constant" && e.MaxTokens < 1:
		return errors.New("--aggregate constant needs max_tokens; sample adds it")
	}
	return nil
}

// rewardOf is NaN for a row that was not scored.
func (s *stepRows) rewardOf(i int) float64 {
	if s.reward.absent[i] {
		return math.NaN()
	}
	return s.reward.values[i]
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/data/query"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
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

// stepRows is a step's columns, and the examples that they make.
type stepRows struct {
	rollouts                                []policy.Rollout
	tokenAdvantages, logprobs, entropy, ref column[[]float32]
	advantage, reward                       column[float64]
	finish                                  column[string]
	maxTokens                               column[int32]
	prefix, turnSpans                       column[[]int32]
	mask, advised                           column[[]bool]
	keep, correct, demonstration            column[bool]
	own                                     []loss.Own
	groups                                  []int

	step             loss.Step
	examples         []*train.Example
	withoutReference []*train.Example        // those that the KL term needs scored
	derived          map[*train.Example]bool // trained under another context than the sampler's
}

func (u *updater) readExamples(rows *format.Batch, at place) (*stepRows, error) {
	own, err := u.chooseLosses(rows, at)
	if err != nil {
		return nil, err
	}
	s := &stepRows{
		tokenAdvantages: read(format.TokenAdvantages, rows, &err), logprobs: read(format.Logprobs, rows, &err),
		entropy: read(format.Entropy, rows, &err), ref: read(format.RefLogprobs, rows, &err),
		advantage: read(format.Advantage, rows, &err), reward: read(format.Reward, rows, &err),
		finish: read(format.Finish, rows, &err), maxTokens: read(format.MaxTokens, rows, &err),
		mask: read(format.Mask, rows, &err), keep: read(format.Keep, rows, &err), correct: read(format.Correct, rows, &err),
		demonstration: read(format.Demonstration, rows, &err), advised: read(format.Advised, rows, &err),
		prefix: read(format.PrefixTokens, rows, &err), turnSpans: read(format.TurnSpans, rows, &err),
		own: own, derived: map[*train.Example]bool{},
		step: loss.Step{Number: at.step, Planned: cmp.Or(u.source.Info.Horizon, at.steps)},
	}
	if err != nil {
		return nil, err
	}
	if err := u.checkNeeds(rows, s); err != nil {
		return nil, err
	}
	if s.rollouts, err = policy.Rollouts(rows, u.text); err != nil {
		return nil, err
	}
	accuracies, passing := s.group(rows), query.Passing(rows, u.tests)
	for i := range rows.Len() {
		if !s.keep.absent[i] && !s.keep.values[i] || !passing[i] || len(s.rollouts[i].Completion) == 0 {
			continue
		}
		if own[i].Loss.Has(loss.Sampled) && s.logprobs.absent[i] {
			return nil, fmt.Errorf("%w, and --importance none does without", format.Logprobs.Missing(rows, i))
		}
		taught, err := readTeacher(rows, i, len(s.rollouts[i].Completion), own[i].Loss, u.config.Vocabulary)
		if err != nil {
			return nil, err
		} else if taught == nil {
			continue
		}
		if err := u.addExample(s, i, accuracies[s.groups[i]].mean(), taught); err != nil {
			return nil, fmt.Errorf("%s: %w", rows.Where(i), err)
		}
	}
	return s, nil
}

// checkNeeds names what the loss needs and the rows lack.
func (u *updater) checkNeeds(rows *format.Batch, s *stepRows) (err error) {
	needs := u.train.Loss.Has
	switch {
	case rows.Has(format.Advantage.Name()) || rows.Has(format.TokenAdvantages.Name()) && needs(loss.Advantages):
	case needs(loss.Advantages):
		_, _, err = format.Advantage.Nullable(rows)
	default:
		s.advantage = column[float64]{slices.Repeat([]float64{1}, rows.Len()), make([]bool, rows.Len())}
	}
	if err == nil && needs(loss.Rewards|loss.Verdicts) {
		_, _, err = format.Reward.Nullable(rows)
	}
	if err == nil && needs(loss.Planned) && s.step.Planned == 0 {
		_, err = format.Steps.Get(rows)
	}
	for i := range rows.Len() {
		if err == nil && needs(loss.Verdicts) && finite(s.rewardOf(i)) && s.correct.absent[i] {
			err = format.MissingVerdict(rows, i)
		}
	}
	return err
}

// group numbers the rows' groups, and returns the verdicts in each.
func (s *stepRows) group(rows *format.Batch) map[int]series {
	names, err := format.Groups(rows)
	if err != nil { // only train_prompt_tokens tell these rows' prompts, so each stands alone
		names = make([]string, rows.Len())
	}
	var all series
	numbers, verdicts := map[string]int{}, map[int]series{}
	for i, name := range names {
		if _, seen := numbers[name]; !seen || name == "" {
			numbers[name] = i
		}
		if s.groups = append(s.groups, numbers[name]); !s.correct.absent[i] {
			all.count(s.correct.values[i])
			verdicts[numbers[name]] = append(verdicts[numbers[name]], all[len(all)-1])
		}
	}
	if len(all) > 0 {
		s.step.Accuracy = all.mean()
	}
	return verdicts
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func (u *updater) addExample(s *stepRows, i int, groupAccuracy float64, taught *teacher) error {
	r, needs := s.rollouts[i], s.own[i].Loss.Has
	prompt, err := r.Context(u.config, u.soft)
	if s.demonstration.values[i] { // it has no reward to earn an advantage with
		s.advantage.values[i], s.advantage.absent[i] = 1, false
	}
	e := &train.Example{Prompt: prompt, Completion: r.Completion, Temperature: r.Temperature, Row: loss.Row{
		Group: s.groups[i], GroupAccuracy: groupAccuracy, Reward: s.rewardOf(i), Correct: s.correct.values[i], MaxTokens: int(s.maxTokens.values[i]),
		Demonstration: s.demonstration.values[i], Own: s.own[i],
	}}
	if err := cmp.Or(err, u.check(s, i, e)); err != nil {
		return err
	}
	for at := range e.Completion {
		advised := needs(loss.Advised) && !s.advised.absent[i] && s.advised.values[i][at]
		if !s.mask.absent[i] && !s.mask.values[i][at] && !advised {
			continue
		}
		t := loss.Token{Advantage: s.advantage.values[i], Sampled: math.NaN(), Advised: advised}
		if !s.tokenAdvantages.absent[i] {
			t.Advantage = float64(s.tokenAdvantages.values[i][at])
		}
		if !s.logprobs.absent[i] && !advised && (!r.Derived || needs(loss.Sampled)) {
			t.Sampled = float64(s.logprobs.values[i][at])
		}
		if needs(loss.Ref) && !s.ref.absent[i] {
			t.Ref = float64(s.ref.values[i][at])
		}
		switch taught.teach(&t, at); {
		case !finite(t.Advantage):
			return fmt.Errorf("the advantage is %g", t.Advantage)
		case !finite(t.Ref):
			return fmt.Errorf("ref_logprobs holds %g; remove the column to have update compute it", t.Ref)
		case needs(loss.Sampled) && !finite(t.Sampled) && !advised:
			return fmt.Errorf("logprobs holds %g, so --importance cannot weigh the token", t.Sampled)
		}
		e.Trained, e.Tokens = append(e.Trained, at), append(e.Tokens, t)
	}
	if len(e.Trained) > 0 {
		s.examples, s.derived[e] = append(s.examples, e), r.Derived
		if needs(loss.Ref) && s.ref.absent[i] {
			s.withoutReference = append(s.withoutReference, e)
		}
	}
	return nil
}

func (u *updater) check(s *stepRows, i int, e *train.Example) error {
	for _, list := range []struct {
		name   string
		absent bool
		length int
	}{
		{format.Mask.Name(), s.mask.absent[i], len(s.mask.values[i])},
		{format.Advised.Name(), s.advised.absent[i], len(s.advised.values[i])},
		{format.TokenAdvantages.Name(), s.tokenAdvantages.absent[i], len(s.tokenAdvantages.values[i])},
		{format.Logprobs.Name(), s.logprobs.absent[i], len(s.logprobs.values[i])},
		{format.RefLogprobs.Name(), s.ref.absent[i] || !u.train.Loss.Has(loss.Ref), len(s.ref.values[i])},
	} {
		if !list.absent && list.length != len(e.Completion) {
			return fmt.Errorf("%s has %d values for %d tokens", list.name, list.length, len(e.Completion))
		}
	}
	switch {
	case s.advantage.absent[i] && s.tokenAdvantages.absent[i]:
		return errors.New("advantage is null; give the row an advantage, or keep = false")
	case u.train.Loss.Has(loss.Rewards) && math.Abs(e.Reward) > 1e30:
		return fmt.Errorf("the reward is %g", e.Reward)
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

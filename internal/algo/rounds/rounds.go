// Package rounds has the rules that sample again after seeing rewards.
package rounds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A Rule makes the rollouts of one step from its prompts, in as many rounds as it likes.
type Rule struct {
	Make      func(*Step) (*format.Batch, error)
	Remembers bool   // it uses the step's State
	Close     func() // may be nil
}

// A Step is what a rule works with.
type Step struct {
	Prompts *format.Batch
	Number  int64
	// State is what the rule left at the step before, or nil. It is saved with the run.
	State json.RawMessage
	// Child sends requests through the child pipeline, and returns what comes out.
	Child   func(requests *format.Batch) (*format.Batch, error)
	Timeout time.Duration // for a rule that is a program

	seeds   map[int64]bool   // that requests have had
	indices map[string]int32 // the next that is free in each group
}

// Run has rule make the step.
func (s *Step) Run(rule Rule) (*format.Batch, error) {
	groups, err := format.Groups(s.Prompts)
	if err != nil {
		return nil, err
	}
	ids, err := format.PromptIDs(s.Prompts)
	if err != nil {
		return nil, err
	}
	// A rule may reword a prompt, which must not give it another name.
	s.Prompts = format.PromptID.Set(format.Group.Set(s.Prompts, groups, nil), ids, nil)
	s.seeds, s.indices = map[int64]bool{}, map[string]int32{}
	rows, err := rule.Make(s)
	if err != nil {
		return nil, err
	} else if rows.Len() == 0 {
		return nil, fmt.Errorf("%s: the rule made no rows of step %d", s.Prompts.Where(0), s.Number)
	}
	return s.stamp(rows)
}

// Round has the child answer requests. Whatever a rule copied them from, each gets random numbers
// of its own and the next places in its group.
func (s *Step) Round(requests *format.Batch) (*format.Batch, error) {
	if requests.Len() == 0 {
		return requests, nil
	}
	groups, groupsErr := format.Groups(requests)
	seeds, noSeed, seedsErr := format.Seed.Optional(requests)
	counts, _, countsErr := format.Samples.Optional(requests)
	if err := cmp.Or(groupsErr, seedsErr, countsErr); err != nil {
		return nil, err
	}
	firsts := make([]int32, requests.Len())
	for i, group := range groups {
		for noSeed[i] || s.seeds[seeds[i]] {
			seeds[i], noSeed[i] = random.New("round "+group, s.Number, seeds[i]).Below(1<<53), false
		}
		s.seeds[seeds[i]], firsts[i], s.indices[group] = true, s.indices[group], s.indices[group]+counts[i]
	}
	requests, err := s.stamp(format.Index.Set(format.Seed.Set(requests, seeds, nil), firsts, nil))
	if err != nil {
		return nil, err
	}
	rows, err := s.Child(requests)
	if err != nil {
		return nil, err
	}
	groups, groupsErr = format.Groups(rows)
	indices, _, indicesErr := format.Index.Optional(rows)
	if err := cmp.Or(groupsErr, indicesErr); err != nil {
		return nil, err
	}
	for i, group := range groups {
		s.indices[group] = max(s.indices[group], indices[i]+1)
	}
	return rows, nil
}

// stamp makes rows one whole step, in the place of the prompts'.
func (s *Step) stamp(rows *format.Batch) (*format.Batch, error) {
	var err error
	rows = inherit(format.Step, s.Prompts, rows.Without(format.Step.Name()), &err)
	rows = inherit(format.Steps, s.Prompts, rows.Without(format.Steps.Name()), &err)
	rows = inherit(format.LastStep, s.Prompts, rows.Without(format.LastStep.Name()), &err)
	rows = inherit(format.Policy, s.Prompts, rows, &err)
	return format.AsStep(rows), err
}

// inherit gives the first prompt's value to the rows that have none. The first failure stays in err.
func inherit[T format.Type](c format.Column[T], prompts, rows *format.Batch, err *error) *format.Batch {
	first, lacks, firstErr := c.Optional(prompts.Slice(0, 1))
	values, none, valuesErr := c.Optional(rows)
	if *err = cmp.Or(*err, firstErr, valuesErr); *err != nil || lacks[0] {
		return rows
	}
	for i := range values {
		if none[i] {
			values[i] = first[0]
		}
	}
	return c.Set(rows, values, nil)
}

// stream gives random numbers that follow from the run's seed and the step.
func (s *Step) stream(purpose string) *random.Stream {
	return random.New(fmt.Sprint(purpose, " ", s.Prompts.Value(format.Seed.Name(), 0)), s.Number)
}

// remembering is a rule with state. That goes through JSON at every step, so a resumed run sees just what an unbroken one does.
func remembering[T any](build func(*Step, *T) (*format.Batch, error)) Rule {
	return Rule{Remembers: true, Make: func(s *Step) (*format.Batch, error) {
		var state T
		if s.State != nil {
			if err := json.Unmarshal(s.State, &state); err != nil {
				return nil, fmt.Errorf("the rule's state from the step before is damaged: %w", err)
			}
		}
		rows, err := build(s, &state)
		if err == nil {
			s.State, err = json.Marshal(state)
		}
		return rows, err
	}}
}

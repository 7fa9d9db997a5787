package cli

// This file has the loops that most stages are made of.

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
)

// A Transform turns a batch of input rows into the rows to write. It returns nil to write nothing.
type Transform = func(*format.Batch) (*format.Batch, error)

// Map writes the result of transform for each batch of the input, as the rows arrive.
func (s *Stage) Map(transform Transform) error { return s.loop(s.Next, transform) }

// MapSteps writes the result of transform for each whole step of the input. An input without steps is treated as one
// step.
func (s *Stage) MapSteps(transform Transform) error { return s.loop(s.NextStep, transform) }

// MapStepsIfAny acts like MapSteps if the rows belong to steps, and like Map otherwise. So a step's result does not
// depend on how its rows were batched, and an input without steps need not fit in memory.
func (s *Stage) MapStepsIfAny(transform Transform) error {
	next := func() (*format.Batch, error) { return s.nextGathered(InSteps) }
	return s.loop(next, transform)
}

// Relay writes the rows of source, and adopts the records of the stages that they have been through.
func (s *Stage) Relay(source format.Source) error {
	return s.loop(source.Next, func(rows *format.Batch) (*format.Batch, error) {
		s.AdoptRecords(rows)
		return rows, nil
	})
}

func (s *Stage) loop(next func() (*format.Batch, error), transform Transform) error {
	for {
		rows, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		began := time.Now()
		result, err := transform(rows)
		s.Spent(rows, time.Since(began))
		if err != nil {
			return err
		}
		if result == nil {
			continue
		}
		if err := s.Write(result); err != nil {
			return err
		}
	}
}

// InSteps reports whether rows belong to training steps.
func InSteps(rows *format.Batch) bool {
	return rows.Has(format.Step.Name()) || rows.Has(format.StepRows.Name())
}

// NextStep is like Next, but returns one whole step at a time.
func (s *Stage) NextStep() (*format.Batch, error) {
	return s.nextGathered(func(*format.Batch) bool { return true })
}

// nextGathered returns the next whole step if wantsSteps is true for the input's first batch. Otherwise it returns
// batches as they arrive.
func (s *Stage) nextGathered(wantsSteps func(first *format.Batch) bool) (*format.Batch, error) {
	if s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	if s.input.gathered != nil {
		return s.input.gathered.Next()
	}
	first, err := s.Next()
	if err != nil {
		return nil, err
	}
	if !s.command.TakesShards {
		if err := shard.Refuse(first); err != nil {
			return nil, err
		}
	}
	all := &peekedSource{first: first, rest: s}
	switch {
	case first.Has(format.ShardRows.Name()):
		s.input.gathered = &shard.StepReader{Source: all}
	case wantsSteps(first):
		s.input.gathered = format.NewStepReader(all)
	default:
		s.input.gathered = all
	}
	return s.input.gathered.Next()
}

// A peekedSource returns rows that were already read from a source, and then the rest of that source.
type peekedSource struct {
	first *format.Batch // nil once it has been returned
	rest  format.Source
}

func (p *peekedSource) Next() (*format.Batch, error) {
	if p.first == nil {
		return p.rest.Next()
	}
	first := p.first
	p.first = nil
	return first, nil
}

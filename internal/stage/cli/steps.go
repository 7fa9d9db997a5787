package cli

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
)

// NextStep is like Next, but returns one whole step at a time.
func (s *Stage) NextStep() (*format.Batch, error) { return s.nextGathered(true) }

// nextGathered looks at the first rows to choose how to gather them.
func (s *Stage) nextGathered(always bool) (*format.Batch, error) {
	if s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	if s.input.steps == nil {
		first, err := s.Next()
		if err == nil && !s.command.TakesShards {
			err = shard.Refuse(first)
		}
		if err != nil {
			return nil, err
		}
		switch s.input.steps = (&replay{first, s}); {
		case first.Has(shard.Rows.Name()):
			s.input.steps = &shard.StepReader{Source: s.input.steps}
		case always || InSteps(first):
			s.input.steps = format.NewStepReader(s.input.steps)
		}
	}
	return s.input.steps.Next()
}

// InSteps reports whether rows belong to steps.
func InSteps(rows *format.Batch) bool {
	return rows.Has(format.Step.Name()) || rows.Has(format.StepRows.Name())
}

// replay gives back rows that were looked at, and then the rest.
type replay struct {
	first *format.Batch
	rest  format.Source
}

func (r *replay) Next() (*format.Batch, error) {
	if first := r.first; first != nil {
		r.first = nil
		return first, nil
	}
	return r.rest.Next()
}

// Map writes f's result for each batch of the input, as the rows arrive.
func (s *Stage) Map(f func(*format.Batch) (*format.Batch, error)) error {
	return s.transform(s.Next, f)
}

// MapSteps writes f's result for each whole step of the input.
func (s *Stage) MapSteps(f func(*format.Batch) (*format.Batch, error)) error {
	return s.transform(s.NextStep, f)
}

// MapStepsIfAny is MapSteps for rows that belong to steps, and else Map. So a step's result does
// not depend on how its rows arrived, and other rows need not all be held at once.
func (s *Stage) MapStepsIfAny(f func(*format.Batch) (*format.Batch, error)) error {
	return s.transform(func() (*format.Batch, error) { return s.nextGathered(false) }, f)
}

// Relay writes the rows of source, which have been through stages of their own.
func (s *Stage) Relay(source format.Source) error {
	return s.transform(source.Next, func(rows *format.Batch) (*format.Batch, error) {
		s.Adopt(rows)
		return rows, nil
	})
}

// transform writes nothing where f returns nil.
func (s *Stage) transform(next func() (*format.Batch, error), f func(*format.Batch) (*format.Batch, error)) error {
	for {
		b, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			began, rows := time.Now(), b
			b, err = f(b)
			s.Spent(rows, time.Since(began))
		}
		if err == nil && b != nil {
			err = s.Write(b)
		}
		if err != nil {
			return err
		}
	}
}

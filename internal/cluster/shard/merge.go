package shard

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// A mark is where a row stands in the whole. Outside steps, size is 0.
type mark struct {
	step, place int64
	size        int32
}

func (m mark) String() string {
	if m.size == 0 {
		return fmt.Sprint("rollout ", m.place)
	}
	return fmt.Sprintf("row %d of step %d", m.place, m.step)
}

// after is the mark of the next row. Any step may follow a whole one.
func (m mark) after() mark {
	if m.place++; m.place == int64(m.size) {
		return mark{}
	}
	return m
}

func (m mark) is(wanted mark) bool { return m == wanted || m.place == 0 && wanted.place == 0 }

type input struct {
	source         format.Source
	rows           *format.Batch
	marks          []mark // of the rows that are left
	reading, ended bool
}

type arrival struct {
	from *input
	rows *format.Batch
	err  error
}

// A Merger reads shards side by side, and gives the rows that one process would have written.
// It holds one batch of each.
type Merger struct {
	inputs   []*input
	arrivals chan arrival
	wanted   mark
	empty    error // of an input with no bytes, which is right only if all are so
	started  bool
}

// Merge takes every shard, in any order.
func Merge(shards []format.Source) *Merger {
	m := &Merger{arrivals: make(chan arrival, len(shards))}
	for _, source := range shards {
		m.inputs = append(m.inputs, &input{source: source})
	}
	return m
}

// Next returns the rows that are next and have arrived, and io.EOF after the last.
func (m *Merger) Next() (*format.Batch, error) {
	for {
		if rows := m.take(); rows != nil {
			return rows, nil
		}
		// A shard may have no group in this step, so none is waited for in particular.
		waiting := false
		for _, in := range m.inputs {
			if len(in.marks) == 0 && !in.ended && !in.reading {
				in.reading = true
				go func() {
					rows, err := in.source.Next()
					m.arrivals <- arrival{in, rows, err}
				}()
			}
			waiting = waiting || in.reading
		}
		if !waiting {
			return nil, m.end()
		}
		if err := m.receive(<-m.arrivals); err != nil {
			return nil, err
		}
	}
}

func (m *Merger) take() *format.Batch {
	var parts []*format.Batch
	for {
		at := slices.IndexFunc(m.inputs, func(in *input) bool { return len(in.marks) > 0 && in.marks[0].is(m.wanted) })
		if at < 0 {
			break
		}
		in, n := m.inputs[at], 0
		for ; n < len(in.marks) && in.marks[n].is(m.wanted); n++ {
			m.wanted = in.marks[n].after()
		}
		parts, in.rows, in.marks = append(parts, in.rows.Slice(0, n)), in.rows.Slice(n, in.rows.Len()), in.marks[n:]
	}
	if parts == nil {
		return nil
	}
	return format.Concat(parts...).Without(Count.Name(), Rows.Name(), Place.Name())
}

func (m *Merger) receive(a arrival) (err error) {
	in := a.from
	switch in.reading = false; {
	case errors.Is(a.err, format.ErrEmpty):
		in.ended, m.empty = true, a.err
	case errors.Is(a.err, io.EOF):
		in.ended = true
	case a.err != nil:
		return a.err
	default:
		in.rows, m.started = a.rows, true
		if in.marks, err = m.marksOf(a.rows); err != nil {
			return err
		}
	}
	if m.started && m.empty != nil {
		return fmt.Errorf("a shard failed before its first row: %w", m.empty)
	}
	return nil
}

func (m *Merger) marksOf(rows *format.Batch) ([]mark, error) {
	counts, noCount, countsErr := Count.Optional(rows)
	places, noPlace, placesErr := Place.Optional(rows)
	if err := cmp.Or(countsErr, placesErr); err != nil {
		return nil, err
	}
	marks := make([]mark, rows.Len())
	for i := range marks {
		if noCount[i] {
			return nil, fmt.Errorf("%s: no %s, so the row is not a shard's; sample --shard adds it", rows.Where(i), Count.Name())
		} else if int(counts[i]) != len(m.inputs) {
			return nil, fmt.Errorf("%s: this is one of %d shards, and there are %d inputs; give each shard once", rows.Where(i), counts[i], len(m.inputs))
		}
		marks[i].place = places[i]
	}
	if !slices.Contains(noPlace, true) {
		return marks, nil
	}
	steps, _, stepsErr := format.Step.Optional(rows)
	sizes, sizesErr := format.StepRows.Get(rows)
	inStep, inStepErr := format.Row.Get(rows)
	if err := cmp.Or(stepsErr, sizesErr, inStepErr); err != nil {
		return nil, err
	}
	for i := range marks {
		marks[i] = mark{steps[i], int64(inStep[i]), sizes[i]}
	}
	return marks, nil
}

// end follows when no more rows can come.
func (m *Merger) end() error {
	const hint = "a shard failed, dropped rows, read other prompts, or was given twice"
	for _, in := range m.inputs {
		if len(in.marks) > 0 {
			missing := m.wanted
			if missing.place == 0 {
				missing.step, missing.size = in.marks[0].step, in.marks[0].size
			}
			return fmt.Errorf("%s: no input has %s, which should come before this one; %s", in.rows.Where(0), missing, hint)
		}
	}
	if m.wanted.size > 0 {
		return fmt.Errorf("no input has %s; %s", m.wanted, hint)
	}
	return io.EOF
}

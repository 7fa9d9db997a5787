package format

import (
	"errors"
	"fmt"
	"io"
)

// A StepReader regroups rows so that each batch is one whole step.
//
// A step with step_rows is complete as soon as that many rows have arrived, and
// any other number of rows is an error. Without step_rows a step ends where
// step changes or the input ends; so rows that have neither make one step.
type StepReader struct {
	source Source
	unread *Batch
	marks  []stepMark // of the rows in unread
	last   stepMark   // of the step before
	err    error
}

// A stepMark is what a row says about its step.
type stepMark struct {
	stepKey
	row int32 // -1 if unknown
}

type stepKey struct {
	step     int64
	numbered bool
	size     int32 // 0 if unknown
}

func (k stepKey) String() string {
	if !k.numbered {
		return "the step"
	}
	return fmt.Sprintf("step %d", k.step)
}

// NewStepReader returns a reader of the steps in source.
func NewStepReader(source Source) *StepReader { return &StepReader{source: source} }

// Next returns the next step, or io.EOF after the last.
func (r *StepReader) Next() (*Batch, error) {
	if r.err != nil {
		return nil, r.err
	}
	var step *Batch
	if step, r.err = r.next(); r.err != nil {
		return nil, r.err
	}
	return step, nil
}

func (r *StepReader) next() (*Batch, error) {
	if err := r.fill(); err != nil {
		return nil, err
	}
	first := r.marks[0]
	if r.continues(first) {
		return nil, tooLong(r.unread, first.stepKey)
	}
	var parts []*Batch
	var marks []stepMark
	for first.size == 0 || len(marks) < int(first.size) {
		if err := r.fill(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		n := 0
		for n < len(r.marks) && r.marks[n].stepKey == first.stepKey && (first.size == 0 || len(marks)+n < int(first.size)) {
			n++
		}
		if n == 0 {
			break
		}
		parts, marks = append(parts, r.unread.Slice(0, n)), append(marks, r.marks[:n]...)
		r.unread, r.marks = r.unread.Slice(n, r.unread.Len()), r.marks[n:]
	}
	r.last = first
	step := Concat(parts...)
	return step, r.check(step, marks)
}

// continues reports whether a row claims to be in the step that was just
// completed. Row 0 may start that step again, as in two joined runs.
func (r *StepReader) continues(m stepMark) bool {
	return m.numbered && m.size > 0 && m.stepKey == r.last.stepKey && m.row != 0
}

func (r *StepReader) check(step *Batch, marks []stepMark) error {
	key := marks[0].stepKey
	if len(r.marks) > 0 {
		if next := r.marks[0]; next.step == key.step && next.numbered == key.numbered && next.size != key.size &&
			(key.size == 0 || len(marks) < int(key.size)) {
			return fmt.Errorf("%s: step_rows changes from %d to %d within %s", r.unread.Where(0), key.size, next.size, key)
		} else if r.continues(next) {
			return tooLong(r.unread, key)
		}
	}
	if key.size == 0 {
		return nil
	}
	if len(marks) < int(key.size) {
		return fmt.Errorf("%s: %s ends after %d of its %d rows; an earlier stage failed or dropped rows (to leave a row out, set keep to false)",
			step.Where(step.Len()-1), key, len(marks), key.size)
	}
	seen := make(map[int32]bool, len(marks))
	for i, m := range marks {
		if m.row >= 0 && seen[m.row] {
			return fmt.Errorf("%s: %s has row %d twice; %s", step.Where(i), key, m.row, rewriteHint)
		}
		seen[m.row] = true
	}
	return nil
}

const rewriteHint = "a stage that adds rows must rewrite step_rows and row"

func tooLong(b *Batch, key stepKey) error {
	return fmt.Errorf("%s: %s has more than its %d rows; %s", b.Where(0), key, key.size, rewriteHint)
}

// fill makes sure that there is an unread row.
func (r *StepReader) fill() error {
	for len(r.marks) == 0 {
		b, err := r.source.Next()
		if err != nil {
			return err
		}
		if r.marks, err = stepMarks(b); err != nil {
			return err
		}
		r.unread = b
	}
	return nil
}

func stepMarks(b *Batch) ([]stepMark, error) {
	steps, noStep, err := Step.Optional(b)
	if err != nil {
		return nil, err
	}
	sizes, noSize, err := StepRows.Optional(b)
	if err != nil {
		return nil, err
	}
	marks := make([]stepMark, b.Len())
	for i := range marks {
		if !noSize[i] && sizes[i] < 1 {
			return nil, fmt.Errorf("%s: step_rows must be at least 1, not %d", b.Where(i), sizes[i])
		}
		marks[i] = stepMark{stepKey{steps[i], !noStep[i], sizes[i]}, -1}
	}
	if !b.Has(StepRows.name) { // then a column called row is the user's own
		return marks, nil
	}
	rows, noRow, err := Row.Optional(b)
	for i := range rows {
		if !noRow[i] {
			marks[i].row = rows[i]
		}
	}
	return marks, err
}

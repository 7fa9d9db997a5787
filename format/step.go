package format

import (
	"errors"
	"fmt"
	"io"
)

// A StepReader regroups rows so that each batch is one whole step.
//
// A step with step_rows is complete as soon as that many rows have arrived, and any other number of rows is an error.
// Without step_rows, a step ends where step changes or the input ends. So rows that have neither make one step.
type StepReader struct {
	source    Source
	unread    *Batch     // rows that have arrived, and are in no step yet
	positions []position // one for each row in unread
	previous  stepKey    // the key of the step that was returned last
	err       error
}

// A stepKey is what all the rows of one step have in common.
type stepKey struct {
	step     int64
	numbered bool  // the rows have a value in the column step
	size     int32 // step_rows, or 0 if that is unknown
}

func (k stepKey) String() string {
	if !k.numbered {
		return "the step"
	}
	return fmt.Sprintf("step %d", k.step)
}

// isFull reports whether the given number of rows completes the step.
func (k stepKey) isFull(rows int) bool { return k.size > 0 && rows >= int(k.size) }

// A position is what a row says about its step and its place there.
type position struct {
	key stepKey
	row int32 // the row's index in its step, or unknownRow
}

const unknownRow = -1

// NewStepReader returns a reader of the steps in source.
func NewStepReader(source Source) *StepReader { return &StepReader{source: source} }

// Next returns the next step, or io.EOF after the last. Once it has returned an error it keeps returning it.
func (r *StepReader) Next() (*Batch, error) {
	if r.err != nil {
		return nil, r.err
	}
	step, err := r.next()
	if err != nil {
		r.err = err
		return nil, err
	}
	return step, nil
}

func (r *StepReader) next() (*Batch, error) {
	if err := r.fill(); err != nil {
		return nil, err
	}
	key := r.positions[0].key
	if r.overflowsPrevious(r.positions[0]) {
		return nil, tooManyRows(r.unread, key)
	}
	var parts []*Batch
	var taken []position
	// A full step is returned without another read, which in a training loop would block for ever.
	for !key.isFull(len(taken)) {
		err := r.fill()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		n := 0
		for n < len(r.positions) && r.positions[n].key == key && !key.isFull(len(taken)+n) {
			n++
		}
		if n == 0 {
			break
		}
		parts = append(parts, r.unread.Slice(0, n))
		taken = append(taken, r.positions[:n]...)
		r.unread = r.unread.Slice(n, r.unread.Len())
		r.positions = r.positions[n:]
	}
	r.previous = key
	if err := r.checkFollowingRow(key, len(taken)); err != nil {
		return nil, err
	}
	step := Concat(parts...)
	return step, checkStep(step, taken)
}

// overflowsPrevious reports whether a row claims to be in the step that was just completed.
// Row 0 may start that step again, as it does where the rollouts of two runs are joined.
func (r *StepReader) overflowsPrevious(p position) bool {
	return p.key.numbered && p.key.size > 0 && p.key == r.previous && p.row != 0
}

// checkFollowingRow returns an error if the next row, if it has arrived, contradicts the step that was just read.
func (r *StepReader) checkFollowingRow(key stepKey, rows int) error {
	if len(r.positions) == 0 {
		return nil
	}
	next := r.positions[0]
	sameStep := next.key.step == key.step && next.key.numbered == key.numbered
	if sameStep && next.key.size != key.size && !key.isFull(rows) {
		return fmt.Errorf("%s: step_rows changes from %d to %d within %s", r.unread.Where(0), key.size, next.key.size, key)
	}
	if r.overflowsPrevious(next) {
		return tooManyRows(r.unread, key)
	}
	return nil
}

// checkStep checks that a step has as many rows as it says, and none of them twice.
func checkStep(step *Batch, positions []position) error {
	key := positions[0].key
	if key.size == 0 {
		return nil
	}
	if !key.isFull(len(positions)) {
		return fmt.Errorf("%s: %s ends after %d of its %d rows; "+
			"an earlier stage failed or dropped rows (to leave a row out, set keep to false)",
			step.Where(step.Len()-1), key, len(positions), key.size)
	}
	seen := make(map[int32]bool, len(positions))
	for i, p := range positions {
		if p.row >= 0 && seen[p.row] {
			return fmt.Errorf("%s: %s has row %d twice; %s", step.Where(i), key, p.row, rewriteHint)
		}
		seen[p.row] = true
	}
	return nil
}

const rewriteHint = "a stage that adds rows must rewrite step_rows and row"

// tooManyRows returns the error for the first row of excess, which a full step has no room for.
func tooManyRows(excess *Batch, key stepKey) error {
	return fmt.Errorf("%s: %s has more than its %d rows; %s", excess.Where(0), key, key.size, rewriteHint)
}

// fill makes sure that there is an unread row.
func (r *StepReader) fill() error {
	for len(r.positions) == 0 {
		b, err := r.source.Next()
		if err != nil {
			return err
		}
		r.positions, err = positionsOf(b)
		if err != nil {
			return err
		}
		r.unread = b
	}
	return nil
}

func positionsOf(b *Batch) ([]position, error) {
	scan := NewScanner(b)
	steps := Step.Lookup(scan)
	sizes := StepRows.Lookup(scan)
	rows := NullCells[int32](b.Len())
	if b.Has(StepRows.name) { // without it, a column called row is the user's own
		rows = Row.Lookup(scan)
	}
	positions := make([]position, b.Len())
	for i := range positions {
		if sizes.Has(i) && sizes.Values[i] < 1 {
			return nil, fmt.Errorf("%s: step_rows must be at least 1, not %d", b.Where(i), sizes.Values[i])
		}
		key := stepKey{step: steps.Or(i, 0), numbered: steps.Has(i), size: sizes.Or(i, 0)}
		positions[i] = position{key: key, row: rows.Or(i, unknownRow)}
	}
	return positions, scan.Err()
}

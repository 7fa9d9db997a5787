package format

import (
	"fmt"
	"math"
)

// A Scanner reads several columns of a batch and keeps the first error, so that its user checks once:
//
//	scan := format.NewScanner(rows)
//	rewards := format.Reward.Require(scan)
//	keep := format.Keep.Lookup(scan)
//	if err := scan.Err(); err != nil {
//		return err
//	}
//	if keep.Or(0, true) { ... }
//
// After an error every read still has an entry for each row, which is zero or null.
type Scanner struct {
	rows *Batch
	err  error
}

// NewScanner returns a scanner of rows.
func NewScanner(rows *Batch) *Scanner { return &Scanner{rows: rows} }

// Err returns the error of the first read that failed.
func (s *Scanner) Err() error { return s.err }

// Require returns the column's value for every row. A missing column or a null is an error.
func (c Column[T]) Require(s *Scanner) []T {
	return scan(s, func(rows *Batch) ([]T, []bool, error) {
		values, err := c.Get(rows)
		return values, nil, err
	}).Values
}

// RequireNullable returns a column that must exist, but may have nulls.
func (c Column[T]) RequireNullable(s *Scanner) Cells[T] { return scan(s, c.Nullable) }

// Lookup returns a column that may have nulls, or be missing altogether.
func (c Column[T]) Lookup(s *Scanner) Cells[T] { return scan(s, c.Optional) }

func scan[T Type](s *Scanner, read func(*Batch) ([]T, []bool, error)) Cells[T] {
	if s.err == nil {
		values, nulls, err := read(s.rows)
		if err == nil {
			return Cells[T]{Values: values, Nulls: nulls}
		}
		s.err = err
	}
	return NullCells[T](s.rows.Len())
}

// Cells holds a column's value, or a null, for each row of a batch.
type Cells[T Type] struct {
	Values []T // the zero value where there is a null
	Nulls  []bool
}

// NullCells returns n nulls, to be filled by [Cells.Put] and stored by [Column.Store].
func NullCells[T Type](n int) Cells[T] {
	cells := Cells[T]{Values: make([]T, n), Nulls: make([]bool, n)}
	for i := range cells.Nulls {
		cells.Nulls[i] = true
	}
	return cells
}

// Has reports whether row i has a value.
func (c Cells[T]) Has(i int) bool { return !c.Nulls[i] }

// Or returns the value of row i, or defaultValue if it is null.
func (c Cells[T]) Or(i int, defaultValue T) T {
	if c.Nulls[i] {
		return defaultValue
	}
	return c.Values[i]
}

// Put gives row i a value.
func (c Cells[T]) Put(i int, value T) {
	c.Values[i] = value
	c.Nulls[i] = false
}

// Store returns b with this column added or overwritten.
func (c Column[T]) Store(b *Batch, cells Cells[T]) *Batch { return c.Set(b, cells.Values, cells.Nulls) }

// Missing returns the error for a row that lacks a column which the chosen method needs.
func (c Column[T]) Missing(b *Batch, row int) error {
	return fmt.Errorf("%s: no %s, which this method needs; %s", b.Where(row), c.name, c.hint)
}

// MissingVerdict returns the error for a row that has a reward but no value in [Correct].
func MissingVerdict(b *Batch, row int) error {
	return fmt.Errorf("%s: the row has a reward but no correct, which this method needs; "+
		"verify --correct-at REWARD adds it", b.Where(row))
}

// FloatsAt returns one row's list from a column. A missing list, a NaN or an infinity is an error.
func FloatsAt(column Column[[]float32], b *Batch, row int) ([]float64, error) {
	lists, nulls, err := column.Optional(b.Slice(row, row+1))
	if err != nil {
		return nil, err
	}
	if nulls[0] {
		return nil, column.Missing(b, row)
	}
	values := make([]float64, len(lists[0]))
	for i, value := range lists[0] {
		values[i] = float64(value)
		if math.IsNaN(values[i]) || math.IsInf(values[i], 0) {
			return nil, fmt.Errorf("%s: %s holds %g", b.Where(row), column.name, value)
		}
	}
	return values, nil
}

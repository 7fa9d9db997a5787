package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// Type is the set of Go types that a [Column] can have.
// Reading accepts any width of integer, float, string or list whose values fit.
type Type interface {
	bool | int32 | int64 | float32 | float64 | string |
		[]bool | []int32 | []float32 | []Message
}

// A Column is a descriptor, which reads and sets one column of a batch as values of type T.
// To read several columns, use it with a [Scanner].
type Column[T Type] struct {
	name string
	hint string // for errors: where the column comes from
	kind kind[T]
}

// NewColumn returns a descriptor for a column that this package does not
// define, such as NewColumn[[]float32]("ref_logprobs").
func NewColumn[T Type](name string) Column[T] {
	return Column[T]{name: name, hint: "an earlier stage must add it", kind: kindOf[T]()}
}

// newColumn returns a descriptor of a column that rlpipe defines. Producer names the command that adds it.
func newColumn[T Type](name, producer string) Column[T] {
	return Column[T]{name: name, hint: producer + " adds it", kind: kindOf[T]()}
}

// Name returns the column's name.
func (c Column[T]) Name() string { return c.name }

// Get returns the column's value for every row. A missing column, a null or a value of another type
// is an error, which names the row and says what to do.
func (c Column[T]) Get(b *Batch) ([]T, error) {
	values, nulls, err := c.Nullable(b)
	if err != nil {
		return nil, err
	}
	firstNull := slices.Index(nulls, true)
	if firstNull >= 0 {
		return nil, fmt.Errorf("%s: %q has no value (%s)", b.Where(firstNull), c.name, c.hint)
	}
	return values, nil
}

// Nullable is like Get, but allows nulls: nulls[i] is then true, and values[i]
// is the zero value. The column must exist.
func (c Column[T]) Nullable(b *Batch) (values []T, nulls []bool, err error) {
	const maxNamesShown = 300 // characters
	if !b.Has(c.name) && b.Len() > 0 {
		return nil, nil, fmt.Errorf("%s: no column %q (%s, or name yours with --column %s=THEIRS); the columns are %s",
			b.Where(0), c.name, c.hint, c.name, clip(strings.Join(b.Names(), ", "), maxNamesShown))
	}
	return c.Optional(b)
}

// Optional is like Nullable, but treats a missing column as all null.
func (c Column[T]) Optional(b *Batch) (values []T, nulls []bool, err error) {
	values = make([]T, b.Len())
	nulls = make([]bool, b.Len())
	stored := b.column(c.name)
	for i := range values {
		var value any
		if stored != nil {
			value = stored.cells[i].value()
		}
		if value == nil {
			nulls[i] = true
			continue
		}
		converted, ok := c.kind.convert(value)
		if !ok {
			return nil, nil, fmt.Errorf("%s: %q must be %s, not %s", b.Where(i), c.name, c.kind.want, quoteValue(value))
		}
		values[i] = converted
	}
	return values, nulls, nil
}

// Set returns b with this column added or overwritten. Nulls may be nil;
// otherwise it marks the rows that have no value. Set panics unless there is a
// value for every row.
func (c Column[T]) Set(b *Batch, values []T, nulls []bool) *Batch {
	if len(values) != b.Len() || (nulls != nil && len(nulls) != b.Len()) {
		panic(fmt.Sprintf("format: %d values and %d nulls for the %d rows of %q", len(values), len(nulls), b.Len(), c.name))
	}
	cells := make([]cell, len(values))
	for i, value := range values {
		if nulls != nil && nulls[i] {
			cells[i] = valueCell(nil)
		} else {
			cells[i] = valueCell(value)
		}
	}
	return b.withColumn(column{name: c.name, field: &arrow.Field{Type: c.kind.arrow}, cells: cells})
}

// Fill returns b with this column set to value in every row.
func (c Column[T]) Fill(b *Batch, value T) *Batch {
	return c.Set(b, slices.Repeat([]T{value}, b.Len()), nil)
}

// LacksCompletion reports whether b has a column of completions, and row i has a null there.
func LacksCompletion(b *Batch, i int) bool {
	return b.Has(Completion.name) && b.Value(Completion.name, i) == nil
}

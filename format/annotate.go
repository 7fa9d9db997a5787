package format

// This file has the changes that many stages make to a step's rows.

import (
	"math"
	"slices"
)

// MetricPrefix starts the name of a column whose mean update writes to the run's metrics.
const MetricPrefix = "metric_"

// DecidedPrefix starts the name of a column that the verifier "A else B" adds. It is 1 where B gave the verdict, and 0
// elsewhere.
const DecidedPrefix = MetricPrefix + "decided_by_"

// SetMetric gives every row of a step the value of a diagnostic. NaN is stored as null.
func SetMetric(b *Batch, name string, value float64) *Batch {
	values := slices.Repeat([]float64{value}, b.Len())
	nulls := slices.Repeat([]bool{math.IsNaN(value)}, b.Len())
	return NewColumn[float64](MetricPrefix+name).Set(b, values, nulls)
}

// LeaveOut sets keep to false in each row i where which[i] is true. Rows whose keep is already false stay false.
func LeaveOut(b *Batch, which []bool) (*Batch, error) {
	scan := NewScanner(b)
	before := Keep.Lookup(scan)
	keep := make([]bool, b.Len())
	for i := range keep {
		keep[i] = before.Or(i, true) && !which[i]
	}
	return Keep.Set(b, keep, nil), scan.Err()
}

// AsStep sets step_rows and row so that the rows form one complete step.
func AsStep(b *Batch) *Batch {
	places := make([]int32, b.Len())
	for i := range places {
		places[i] = int32(i)
	}
	b = StepRows.Fill(b, int32(b.Len()))
	return Row.Set(b, places, nil)
}

// SetFields adds a column for each key in fields, which has one object for each row. A column has the type of its
// first value: float64, int64, bool, string or []float32. NaN is stored as null. A nil *float64 creates the column
// even if no row has a value.
func SetFields(b *Batch, fields []Object) *Batch {
	done := map[string]bool{}
	for _, object := range fields {
		for _, field := range object {
			if done[field.Name] || field.Value == nil {
				continue
			}
			done[field.Name] = true
			switch field.Value.(type) {
			case float64, *float64:
				b = setField[float64](b, field.Name, fields)
			case int64:
				b = setField[int64](b, field.Name, fields)
			case bool:
				b = setField[bool](b, field.Name, fields)
			case []float32:
				b = setField[[]float32](b, field.Name, fields)
			default:
				b = setField[string](b, field.Name, fields)
			}
		}
	}
	return b
}

// setField gives each row the first of its values under name that is a T.
func setField[T Type](b *Batch, name string, fields []Object) *Batch {
	cells := NullCells[T](len(fields))
	for i, object := range fields {
		for _, field := range object {
			value, fits := field.Value.(T)
			number, _ := field.Value.(float64)
			if field.Name == name && fits && !math.IsNaN(number) {
				cells.Put(i, value)
				break
			}
		}
	}
	return NewColumn[T](name).Store(b, cells)
}

package columns

import (
	"math"

	"github.com/rlpipe/rlpipe/format"
)

// SetFields adds a column for each name in fields, which has an object for each row. A column has
// the type of its first value: float64, int64, bool, string or []float32. NaN is null, and a nil
// *float64 gives the column even if no row has a value.
func SetFields(rows *format.Batch, fields []format.Object) *format.Batch {
	done := map[string]bool{}
	for _, object := range fields {
		for _, field := range object {
			if done[field.Name] || field.Value == nil {
				continue
			}
			switch done[field.Name] = true; field.Value.(type) {
			case float64, *float64:
				rows = setField[float64](rows, field.Name, fields)
			case int64:
				rows = setField[int64](rows, field.Name, fields)
			case bool:
				rows = setField[bool](rows, field.Name, fields)
			case []float32:
				rows = setField[[]float32](rows, field.Name, fields)
			default:
				rows = setField[string](rows, field.Name, fields)
			}
		}
	}
	return rows
}

func setField[T format.Type](rows *format.Batch, name string, fields []format.Object) *format.Batch {
	values, nulls := make([]T, len(fields)), make([]bool, len(fields))
	for i, object := range fields {
		nulls[i] = true
		for _, field := range object {
			if value, fits := field.Value.(T); fits && field.Name == name && nulls[i] {
				number, _ := field.Value.(float64)
				values[i], nulls[i] = value, math.IsNaN(number)
			}
		}
	}
	return format.NewColumn[T](name).Set(rows, values, nulls)
}

// AsStep makes rows one whole step.
func AsStep(rows *format.Batch) *format.Batch {
	places := make([]int32, rows.Len())
	for i := range places {
		places[i] = int32(i)
	}
	return format.Row.Set(format.StepRows.Fill(rows, int32(rows.Len())), places, nil)
}

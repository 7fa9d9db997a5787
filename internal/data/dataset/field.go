package dataset

import (
	"math"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A field is a column of the data, or a dotted path into one, that was found under one of the usual names.
type field struct {
	usualName string        // the name that was looked up, such as "question"
	name      string        // the name as the data spells it, such as "Question"
	data      *format.Batch // the batch, with this field's values copied to fieldColumn
}

// fieldColumn is a name that no real column has.
const fieldColumn = "\x00field"

// findFields returns the columns that have any of these names, in any letter case.
// They come in the order of the names, and for each name the exact spelling comes first.
func findFields(data *format.Batch, usualNames ...string) []field {
	var fields []field
	for _, usual := range usualNames {
		copied, found := data.Copy(usual, fieldColumn)
		if found {
			fields = append(fields, field{usualName: usual, name: usual, data: copied})
		}
		for _, name := range data.Names() {
			if name != usual && strings.EqualFold(name, usual) {
				copied, _ := data.Copy(name, fieldColumn)
				fields = append(fields, field{usualName: usual, name: name, data: copied})
			}
		}
	}
	return fields
}

// candidateFields is like findFields, but if the user supplied one of the names with --column, it returns only that
// column.
func (c *Converter) candidateFields(data *format.Batch, usualNames []string) []field {
	var fields []field
	for _, usual := range usualNames {
		found := findFields(data, usual)
		if found != nil && c.isUserColumn(usual) {
			return found[:1]
		}
		fields = append(fields, found...)
	}
	return fields
}

// firstValue returns the first of the fields that has a value in row i, and that value. The value is nil if no field
// has one.
func firstValue(fields []field, i int) (field, any) {
	for _, f := range fields {
		value := f.value(i)
		if value != nil {
			return f, value
		}
	}
	return field{}, nil
}

// value returns the cell of row i, or nil if that is null or only white space.
func (f field) value(i int) any {
	value := f.data.Value(fieldColumn, i)
	text, isText := value.(string)
	if isText && strings.TrimSpace(text) == "" {
		return nil
	}
	return value
}

// topColumn returns the column that a dotted path starts in.
func (f field) topColumn() string {
	column, _, _ := strings.Cut(f.name, ".")
	return column
}

// isRawPrompt reports whether text in this field is a finished prompt, as it is in TRL's column prompt.
func (f field) isRawPrompt() bool { return f.usualName == format.Prompt.Name() }

// isNaN reports whether a cell holds NaN, which pandas writes for a missing value.
func isNaN(value any) bool {
	number, isFloat := value.(float64)
	return isFloat && math.IsNaN(number)
}

// listColumns names the data's columns for an error message.
func listColumns(data *format.Batch) string {
	const maxListed = 30
	names := data.Names()
	if len(names) > maxListed {
		names = append(names[:maxListed], "...")
	}
	return strings.Join(names, ", ")
}

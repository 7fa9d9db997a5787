package dataset

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A field reads one column of the data, or a dotted path into one.
type field struct {
	usual string        // the name that it was looked up by
	name  string        // as the data spells it
	data  *format.Batch // has it as fieldColumn
}

const fieldColumn = "\x00field"

// find returns the columns of a name in any letter case, the exact one first.
func find(b *format.Batch, usual string) []field {
	var fields []field
	if data, found := b.Copy(usual, fieldColumn); found {
		fields = append(fields, field{usual, usual, data})
	}
	for _, name := range b.Names() {
		if name != usual && strings.EqualFold(name, usual) {
			data, _ := b.Copy(name, fieldColumn)
			fields = append(fields, field{usual, name, data})
		}
	}
	return fields
}

// findAll returns the usual columns that the data has, in order, or only the
// one that the user named.
func (a *Adapter) findAll(b *format.Batch, usual []string) []field {
	var fields []field
	for _, name := range usual {
		found := find(b, name)
		if found != nil && slices.Contains(a.options.Named, name) {
			return found[:1]
		}
		fields = append(fields, found...)
	}
	return fields
}

// findEach returns the columns of all these names, in order.
func findEach(b *format.Batch, names ...string) (fields []field) {
	for _, name := range names {
		fields = append(fields, find(b, name)...)
	}
	return fields
}

// firstValue returns the first of the fields that has a value in row i, or else nil as the value.
func firstValue(fields []field, i int) (field, any) {
	for _, f := range fields {
		if value := f.value(i); value != nil {
			return f, value
		}
	}
	return field{}, nil
}

// value is nil where the row has nothing, or only white space.
func (f field) value(i int) any {
	v := f.data.Value(fieldColumn, i)
	if text, ok := v.(string); ok && strings.TrimSpace(text) == "" {
		return nil
	}
	return v
}

func columnsOf(b *format.Batch) string {
	const most = 30
	names := b.Names()
	if len(names) > most {
		names = append(names[:most], "...")
	}
	return strings.Join(names, ", ")
}

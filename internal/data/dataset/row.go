package dataset

import (
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// A row is one row of a data set. Its methods take a column's exact name.
type row struct {
	data  *format.Batch
	index int
}

// where names the row's file and line, for a message.
func (r row) where() string { return r.data.Where(r.index) }

// stored returns a cell as the file has it.
func (r row) stored(column string) any { return r.data.Value(column, r.index) }

func (r row) text(column string) string { return template.AsText(r.stored(column)) }

// value returns a cell, decoded if it is a list or an object that is stored as text.
func (r row) value(column string) any { return decodeLiteral(r.stored(column)) }

// has reports whether the row has a value in a column. A blank text or an empty list does not count, because a mix
// of data sets has those in the columns that belong to the other data sets.
func (r row) has(column string) bool {
	switch value := r.stored(column).(type) {
	case string:
		value = strings.TrimSpace(value)
		return value != "" && value != "[]"
	case []any:
		return len(value) > 0
	default:
		return value != nil
	}
}

func (r row) hasAll(columns ...string) bool {
	return every(columns, r.has)
}

// namesVerifier reports whether the row has a verifier of its own, as the output of the prompts command does.
func (r row) namesVerifier() bool { return r.has(format.Verifier.Name()) }

// question returns the text of the first of the usual question columns that the row has.
func (r row) question() string {
	for _, usual := range questionColumns {
		for _, column := range r.data.Names() {
			if strings.EqualFold(column, usual) && r.has(column) {
				return r.text(column)
			}
		}
	}
	return ""
}

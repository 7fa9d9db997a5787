// Package dump reads the rollouts that verl, TRL or a spreadsheet has saved, by adding rlpipe's names for
// their columns.
package dump

import (
	"math"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// Translate adds the stream's columns to rows that have them under other names. It leaves rlpipe's own rows alone.
// The note tells the user how the rows were read, and may be empty.
func Translate(rows *format.Batch) (translated *format.Batch, note string) {
	switch {
	case rows.Has(format.Tokens.Name()):
		return rows, ""
	case isVerl(rows):
		return fromVerl(rows)
	case isTRL(rows):
		return fromTRL(rows)
	}
	return withLowerCaseNames(rows), ""
}

// caseFreeNames are the columns that a spreadsheet's header may spell with capitals.
var caseFreeNames = []string{"prompt", "completion", "answer", "reward", "correct", "prompt_id"}

func withLowerCaseNames(rows *format.Batch) *format.Batch {
	for _, name := range rows.Names() {
		lower := strings.ToLower(name)
		if slices.Contains(caseFreeNames, lower) {
			rows = alias(rows, name, lower)
		}
	}
	return rows
}

func hasAll(rows *format.Batch, names ...string) bool {
	for _, name := range names {
		if !rows.Has(name) {
			return false
		}
	}
	return true
}

// alias copies the column source to the column target, unless source is missing or target already exists.
func alias(rows *format.Batch, source, target string) *format.Batch {
	if rows.Has(target) {
		return rows
	}
	copied, _ := rows.Copy(source, target)
	return copied
}

// withCorrect sets correct from a column of accuracies, if there is one.
// An accuracy under 1 is partial credit or a penalty, so it does not count as correct.
func withCorrect(rows *format.Batch, accuracyColumn string) *format.Batch {
	scan := format.NewScanner(rows)
	accuracies := format.NewColumn[float64](accuracyColumn).RequireNullable(scan)
	if scan.Err() != nil || rows.Has(format.Correct.Name()) {
		return rows
	}
	correct := format.NullCells[bool](rows.Len())
	for i, accuracy := range accuracies.Values {
		if accuracies.Has(i) && !math.IsNaN(accuracy) {
			correct.Put(i, accuracy >= 1)
		}
	}
	return format.Correct.Store(rows, correct)
}

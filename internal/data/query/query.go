// Package query selects rows and columns, for rlpipe cat and for the --where flags of other stages.
package query

import (
	"fmt"
	"io"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A Query reads a source and yields only the rows that pass every condition.
type Query struct {
	Source     format.Source
	Conditions []Condition
	Columns    []string // the columns or dotted paths to keep; nil keeps all
	Lenient    bool     // a missing column is not an error
	Limit      int      // the most rows to yield; 0 means no limit

	yielded int // the number of rows returned so far
	// pastFirstBatch is set once a batch has been read. Only the first batch must have every column, as later
	// batches may come from other files.
	pastFirstBatch bool
}

// Next implements [format.Source].
func (q *Query) Next() (*format.Batch, error) {
	for q.Limit == 0 || q.yielded < q.Limit {
		rows, err := q.Source.Next()
		if err != nil {
			return nil, err
		}
		rows, err = q.apply(rows)
		if err != nil {
			return nil, err
		}
		q.pastFirstBatch = true
		if rows.Len() > 0 {
			return rows, nil
		}
	}
	return nil, io.EOF
}

func (q *Query) apply(rows *format.Batch) (*format.Batch, error) {
	for _, condition := range q.Conditions {
		var err error
		rows, err = q.filter(rows, condition)
		if err != nil || rows.Len() == 0 {
			return rows, err
		}
	}
	if q.Limit > 0 {
		rows = rows.Slice(0, min(rows.Len(), q.Limit-q.yielded))
	}
	q.yielded += rows.Len()
	if q.Columns == nil {
		return rows, nil
	}
	return q.selectColumns(rows)
}

func (q *Query) filter(rows *format.Batch, condition Condition) (*format.Batch, error) {
	tested, err := q.copyToScratch(rows, condition.column)
	if err != nil {
		return nil, err
	}
	name := scratchName(condition.column)
	var passing []int
	for i := range rows.Len() {
		if condition.passes(tested.Value(name, i)) {
			passing = append(passing, i)
		}
	}
	return rows.Take(passing), nil
}

// selectColumns copies the wanted columns before it drops any, because a dotted path needs its parent column.
func (q *Query) selectColumns(rows *format.Batch) (*format.Batch, error) {
	original := rows.Names()
	for _, name := range q.Columns {
		var err error
		rows, err = q.copyToScratch(rows, name)
		if err != nil {
			return nil, err
		}
	}
	rows = rows.Without(original...)
	for _, name := range q.Columns {
		rows = rows.Rename(scratchName(name), name)
	}
	return rows, nil
}

// scratchPrefix starts the names of temporary columns. No real column has it.
const scratchPrefix = "\x00"

func scratchName(column string) string { return scratchPrefix + column }

// copyToScratch copies a column, or a dotted path into one, to its scratch name.
func (q *Query) copyToScratch(rows *format.Batch, column string) (*format.Batch, error) {
	copied, found := rows.Copy(column, scratchName(column))
	if found || q.pastFirstBatch || q.Lenient {
		return copied, nil
	}
	names := strings.ReplaceAll(strings.Join(rows.Names(), ", "), scratchPrefix, "")
	return nil, fmt.Errorf("%s: no column %q; the columns are %s", rows.Where(0), column, names)
}

// Package query selects rows and columns.
package query

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A Test compares a column, or a dotted path into one, with a value.
type Test struct {
	column, operator, value string
	number                  *big.Float // the value, if it is one
	pattern                 *regexp.Regexp
}

var testForm = regexp.MustCompile(`(?s)^\s*([^=!<>~]+?)\s*(!=|<=|>=|==|=|<|>|~)\s*(.*)$`)

// ParseTest reads a test such as reward>=0.5.
func ParseTest(text string) (t Test, err error) {
	parts := testForm.FindStringSubmatch(text)
	if parts == nil {
		return t, fmt.Errorf("takes a test such as step=3 or 'reward>0', not %q", text)
	}
	if t = (Test{column: parts[1], operator: parts[2], value: parts[3], number: parseNumber(parts[3])}); t.operator == "~" {
		t.pattern, err = regexp.Compile(t.value)
	}
	return t, err
}

// parseNumber keeps whole numbers of up to 77 digits apart.
// ParseTests reads each of texts.
func ParseTests(texts []string) ([]Test, error) {
	tests := make([]Test, len(texts))
	for i, text := range texts {
		var err error
		if tests[i], err = ParseTest(text); err != nil {
			return nil, err
		}
	}
	return tests, nil
}

func parseNumber(text string) *big.Float {
	if len(text) > 100 {
		return nil
	}
	number, _, _ := big.ParseFloat(text, 10, 256, big.ToNearestEven)
	return number
}

// passes compares numbers as numbers and all else as text. A null only equals null.
func (t Test) passes(value any) bool {
	text, isText := value.(string)
	if !isText {
		text = string(format.AppendJSON(nil, value))
	}
	if t.pattern != nil {
		return value != nil && t.pattern.MatchString(text)
	}
	order := cmp.Compare(text, t.value)
	switch value.(type) {
	case int64, float64, json.Number:
		if number := parseNumber(text); number != nil && t.number != nil {
			order = number.Cmp(t.number)
		}
	}
	if t.operator == "!=" {
		return order != 0
	}
	ordered := value != nil && text != "NaN"
	return order == 0 && strings.Contains(t.operator, "=") || ordered && (order < 0 && t.operator[0] == '<' || order > 0 && t.operator[0] == '>')
}

// Passing tells which rows pass every test. A column that is missing is null.
func Passing(rows *format.Batch, tests []Test) []bool {
	const name = "\x00tested"
	passing := slices.Repeat([]bool{true}, rows.Len())
	for _, test := range tests {
		tested, _ := rows.Copy(test.column, name)
		for i := range passing {
			passing[i] = passing[i] && test.passes(tested.Value(name, i))
		}
	}
	return passing
}

// A Query is the part of a source that passes every test.
type Query struct {
	Source  format.Source
	Tests   []Test
	Columns []string // nil is all
	Lenient bool     // a column need not exist
	Limit   int      // 0 is none

	taken   int
	started bool
}

// Next implements format.Source.
func (q *Query) Next() (*format.Batch, error) {
	for q.Limit == 0 || q.taken < q.Limit {
		rows, err := q.Source.Next()
		if err == nil {
			rows, err = q.apply(rows)
		}
		if q.started = true; err != nil || rows.Len() > 0 {
			return rows, err
		}
	}
	return nil, io.EOF
}

// copied holds a column under a name that none has, so that later ones can still be found.
func (q *Query) copied(rows *format.Batch, name string) (*format.Batch, string, error) {
	copied, found := rows.Copy(name, "\x00"+name)
	if !found && !q.started && !q.Lenient {
		return nil, "", fmt.Errorf("%s: no column %q; the columns are %s", rows.Where(0), name, strings.ReplaceAll(strings.Join(rows.Names(), ", "), "\x00", ""))
	}
	return copied, "\x00" + name, nil
}

func (q *Query) apply(rows *format.Batch) (*format.Batch, error) {
	for _, test := range q.Tests {
		tested, name, err := q.copied(rows, test.column)
		if err != nil {
			return nil, err
		}
		var passing []int
		for i := range rows.Len() {
			if test.passes(tested.Value(name, i)) {
				passing = append(passing, i)
			}
		}
		if rows = rows.Take(passing); passing == nil {
			return rows, nil
		}
	}
	if q.Limit > 0 {
		rows = rows.Slice(0, min(rows.Len(), q.Limit-q.taken))
	}
	if q.taken += rows.Len(); q.Columns == nil {
		return rows, nil
	}
	all := rows.Names()
	for _, name := range q.Columns {
		var err error
		if rows, _, err = q.copied(rows, name); err != nil {
			return nil, err
		}
	}
	rows = rows.Without(all...)
	for _, name := range q.Columns {
		rows = rows.Rename("\x00"+name, name)
	}
	return rows, nil
}

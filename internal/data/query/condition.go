package query

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A Condition is one condition of --where. It compares a column, or a dotted path into one, with a value.
type Condition struct {
	column   string
	operator string
	value    string
	number   *big.Float     // the value, if it is a number
	pattern  *regexp.Regexp // the value, if the operator is ~
}

// testSyntax captures the column, the operator and the value.
var testSyntax = regexp.MustCompile(`(?s)^\s*([^=!<>~]+?)\s*(!=|<=|>=|==|=|<|>|~)\s*(.*)$`)

// ParseCondition reads one such as reward>=0.5.
func ParseCondition(text string) (Condition, error) {
	parts := testSyntax.FindStringSubmatch(text)
	if parts == nil {
		return Condition{}, fmt.Errorf("takes a test such as step=3 or 'reward>0', not %q", text)
	}
	test := Condition{column: parts[1], operator: parts[2], value: parts[3]}
	if test.operator != "~" {
		test.number = parseNumber(test.value)
		return test, nil
	}
	var err error
	test.pattern, err = regexp.Compile(test.value)
	return test, err
}

// ParseConditions calls [ParseCondition] on each of texts.
func ParseConditions(texts []string) ([]Condition, error) {
	tests := make([]Condition, len(texts))
	for i, text := range texts {
		test, err := ParseCondition(text)
		if err != nil {
			return nil, err
		}
		tests[i] = test
	}
	return tests, nil
}

// parseNumber returns nil if text is not a number.
func parseNumber(text string) *big.Float {
	const (
		maxLength = 100
		precision = 256 // bits, which tell apart whole numbers of up to 77 digits
	)
	if len(text) > maxLength {
		return nil
	}
	number, _, _ := big.ParseFloat(text, 10, precision, big.ToNearestEven)
	return number
}

// passes reports whether a cell meets the test. A null or a NaN can be equal to a value, but is never less or greater.
func (t Condition) passes(cell any) bool {
	text, isText := cell.(string)
	if !isText {
		text = string(format.AppendJSON(nil, cell))
	}
	if t.pattern != nil {
		return cell != nil && t.pattern.MatchString(text)
	}
	order := t.compare(cell, text)
	switch {
	case t.operator == "!=":
		return order != 0
	case order == 0:
		return strings.Contains(t.operator, "=")
	case cell == nil || text == "NaN":
		return false
	case order < 0:
		return strings.HasPrefix(t.operator, "<")
	default:
		return strings.HasPrefix(t.operator, ">")
	}
}

// compare orders a cell against the test's value: as numbers if both are numbers, and otherwise as text.
func (t Condition) compare(cell any, cellText string) int {
	switch cell.(type) {
	case int64, float64, json.Number:
		number := parseNumber(cellText)
		if number != nil && t.number != nil {
			return number.Cmp(t.number)
		}
	}
	return cmp.Compare(cellText, t.value)
}

// Passing reports for each row whether it passes every test. A missing column counts as null.
func Passing(rows *format.Batch, tests []Condition) []bool {
	passing := slices.Repeat([]bool{true}, rows.Len())
	for _, test := range tests {
		name := scratchName(test.column)
		tested, _ := rows.Copy(test.column, name)
		for i := range passing {
			passing[i] = passing[i] && test.passes(tested.Value(name, i))
		}
	}
	return passing
}

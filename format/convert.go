package format

// This file says which values each type of column accepts. Each function toT returns a value as a T,
// and whether it could be converted without loss of meaning.

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// A kind ties a Go type to its Arrow type and to the values that it accepts.
type kind[T any] struct {
	arrow   arrow.DataType
	want    string // describes the accepted values, for the error "COLUMN must be ..."
	convert func(any) (T, bool)
}

func newKind[T any](arrowType arrow.DataType, want string, convert func(any) (T, bool)) kind[T] {
	return kind[T]{arrow: arrowType, want: want, convert: convert}
}

func kindOf[T Type]() kind[T] {
	numbers := arrow.PrimitiveTypes
	boolean := arrow.FixedWidthTypes.Boolean
	kinds := []any{
		newKind(boolean, "true or false", toBool),
		newKind(numbers.Int32, "a whole number of 32 bits", toInt32),
		newKind(numbers.Int64, "a whole number", toInt64),
		newKind(numbers.Float32, "a number", toFloat32),
		newKind(numbers.Float64, "a number", toFloat64),
		newKind(arrow.BinaryTypes.String, "text", toString),
		newKind(arrow.ListOf(boolean), "a list of true and false", toList(toBool)),
		newKind(arrow.ListOf(numbers.Int32), "a list of whole numbers of 32 bits", toList(toInt32)),
		newKind(arrow.ListOf(numbers.Float32), "a list of numbers", toList(toFloat32)),
		newKind(messagesType(nil), "a list of turns, each with a role and text as content", toList(AsMessage)),
	}
	for _, candidate := range kinds {
		if match, ok := candidate.(kind[T]); ok {
			return match
		}
	}
	panic("format: a member of Type has no kind")
}

// literal reads a CSV cell as the number, boolean or JSON that it spells, or else as text.
// It returns any other value unchanged.
func literal(value any) any {
	c, isCSV := value.(csvCell)
	if !isCSV {
		return value
	}
	text := strings.TrimSpace(c.text)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return f
	}
	switch strings.ToLower(text) { // spreadsheets write TRUE, and Python True
	case "true":
		return true
	case "false":
		return false
	}
	if parsed, err := ParseJSON(text); err == nil && parsed != nil {
		return parsed
	}
	return c.text
}

// toBool also accepts 0 and 1.
func toBool(value any) (bool, bool) {
	if b, ok := literal(value).(bool); ok {
		return b, true
	}
	n, ok := toInt64(value)
	return n == 1, ok && (n == 0 || n == 1)
}

// maxExactInt is where float64 starts to skip whole numbers.
const maxExactInt = 1 << 53

// toInt64 also accepts whole floats, because pandas turns a column of integers into floats if it has a null.
func toInt64(value any) (int64, bool) {
	switch number := literal(value).(type) {
	case int64:
		return number, true
	case int32:
		return int64(number), true
	case int:
		return int64(number), true
	case float32:
		return toInt64(float64(number))
	case float64:
		return int64(number), number == math.Trunc(number) && math.Abs(number) <= maxExactInt
	}
	return 0, false
}

func toInt32(value any) (int32, bool) {
	n, ok := toInt64(value)
	return int32(n), ok && math.MinInt32 <= n && n <= math.MaxInt32
}

// toFloat64 also accepts true and false, as 1 and 0.
func toFloat64(value any) (float64, bool) {
	switch number := literal(value).(type) {
	case float64:
		return number, true
	case float32:
		return float64(number), true
	case json.Number:
		f, err := number.Float64()
		return f, err == nil
	case bool:
		if number {
			return 1, true
		}
		return 0, true
	case nil: // only in a list, where jq and pandas write NaN as null
		return math.NaN(), true
	}
	n, ok := toInt64(value)
	return float64(n), ok
}

func toFloat32(value any) (float32, bool) {
	f, ok := toFloat64(value)
	return float32(f), ok
}

func toString(value any) (string, bool) {
	if c, ok := value.(csvCell); ok {
		return c.text, true
	}
	text, ok := value.(string)
	return text, ok
}

// toLabel also accepts a number or a boolean as its text.
// 27 and 27.0 give the same text, because jq and pandas turn one into the other.
func toLabel(value any) (string, bool) {
	switch value := value.(type) {
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	case float32:
		return strconv.FormatFloat(float64(value), 'f', -1, 32), true
	case int, int32, int64, json.Number, bool:
		return string(AppendJSON(nil, value)), true
	}
	return toString(value)
}

// toJSONText also accepts a list or an object as its JSON.
func toJSONText(value any) (string, bool) {
	switch value.(type) {
	case []any, Object:
		return string(AppendJSON(nil, value)), true
	}
	return toString(value)
}

// toList returns a function that converts a list by applying convert to each item.
func toList[T any](convert func(any) (T, bool)) func(any) ([]T, bool) {
	return func(value any) ([]T, bool) {
		if list, ok := value.([]T); ok {
			return list, true
		}
		items, ok := elements(literal(value))
		list := make([]T, len(items))
		for i := 0; ok && i < len(items); i++ {
			list[i], ok = convert(items[i])
		}
		return list, ok
	}
}

package format

import "unicode/utf8"

// This file has the values that a cell can hold, other than a reference into an Arrow array.

// An Object is a JSON object that keeps the order of its keys.
type Object []Field

// A Field is one key of an [Object].
type Field struct {
	Name  string
	Value any
}

// Get returns the value of a key, and whether the object has it.
func (o Object) Get(name string) (any, bool) {
	for i := len(o) - 1; i >= 0; i-- { // the last of a repeated key wins, as in Python and jq
		if o[i].Name == name {
			return o[i].Value, true
		}
	}
	return nil, false
}

// A csvCell is the text of a CSV cell, and its value in the type that was guessed for its column. A [Column] converts
// from the text, so that 025 can be read as the answer "025" or as the index 25.
type csvCell struct {
	text  string
	guess any
}

// plain converts a stored value to the types that [Batch.Value] promises.
func plain(v any) any {
	switch v := v.(type) {
	case int:
		return int64(v)
	case int32:
		return int64(v)
	case float32:
		return float64(v)
	case csvCell:
		return plain(v.guess)
	case Message:
		return plain(v.Object())
	case Object:
		out := make(Object, len(v))
		for i, f := range v {
			out[i] = Field{Name: f.Name, Value: plain(f.Value)}
		}
		return out
	}
	if list, ok := elements(v); ok {
		return mapSlice(list, plain)
	}
	return v
}

// elements returns the items of any kind of list, and false for a value that is no list.
func elements(v any) ([]any, bool) {
	switch v := v.(type) {
	case []any:
		return v, true
	case []bool:
		return boxed(v), true
	case []int32:
		return boxed(v), true
	case []float32:
		return boxed(v), true
	case []Message:
		return mapSlice(v, func(m Message) any { return m.Object() }), true
	}
	return nil, false
}

func boxed[T any](list []T) []any { return mapSlice(list, func(v T) any { return v }) }

func mapSlice[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, v := range list {
		out[i] = f(v)
	}
	return out
}

// clip shortens text to at most limit characters, the last of which is then an ellipsis.
func clip(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	end := 0
	for range limit - 1 {
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	return text[:end] + "…"
}

// maxQuoted is how many characters of the user's data an error shows.
const maxQuoted = 80

// quoteValue returns the start of a value as JSON, for an error.
func quoteValue(value any) string { return clip(string(AppendJSON(nil, value)), maxQuoted) }

package method

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Setting binds one key of a method to one of its fields.
type Setting struct {
	name  string
	help  string
	want  string // describes the valid values, for the error "NAME must be ..."
	reset func() // stores the default
	set   func(text string) (ok bool)
	get   func() any
}

func newSetting[T any](field *T, name string, defaultValue T, help, want string,
	parse func(string) (T, bool),
) Setting {
	return Setting{
		name:  name,
		help:  help,
		want:  want,
		reset: func() { *field = defaultValue },
		get:   func() any { return *field },
		set: func(text string) (ok bool) {
			*field, ok = parse(text)
			return ok
		},
	}
}

// Float declares a setting that takes any number but NaN.
func Float(field *float64, name string, defaultValue float64, help string) Setting {
	return newSetting(field, name, defaultValue, help, "a number", func(text string) (float64, bool) {
		value, err := strconv.ParseFloat(text, 64)
		return value, err == nil && !math.IsNaN(value)
	})
}

// Int declares a setting that takes a decimal integer.
func Int(field *int, name string, defaultValue int, help string) Setting {
	return newSetting(field, name, defaultValue, help, "a whole number", func(text string) (int, bool) {
		value, err := strconv.Atoi(text)
		return value, err == nil
	})
}

// Bool declares a setting that takes true or false.
func Bool(field *bool, name string, defaultValue bool, help string) Setting {
	return newSetting(field, name, defaultValue, help, "true or false", func(text string) (bool, bool) {
		value, err := strconv.ParseBool(text)
		return value, err == nil
	})
}

// String declares a setting that takes any text.
func String(field *string, name, defaultValue, help string) Setting {
	return newSetting(field, name, defaultValue, help, "text", func(text string) (string, bool) {
		return text, true
	})
}

// Choice declares a setting that takes one of choices. The first is the default.
func Choice(field *string, name string, choices []string, help string) Setting {
	list := strings.Join(choices, ", ")
	return newSetting(field, name, choices[0], help+" ("+list+")", "one of "+list, func(text string) (string, bool) {
		return text, slices.Contains(choices, text)
	})
}

// Min bounds a Float or an Int from below. A Float with a bound must also be finite.
func (s Setting) Min(low float64) Setting {
	return s.bounded(fmt.Sprint(", at least ", low), func(x float64) bool { return x >= low })
}

// Above is like Min, but the value must be greater than low.
func (s Setting) Above(low float64) Setting {
	return s.bounded(fmt.Sprint(", above ", low), func(x float64) bool { return x > low })
}

// Max bounds a Float or an Int from above.
func (s Setting) Max(high float64) Setting {
	spelled := strconv.FormatFloat(high, 'f', -1, 64)
	return s.bounded(", at most "+spelled, func(x float64) bool { return x <= high })
}

func (s Setting) bounded(want string, within func(float64) bool) Setting {
	set := s.set
	s.want += want
	s.set = func(text string) bool {
		x, _ := strconv.ParseFloat(text, 64) // set refuses text that is no number
		return set(text) && within(x) && !math.IsInf(x, 0)
	}
	return s
}

// NoteGiven sets *given to true if the user writes the setting, for a method whose default depends on something else.
// Several settings may share one such field.
func (s Setting) NoteGiven(given *bool) Setting {
	set := s.set
	s.set = func(text string) bool {
		*given = true
		return set(text)
	}
	return s
}

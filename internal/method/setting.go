package method

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Setting is one key that a method takes, with its type and default.
type Setting struct {
	name, help string
	fallback   any
	want       string // completes "must be ..."
	parse      func(string) (any, bool)
}

// Float declares a setting that takes a number other than NaN.
func Float(name string, fallback float64, help string) Setting {
	return Setting{name, help, fallback, "a number", func(text string) (any, bool) {
		f, err := strconv.ParseFloat(text, 64)
		return f, err == nil && !math.IsNaN(f)
	}}
}

// Int declares a setting that takes a decimal integer.
func Int(name string, fallback int, help string) Setting {
	return Setting{name, help, fallback, "a whole number", func(text string) (any, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil
	}}
}

// Bool declares a setting that takes true or false.
func Bool(name string, fallback bool, help string) Setting {
	return Setting{name, help, fallback, "true or false", func(text string) (any, bool) {
		b, err := strconv.ParseBool(text)
		return b, err == nil
	}}
}

// String declares a setting that takes any text.
func String(name, fallback, help string) Setting {
	return Setting{name, help, fallback, "text", func(text string) (any, bool) { return text, true }}
}

// Choice declares a setting that takes one of choices, by default the first.
// Values.String reads it.
func Choice(name string, choices []string, help string) Setting {
	list := strings.Join(choices, ", ")
	return Setting{name, help + " (" + list + ")", choices[0], "one of " + list, func(text string) (any, bool) {
		return text, slices.Contains(choices, text)
	}}
}

// Values holds a method's settings. Reading one that the entry does not
// declare with that type panics.
type Values struct {
	values map[string]any
	given  map[string]bool
}

// Float returns the value of a Float setting.
func (v Values) Float(name string) float64 { return v.values[name].(float64) }

// Int returns the value of an Int setting.
func (v Values) Int(name string) int { return v.values[name].(int) }

// Bool returns the value of a Bool setting.
func (v Values) Bool(name string) bool { return v.values[name].(bool) }

// String returns the value of a String or Choice setting.
func (v Values) String(name string) string { return v.values[name].(string) }

// Given reports whether the user wrote the setting.
func (v Values) Given(name string) bool { return v.given[name] }

func parseValues(settings []Setting, pairs []string) (Values, error) {
	v := Values{values: map[string]any{}, given: map[string]bool{}}
	var names []string
	for _, s := range settings {
		v.values[s.name] = s.fallback
		names = append(names, s.name)
	}
	for _, pair := range pairs {
		key, text, hasValue := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		at := slices.Index(names, key)
		switch {
		case len(names) == 0:
			return v, errors.New("it takes no settings")
		case at < 0:
			return v, fmt.Errorf("unknown setting %q; the known ones are %s", key, strings.Join(names, ", "))
		case !hasValue:
			return v, fmt.Errorf("%s needs a value, as in %s=%v", key, key, settings[at].fallback)
		case v.given[key]:
			return v, fmt.Errorf("%s is given twice", key)
		}
		value, ok := settings[at].parse(text)
		if !ok {
			return v, fmt.Errorf("%s must be %s, not %q", key, settings[at].want, text)
		}
		v.values[key], v.given[key] = value, true
	}
	return v, nil
}

// Min bounds a Float or an Int from below. A bounded Float is also finite.
func (s Setting) Min(low float64) Setting {
	return s.bounded(fmt.Sprint(", at least ", low), func(x float64) bool { return x >= low })
}

// Above is Min without the bound itself.
func (s Setting) Above(low float64) Setting {
	return s.bounded(fmt.Sprint(", above ", low), func(x float64) bool { return x > low })
}

// Max bounds a Float or an Int from above.
func (s Setting) Max(high float64) Setting {
	return s.bounded(", at most "+strconv.FormatFloat(high, 'f', -1, 64), func(x float64) bool { return x <= high })
}

func (s Setting) bounded(want string, holds func(float64) bool) Setting {
	parse := s.parse
	s.want, s.parse = s.want+want, func(text string) (any, bool) {
		value, ok := parse(text)
		x, _ := strconv.ParseFloat(text, 64)
		return value, ok && holds(x) && !math.IsInf(x, 0)
	}
	return s
}

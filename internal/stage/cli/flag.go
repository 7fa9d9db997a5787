package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Flag stores one setting in a variable. Its constructor sets that variable to the default.
// In the usage text, a word in back quotes names the flag's value. Help shows the default unless it is the zero value.
type Flag struct {
	name         string
	short        string // a second name of one letter, or empty
	usage        string
	shownDefault string
	variable     string // the environment variable that also sets the flag, or empty
	isBool       bool   // the flag takes no value
	unrecorded   bool   // see Unrecorded
	fixed        bool   // see Fixed
	onceHint     string // see Once

	// set parses a value and stores it. Its error completes the sentence "--name must be ...".
	set func(text string) error
	get func() any

	given bool // the flag was on the command line
}

// newFlag declares a flag of any type. Want describes the values that parse accepts, as in "a number".
func newFlag[T comparable](
	into *T, name string, defaultValue T, usage, want string, parse func(string) (T, bool),
) *Flag {
	*into = defaultValue
	f := &Flag{name: name, usage: usage}
	var zero T
	if defaultValue != zero {
		f.shownDefault = fmt.Sprint(defaultValue)
	}
	f.get = func() any { return *into }
	f.set = func(text string) error {
		value, ok := parse(text)
		if !ok {
			return errors.New(want)
		}
		*into = value
		return nil
	}
	return f
}

// String declares a flag that takes any text.
func String(into *string, name, defaultValue, usage string) *Flag {
	return newFlag(into, name, defaultValue, usage, "text", func(text string) (string, bool) { return text, true })
}

// Strings declares a flag that may be repeated. Its values are kept exactly, commas and spaces included.
func Strings(into *[]string, name, usage string) *Flag {
	*into = nil
	return &Flag{
		name:  name,
		usage: usage,
		get:   func() any { return *into },
		set: func(text string) error {
			*into = append(*into, text)
			return nil
		},
	}
}

// Choice declares a flag that takes one of choices, which help lists.
func Choice(into *string, name, defaultValue, usage string, choices ...string) *Flag {
	list := strings.Join(choices, ", ")
	return newFlag(into, name, defaultValue, usage+": "+list, "one of "+list, func(text string) (string, bool) {
		return text, slices.Contains(choices, text)
	})
}

// Bool declares a flag that takes no value, and is false by default.
func Bool(into *bool, name, usage string) *Flag {
	f := newFlag(into, name, false, usage, "true or false", func(text string) (bool, bool) {
		value, err := strconv.ParseBool(text)
		return value, err == nil
	})
	f.isBool = true
	return f
}

// Int declares a flag that takes a decimal integer.
func Int[T int | int32 | int64](into *T, name string, defaultValue T, usage string) *Flag {
	return newFlag(into, name, defaultValue, usage, "a whole number", func(text string) (T, bool) {
		value, err := strconv.ParseInt(text, 10, 64)
		fits := int64(T(value)) == value
		return T(value), err == nil && fits
	})
}

// Float declares a flag that takes a finite number.
func Float(into *float64, name string, defaultValue float64, usage string) *Flag {
	return newFlag(into, name, defaultValue, usage, "a number", func(text string) (float64, bool) {
		value, err := strconv.ParseFloat(text, 64)
		return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
	})
}

// Duration declares a flag that takes a time such as 1m30s, or a number of seconds.
func Duration(into *time.Duration, name string, defaultValue time.Duration, usage string) *Flag {
	f := newFlag(into, name, defaultValue, usage, "a time such as 10s or 2m", func(text string) (time.Duration, bool) {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		value, err := time.ParseDuration(text)
		return value, err == nil && value >= 0
	})
	f.get = func() any { return into.String() } // JSON would record nanoseconds
	return f
}

// Min makes an Int or Float flag refuse values below limit. The default is exempt.
func (f *Flag) Min(limit float64) *Flag {
	return f.bound("at least", limit, func(value float64) bool { return value >= limit })
}

// Max makes an Int or Float flag refuse values above limit.
func (f *Flag) Max(limit float64) *Flag {
	return f.bound("at most", limit, func(value float64) bool { return value <= limit })
}

// bound adds a range check before the flag's parser. Text that is not a number is left for the parser to refuse.
func (f *Flag) bound(relation string, limit float64, isInRange func(float64) bool) *Flag {
	set := f.set
	f.set = func(text string) error {
		value, err := strconv.ParseFloat(text, 64)
		if err == nil && !math.IsNaN(value) && !isInRange(value) {
			return errors.New(relation + " " + strconv.FormatFloat(limit, 'f', -1, 64))
		}
		return set(text)
	}
	return f
}

// Unrecorded keeps the flag out of the stage's record, and so out of every stream and run.
func (f *Flag) Unrecorded() *Flag {
	f.unrecorded = true
	return f
}

// FixedOnResume says that the flag changes what a run learns, so that a resume with another value is refused.
// The value that is compared is the flag's own, unless the stage gives a canonical one to [Stage.Resolve].
func (f *Flag) FixedOnResume() *Flag {
	f.fixed = true
	return f
}

// Once makes the flag refuse a second, different value. Without Once, the last value counts. It is for a flag that a
// user might repeat to mean both values. Hint tells the user how to ask for both.
func (f *Flag) Once(hint string) *Flag {
	f.onceHint = hint
	return f
}

// WithVariable also reads the flag from the environment: --allow-changes from RLPIPE_ALLOW_CHANGES, for example.
// The command line wins.
func (f *Flag) WithVariable() *Flag {
	f.variable = "RLPIPE_" + strings.ToUpper(strings.ReplaceAll(f.name, "-", "_"))
	return f
}

func (f *Flag) setFromCommandLine(text string) error {
	if err := f.set(text); err != nil {
		return Usagef("%s must be %w, not %q", dashed(f.name), err, text)
	}
	f.given = true
	return nil
}

func (f *Flag) setFromEnvironment() error {
	text := os.Getenv(f.variable)
	if f.given || text == "" {
		return nil
	}
	if err := f.set(text); err != nil {
		return Usagef("%s must be %w, not %q", f.variable, err, text)
	}
	return nil
}

// dashed returns a flag's name as a user writes it: -n or --seed.
func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

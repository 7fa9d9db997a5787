package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"
)

// A Flag stores one setting in a variable. Its constructor sets the default.
// In the usage text, a word in back quotes names the flag's value. Help shows
// the default unless that is the zero value.
type Flag struct {
	name, short, usage string
	variable           string // in the environment
	fallback           string
	isBool             bool
	unrecorded, fixed  bool
	set                func(string) error // its error completes "--name must be ..."
	get                func() any
	given              bool
	onceHint           string // set by Once
	err                error
}

func newFlag[T comparable](into *T, name string, fallback T, usage, want string, parse func(string) (T, bool)) *Flag {
	*into = fallback
	f := &Flag{name: name, usage: usage, get: func() any { return *into }}
	if zero := *new(T); fallback != zero {
		f.fallback = fmt.Sprint(fallback)
	}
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
func String(into *string, name, fallback, usage string) *Flag {
	return newFlag(into, name, fallback, usage, "text", func(text string) (string, bool) { return text, true })
}

// Strings declares a flag that may be repeated. Its values are kept exactly.
func Strings(into *[]string, name, usage string) *Flag {
	*into = nil
	return &Flag{name: name, usage: usage, get: func() any { return *into }, set: func(text string) error {
		*into = append(*into, text)
		return nil
	}}
}

// Choice declares a flag that takes one of choices, which help lists.
func Choice(into *string, name, fallback, usage string, choices ...string) *Flag {
	list := strings.Join(choices, ", ")
	return newFlag(into, name, fallback, usage+": "+list, "one of "+list, func(text string) (string, bool) {
		return text, slices.Contains(choices, text)
	})
}

// Bool declares a flag that takes no value, and is false by default.
func Bool(into *bool, name, usage string) *Flag {
	f := newFlag(into, name, false, usage, "true or false", func(text string) (bool, bool) {
		b, err := strconv.ParseBool(text)
		return b, err == nil
	})
	f.isBool = true
	return f
}

// Int declares a flag that takes a decimal integer.
func Int[T int | int32 | int64](into *T, name string, fallback T, usage string) *Flag {
	return newFlag(into, name, fallback, usage, "a whole number", func(text string) (T, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		return T(n), err == nil && int64(T(n)) == n
	})
}

// Float declares a flag that takes a finite number.
func Float(into *float64, name string, fallback float64, usage string) *Flag {
	return newFlag(into, name, fallback, usage, "a number", func(text string) (float64, bool) {
		f, err := strconv.ParseFloat(text, 64)
		return f, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	})
}

// Duration declares a flag that takes a time such as 1m30s, or bare seconds.
func Duration(into *time.Duration, name string, fallback time.Duration, usage string) *Flag {
	f := newFlag(into, name, fallback, usage, "a time such as 10s or 2m", func(text string) (time.Duration, bool) {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		d, err := time.ParseDuration(text)
		return d, err == nil && d >= 0
	})
	f.get = func() any { return into.String() }
	return f
}

// Min makes an Int or Float flag refuse values below limit. The default is exempt.
func (f *Flag) Min(limit float64) *Flag {
	return f.bound("at least", limit, func(v float64) bool { return v >= limit })
}

// Max makes an Int or Float flag refuse values above limit.
func (f *Flag) Max(limit float64) *Flag {
	return f.bound("at most", limit, func(v float64) bool { return v <= limit })
}

func (f *Flag) bound(relation string, limit float64, within func(float64) bool) *Flag {
	set := f.set
	f.set = func(text string) error {
		if v, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(v) && !within(v) {
			return errors.New(relation + " " + strconv.FormatFloat(limit, 'f', -1, 64))
		}
		return set(text)
	}
	return f
}

// Unrecorded keeps the flag out of Stage.Settings, and so out of every file.
func (f *Flag) Unrecorded() *Flag {
	f.unrecorded = true
	return f
}

// Fixed says that the flag alters a run's mathematics, so update refuses a change in it.
func (f *Flag) Fixed() *Flag {
	f.fixed = true
	return f
}

// Once refuses a second value, where otherwise the last would count. It is for a flag that a user
// may repeat to mean both values. Hint says how to write that.
func (f *Flag) Once(hint string) *Flag {
	f.onceHint = hint
	return f
}

// WithVariable also reads the flag from the environment: --allow-changes from RLPIPE_ALLOW_CHANGES.
func (f *Flag) WithVariable() *Flag {
	f.variable = "RLPIPE_" + strings.ToUpper(strings.ReplaceAll(f.name, "-", "_"))
	return f
}

// RunFlag declares --run, which also reads RLPIPE_RUN.
func RunFlag(into *string) *Flag { return String(into, "run", "", "the run's `DIR`").WithVariable() }

// ModelFlag declares --model, which also reads RLPIPE_MODEL.
func ModelFlag(into *string) *Flag {
	return String(into, "model", "", "the `MODEL`: a hub name, or the folder of a model, an adapter or a run").WithVariable()
}

// PolicyFlag declares --policy, which also reads RLPIPE_POLICY.
func PolicyFlag(into *string) *Flag {
	return String(into, "policy", "", "the run's `VERSION`: base, latest, best or a number (default: each row's policy, else latest)").WithVariable().Fixed()
}

// AllowChangesFlag declares --allow-changes, which also reads RLPIPE_ALLOW_CHANGES.
func AllowChangesFlag(into *bool) *Flag {
	return Bool(into, "allow-changes", "go on with a run although its data, base model or settings have changed").WithVariable().Unrecorded()
}

// SeedFlag declares --seed, which also reads RLPIPE_SEED.
func SeedFlag(into *int64) *Flag {
	f := Int(into, "seed", 0, "the `SEED` of all random choices").WithVariable()
	f.fallback = "0"
	return f
}

var devicePattern = regexp.MustCompile(`^(auto|cpu|cuda(:[0-9]{1,4})?)$`)

// DeviceFlag declares --device (auto, cpu, cuda or cuda:N), which also reads RLPIPE_DEVICE.
func DeviceFlag(into *string) *Flag {
	const choices = "auto, cpu, cuda or cuda:N"
	return newFlag(into, "device", "auto", "the `DEVICE`: "+choices, choices, func(text string) (string, bool) {
		return text, devicePattern.MatchString(text)
	}).WithVariable()
}

// DTypeFlag declares --dtype (auto, bf16 or f32), which also reads RLPIPE_DTYPE.
func DTypeFlag(into *string) *Flag {
	return Choice(into, "dtype", "auto", "the `TYPE` of matrix products", "auto", "bf16", "f32").WithVariable()
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

func (f *Flag) readEnvironment() error {
	text := os.Getenv(f.variable)
	if f.given || text == "" {
		return nil
	}
	if err := f.set(text); err != nil {
		return Usagef("%s must be %w, not %q", f.variable, err, text)
	}
	return nil
}

// A flagValue adapts a Flag to the library. The library's own types read 010 as
// 8, split values at commas, and do not say where a value came from.
type flagValue struct{ flag *Flag }

func (v flagValue) String() string   { return "" }
func (v flagValue) IsBoolFlag() bool { return v.flag.isBool }

func (v flagValue) Set(text string) error {
	f := v.flag
	if err := f.set(text); err != nil {
		f.err = fmt.Errorf("%s must be %w, not %q", dashed(f.name), err, text)
		return f.err
	}
	f.given = true
	return nil
}

// A definition is a library flag with our own line of help.
type definition struct {
	*urfave.GenericFlag
	flag *Flag
}

func (f *Flag) definition() urfave.Flag {
	return definition{&urfave.GenericFlag{Name: f.name, Usage: f.usage, Value: flagValue{f}}, f}
}

var placeholder = regexp.MustCompile("`([^`]*)`")

func (d definition) String() string {
	f := d.flag
	spelled, usage := dashed(f.name), strings.ReplaceAll(f.usage, "`", "")
	if f.short != "" {
		spelled = dashed(f.short) + ", " + spelled
	}
	if match := placeholder.FindStringSubmatch(f.usage); match != nil && !f.isBool {
		spelled += " " + match[1]
	} else if !f.isBool {
		spelled += " VALUE"
	}
	if f.fallback != "" {
		usage += " (default: " + f.fallback + ")"
	}
	if f.variable != "" {
		usage += " [$" + f.variable + "]"
	}
	return spelled + "\t" + usage
}

// Package method keeps tables of named methods (estimators, verifiers, tasks,
// losses) and parses the NAME:key=value,key=value form that chooses one.
//
//	var Estimators = method.NewRegistry("estimator", method.Entry[Estimator]{
//		Name:     "ucpo",
//		Summary:  "spreads the advantage over the correct answers",
//		Settings: []method.Setting{method.Float("tau", 0.2, "share that is spread")},
//		New:      func(v method.Values) (Estimator, error) { return ucpo(v.Float("tau")), nil },
//	})
package method

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
)

// An Entry is one method of a Registry.
type Entry[T any] struct {
	Name     string
	Summary  string // one line, for List
	Settings []Setting
	// New builds the method. Its error is prefixed with the method's name.
	New func(Values) (T, error)
}

// Simple is the entry of a method that any settings within their bounds can build.
func Simple[T any](name, summary string, settings []Setting, build func(Values) T) Entry[T] {
	return Entry[T]{name, summary, settings, func(v Values) (T, error) { return build(v), nil }}
}

// Fixed is the entry of a method without settings or state.
func Fixed[T any](name, summary string, method T) Entry[T] {
	return Simple(name, summary, nil, func(Values) T { return method })
}

// A Registry is a table of methods that share the type T.
type Registry[T any] struct {
	kind    string
	entries []Entry[T]
}

// NewRegistry returns a table of entries. Messages call each one a kind, such
// as "estimator". A name that occurs twice panics.
func NewRegistry[T any](kind string, entries ...Entry[T]) *Registry[T] {
	r := &Registry[T]{kind: kind}
	for _, e := range entries {
		if slices.Contains(r.Names(), e.Name) {
			panic(fmt.Sprintf("method: %s %q is registered twice", kind, e.Name))
		}
		r.entries = append(r.entries, e)
	}
	return r
}

// Names returns the methods' names in the order of the table.
func (r *Registry[T]) Names() []string {
	names := make([]string, len(r.entries))
	for i, e := range r.entries {
		names[i] = e.Name
	}
	return names
}

// New builds the method that spec names: NAME or NAME:key=value,key=value.
// A comma separates settings only before key=, so a value may hold commas.
// A value in quotes may hold anything.
// The error for an unknown name or setting lists the known ones.
func (r *Registry[T]) New(spec string) (T, error) {
	var none T
	entry, values, err := r.parse(spec)
	if err != nil {
		return none, err
	}
	built, err := entry.New(values)
	if err != nil {
		return none, fmt.Errorf("%s %s: %w", r.kind, entry.Name, err)
	}
	return built, nil
}

// Canonical returns spec with every setting spelled out, defaults included.
// Two specs mean the same method exactly when their canonical forms are equal.
func (r *Registry[T]) Canonical(spec string) (string, error) {
	entry, values, err := r.parse(spec)
	if err != nil {
		return "", err
	}
	text, separator := entry.Name, ":"
	for _, s := range entry.Settings {
		text += fmt.Sprintf("%s%s=%v", separator, s.name, values.values[s.name])
		separator = ","
	}
	return text, nil
}

// List writes a line for each method and one for each of its settings.
func (r *Registry[T]) List(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, e := range r.entries {
		fmt.Fprintf(table, "%s\t%s\n", e.Name, e.Summary)
		for _, s := range e.Settings {
			fmt.Fprintf(table, "  %s=%v\t  %s\n", s.name, s.fallback, s.help)
		}
	}
	return table.Flush()
}

// ListUnder is List after a heading, for a command that has more than one table.
func (r *Registry[T]) ListUnder(w io.Writer, heading string) error {
	_, err := fmt.Fprintf(w, "\n%s\n", heading)
	return errors.Join(err, r.List(w))
}

// Given returns the names of the settings that spec writes out, and builds nothing.
func (r *Registry[T]) Given(spec string) ([]string, error) {
	entry, values, err := r.parse(spec)
	var names []string
	for _, s := range entry.Settings {
		if values.Given(s.name) {
			names = append(names, s.name)
		}
	}
	return names, err
}

func (r *Registry[T]) parse(spec string) (Entry[T], Values, error) {
	name, rest, _ := strings.Cut(spec, ":")
	at := slices.Index(r.Names(), strings.TrimSpace(name))
	if at < 0 {
		return Entry[T]{}, Values{}, fmt.Errorf("unknown %s %q; the known ones are %s",
			r.kind, name, strings.Join(r.Names(), ", "))
	}
	entry := r.entries[at]
	var values Values
	pairs, err := splitPairs(rest)
	if err == nil {
		values, err = parseValues(entry.Settings, pairs)
	}
	if err != nil {
		err = fmt.Errorf("%s %s: %w", r.kind, entry.Name, err)
	}
	return entry, values, err
}

var nextPair = regexp.MustCompile(`,\s*[A-Za-z][\w-]*=`)

// splitPairs returns each key=value, with the value out of its quotes.
func splitPairs(text string) ([]string, error) {
	var pairs []string
	for text != "" {
		end := len(text)
		if match := nextPair.FindStringIndex(text); match != nil {
			end = match[0]
		}
		pair, rest := text[:end], text[end:]
		if key, value, _ := strings.Cut(pair, "="); IsQuoted(value) {
			var err error
			if value, rest, err = CutQuoted(text[len(key)+1:]); err != nil {
				return nil, err
			}
			if rest != "" && rest[0] != ',' {
				return nil, errors.New("text follows a closing quote; inside quotes, write a quote twice")
			}
			pair = key + "=" + value
		}
		pairs, text = append(pairs, pair), strings.TrimPrefix(rest, ",")
	}
	return pairs, nil
}

// Package method keeps tables of named methods, such as estimators, losses and verifiers, and
// parses the NAME:key=value,key=value form in which a user chooses one.
//
// A method is a struct. Its fields are its settings, and it implements the interface of its table:
//
//	type scaled struct{ factor float64 }
//
//	var scaledMethod = method.Entry[Estimator]{
//		Name:    "scaled",
//		Summary: "the reward times a factor",
//		New:     func() Estimator { return &scaled{} },
//	}
//
//	func (s *scaled) Settings() []method.Setting {
//		return []method.Setting{method.Float(&s.factor, "factor", 2, "multiplies the reward").Min(0)}
//	}
//
// One line in the table's call of [NewRegistry] then makes it available as scaled:factor=3.
package method

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// An Entry is one method of a [Registry].
type Entry[T any] struct {
	Name    string
	Summary string // one line, for --list
	// New returns the method before its settings are filled in. It must be cheap, as listing calls it too.
	// The result may be [Configurable] and may be an [Initializer].
	New func() T
}

// Configurable is a method that has settings.
type Configurable interface {
	// Settings binds each setting to a field. Runs record them in this order, so it must not change.
	Settings() []Setting
}

// An Initializer is a method with work to do once its settings are filled in,
// such as checking them against each other or compiling a pattern.
type Initializer interface {
	Init() error
}

// A Registry is a table of methods that share the interface T.
type Registry[T any] struct {
	kind    string
	entries []Entry[T]
}

// NewRegistry returns a table of entries. Kind is the word for an entry in messages, such as "estimator".
// A name that occurs twice panics.
func NewRegistry[T any](kind string, entries ...Entry[T]) *Registry[T] {
	r := &Registry[T]{kind: kind}
	for _, entry := range entries {
		if slices.Contains(r.Names(), entry.Name) {
			panic(fmt.Sprintf("method: %s %q is registered twice", kind, entry.Name))
		}
		r.entries = append(r.entries, entry)
	}
	return r
}

// Names returns the methods' names in the order of the table.
func (r *Registry[T]) Names() []string {
	names := make([]string, len(r.entries))
	for i, entry := range r.entries {
		names[i] = entry.Name
	}
	return names
}

// New builds the method that spec names: NAME or NAME:key=value,key=value.
// A comma separates settings only before key=, so a value may hold commas. A value in quotes may hold anything.
// The error for an unknown name or setting lists the known ones.
func (r *Registry[T]) New(spec string) (T, error) {
	var none T
	chosen, err := r.parse(spec)
	if err != nil {
		return none, err
	}
	if initializer, ok := any(chosen.method).(Initializer); ok {
		if err := initializer.Init(); err != nil {
			return none, fmt.Errorf("%s %s: %w", r.kind, chosen.name, err)
		}
	}
	return chosen.method, nil
}

// Canonical returns spec with every setting spelled out, defaults included.
// Two specs mean the same method exactly when their canonical forms are equal.
func (r *Registry[T]) Canonical(spec string) (string, error) {
	chosen, err := r.parse(spec)
	if err != nil {
		return "", err
	}
	if len(chosen.settings) == 0 {
		return chosen.name, nil
	}
	var pairs []string
	for _, setting := range chosen.settings {
		pairs = append(pairs, fmt.Sprintf("%s=%v", setting.name, setting.get()))
	}
	return chosen.name + ":" + strings.Join(pairs, ","), nil
}

// Given returns the names of the settings that appear in spec. It does not call Init.
func (r *Registry[T]) Given(spec string) ([]string, error) {
	chosen, err := r.parse(spec)
	return chosen.given, err
}

// List writes a line for each method and one for each of its settings.
func (r *Registry[T]) List(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, entry := range r.entries {
		fmt.Fprintf(table, "%s\t%s\n", entry.Name, entry.Summary)
		for _, setting := range settingsOf(entry.New()) {
			fmt.Fprintf(table, "  %s=%v\t  %s\n", setting.name, setting.get(), setting.help)
		}
	}
	return table.Flush()
}

// ListUnder is List after a heading, for a command that has more than one table.
func (r *Registry[T]) ListUnder(w io.Writer, heading string) error {
	if _, err := fmt.Fprintf(w, "\n%s\n", heading); err != nil {
		return err
	}
	return r.List(w)
}

// A choice is a method whose settings have been filled in.
type choice[T any] struct {
	name     string
	method   T
	settings []Setting
	given    []string // the names of the settings that the user wrote
}

func (r *Registry[T]) parse(spec string) (choice[T], error) {
	name, pairs, _ := strings.Cut(spec, ":")
	at := slices.Index(r.Names(), strings.TrimSpace(name))
	if at < 0 {
		known := strings.Join(r.Names(), ", ")
		return choice[T]{}, fmt.Errorf("unknown %s %q; the known ones are %s", r.kind, name, known)
	}
	entry := r.entries[at]
	method := entry.New()
	settings := settingsOf(method)
	given, err := assign(settings, pairs)
	if err != nil {
		return choice[T]{}, fmt.Errorf("%s %s: %w", r.kind, entry.Name, err)
	}
	return choice[T]{name: entry.Name, method: method, settings: settings, given: given}, nil
}

// settingsOf returns a method's settings, and leaves each at its default.
func settingsOf(method any) []Setting {
	configurable, ok := method.(Configurable)
	if !ok {
		return nil
	}
	settings := configurable.Settings()
	for _, setting := range settings {
		setting.reset()
	}
	return settings
}

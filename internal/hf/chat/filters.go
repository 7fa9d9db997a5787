package chat

// This file has the filters that take the place of the engine's, which differ from Jinja2's without an error.
// The first argument of each is the value that it filters.

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
)

// valueFilters work on one value, so the filter map can apply them to the items of a list.
var valueFilters = map[string]function{
	"tojson": toJSON,
	"trim":   trim,
	"string": onText(func(text string) string { return text }),
	"upper":  onText(strings.ToUpper),
	"lower":  onText(strings.ToLower),
}

// collectionFilters work on lists and dicts. The last four stand for a test and for methods.
var collectionFilters = map[string]function{
	"dictsort": dictSort,
	"map":      mapItems,
	"join":     join,
	"list":     toList,
	"iterable": isIterable,
	"items":    dictMethod(entryOf),
	"keys":     dictMethod(func(_ *jinja.Dict, key string) jinja.Value { return jinja.NewString(key) }),
	"values":   dictMethod(func(dict *jinja.Dict, key string) jinja.Value { return dict.Data[key] }),
}

// argument returns an argument that may be given by position or by name. It is undefined if it was not given.
func argument(args []jinja.Value, kwargs map[string]jinja.Value, position int, name string) jinja.Value {
	if position < len(args) {
		return args[position]
	}
	return kwargs[name]
}

func onText(change func(string) string) function {
	return func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
		return jinja.NewString(change(pythonString(args[0]))), nil
	}
}

func trim(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	characters := pythonSpaces
	if len(args) > 1 {
		characters = pythonString(args[1])
	}
	return jinja.NewString(strings.Trim(pythonString(args[0]), characters)), nil
}

// isIterable is the tests iterable and sequence, which in Jinja2 agree on all values that JSON can hold.
// An undefined value passes both, since it acts as an empty list.
func isIterable(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	v := args[0]
	return jinja.NewBool(v.IsList() || v.IsDict() || v.IsString() || v.IsUndefined()), nil
}

// itemsOf returns what a loop over v would visit.
func itemsOf(v jinja.Value) ([]jinja.Value, error) {
	var texts []string
	switch {
	case v.IsList():
		return v.AsList().Items, nil
	case v.IsDict():
		texts = v.AsDict().Keys
	case v.IsString():
		texts = strings.Split(v.AsString(), "")
	case !v.IsUndefined():
		return nil, fmt.Errorf("%.40s is not a list", pythonString(v))
	}
	items := make([]jinja.Value, len(texts))
	for i, text := range texts {
		items[i] = jinja.NewString(text)
	}
	return items, nil
}

func toList(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	items, err := itemsOf(args[0])
	return jinja.NewList(slices.Clone(items)), err
}

// attributeOf follows a path such as function.name.
func attributeOf(v jinja.Value, path string) jinja.Value {
	for name := range strings.SplitSeq(path, ".") {
		if !v.IsDict() {
			return jinja.Undefined()
		}
		v = v.AsDict().Data[name]
	}
	return v
}

func join(args []jinja.Value, kwargs map[string]jinja.Value) (jinja.Value, error) {
	items, err := itemsOf(args[0])
	attribute := argument(args, kwargs, 2, "attribute")
	texts := make([]string, len(items))
	for i, item := range items {
		if attribute.IsString() {
			item = attributeOf(item, attribute.AsString())
		}
		texts[i] = pythonString(item)
	}
	return jinja.NewString(strings.Join(texts, pythonString(argument(args, kwargs, 1, "d")))), err
}

// mapItems is the filter map. It takes an attribute of each item, or applies a filter to each.
func mapItems(args []jinja.Value, kwargs map[string]jinja.Value) (jinja.Value, error) {
	items, err := itemsOf(args[0])
	if err != nil && args[0].IsTruthy() { // Jinja2 maps none to an empty list
		return jinja.None(), err
	}
	apply := func(item jinja.Value) (jinja.Value, error) {
		value := attributeOf(item, pythonString(kwargs["attribute"]))
		if value.IsUndefined() {
			return kwargs["default"], nil
		}
		return value, nil
	}
	if len(args) > 1 {
		filter, known := valueFilters[pythonString(args[1])]
		if !known {
			return jinja.None(), fmt.Errorf("map with the filter %q is not supported", pythonString(args[1]))
		}
		apply = func(item jinja.Value) (jinja.Value, error) {
			return filter(append([]jinja.Value{item}, args[2:]...), kwargs)
		}
	}
	mapped := make([]jinja.Value, len(items))
	for i, item := range items {
		mapped[i], err = apply(item)
		if err != nil {
			return jinja.None(), err
		}
	}
	return jinja.NewList(mapped), nil
}

func entryOf(dict *jinja.Dict, key string) jinja.Value {
	return jinja.NewList([]jinja.Value{jinja.NewString(key), dict.Data[key]})
}

// dictMethod returns a method such as items(), which lists one thing for each key. The engine would look up a key
// of the method's name first, and an array's schema has the key "items".
func dictMethod(ofKey func(dict *jinja.Dict, key string) jinja.Value) function {
	return func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
		if !args[0].IsDict() {
			return jinja.None(), fmt.Errorf("it needs an object in place of %.40q", pythonString(args[0]))
		}
		var items []jinja.Value
		for _, key := range args[0].AsDict().Keys {
			items = append(items, ofKey(args[0].AsDict(), key))
		}
		return jinja.NewList(items), nil
	}
}

// dictSort lists a dict's entries in the order of their keys. By default that order ignores case.
func dictSort(args []jinja.Value, kwargs map[string]jinja.Value) (jinja.Value, error) {
	caseSensitive := argument(args, kwargs, 1, "case_sensitive").IsTruthy()
	reverse := argument(args, kwargs, 3, "reverse").IsTruthy()
	if pythonString(argument(args, kwargs, 2, "by")) == "value" {
		return jinja.None(), errors.New("dictsort by value is not supported")
	}
	entries, err := dictMethod(entryOf)(args, nil)
	if err != nil {
		return entries, err
	}
	sortKey := func(entry jinja.Value) string {
		key := entry.AsList().Get(0).AsString()
		if caseSensitive {
			return key
		}
		return strings.ToLower(key)
	}
	slices.SortStableFunc(entries.AsList().Items, func(a, b jinja.Value) int {
		if reverse {
			return strings.Compare(sortKey(b), sortKey(a))
		}
		return strings.Compare(sortKey(a), sortKey(b))
	})
	return entries, nil
}

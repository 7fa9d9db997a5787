package chat

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/ardanlabs/jinja"
)

// This file prints values as Python does, since a prompt must match that of transformers byte for byte.

// pythonSpaces is what Python's strip removes.
const pythonSpaces = " \n\t\r\v\f\x1c\x1d\x1e\x1f\u0085\u00a0\u1680" +
	"\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000"

func isPythonSpace(r rune) bool { return strings.ContainsRune(pythonSpaces, r) }

// A valueFormat is a way to print values: as JSON, or in Python's own syntax.
type valueFormat struct {
	nullText, trueText, falseText string
	quote                         func(string) string
	comma, colon                  string
	indent                        *string // nil puts the whole value on one line
	sortKeys                      bool
}

var pythonSyntax = valueFormat{
	nullText:  "None",
	trueText:  "True",
	falseText: "False",
	quote:     quotePython,
	comma:     ", ",
	colon:     ": ",
}

// pythonString is Python's str.
func pythonString(v jinja.Value) string {
	switch {
	case v.IsString():
		return v.AsString()
	case v.IsUndefined():
		return ""
	}
	return pythonSyntax.write(v, 0)
}

// toJSON is the tojson filter of transformers, whose arguments are
// (x, ensure_ascii=False, indent=None, separators=None, sort_keys=False).
func toJSON(args []jinja.Value, kwargs map[string]jinja.Value) (jinja.Value, error) {
	option := func(position int, name string) jinja.Value { return argument(args, kwargs, position, name) }
	if args[0].IsUndefined() {
		return jinja.None(), errors.New("tojson was given a value that is not defined")
	}
	ascii := option(1, "ensure_ascii").IsTruthy()
	indent := option(2, "indent")
	separators := option(3, "separators")
	format := valueFormat{
		nullText:  "null",
		trueText:  "true",
		falseText: "false",
		quote:     func(s string) string { return quoteJSON(s, ascii) },
		comma:     ", ",
		colon:     ": ",
		sortKeys:  option(4, "sort_keys").IsTruthy(),
	}
	switch {
	case indent.IsInt():
		format.indent = new(strings.Repeat(" ", int(max(indent.AsInt(), 0))))
	case indent.IsString():
		format.indent = new(indent.AsString())
	}
	if format.indent != nil {
		format.comma = "," // A line break follows it.
	}
	if separators.IsList() && separators.AsList().Len() == 2 {
		format.comma = pythonString(separators.AsList().Get(0))
		format.colon = pythonString(separators.AsList().Get(1))
	}
	return jinja.NewString(format.write(args[0], 0)), nil
}

func (f valueFormat) write(v jinja.Value, depth int) string {
	var items []string
	switch {
	case v.IsString():
		return f.quote(v.AsString())
	case v.IsInt():
		return strconv.FormatInt(v.AsInt(), 10)
	case v.IsFloat():
		return pythonFloat(v.AsFloat())
	case v.IsCallable():
		return v.AsCallable().Name
	case v.IsBool() && v.AsBool():
		return f.trueText
	case v.IsBool():
		return f.falseText
	case v.IsList():
		for _, item := range v.AsList().Items {
			items = append(items, f.write(item, depth+1))
		}
		return "[" + f.join(items, depth) + "]"
	case v.IsDict():
		keys := v.AsDict().Keys
		if f.sortKeys {
			keys = slices.Sorted(slices.Values(keys))
		}
		for _, key := range keys {
			items = append(items, f.quote(key)+f.colon+f.write(v.AsDict().Data[key], depth+1))
		}
		return "{" + f.join(items, depth) + "}"
	}
	return f.nullText
}

// join returns what goes between the brackets of a list or dict at some depth of nesting.
func (f valueFormat) join(items []string, depth int) string {
	if f.indent == nil || len(items) == 0 {
		return strings.Join(items, f.comma)
	}
	outer := "\n" + strings.Repeat(*f.indent, depth)
	inner := outer + *f.indent
	return inner + strings.Join(items, f.comma+inner) + outer
}

// pythonFloat is Python's repr of a float.
func pythonFloat(f float64) string {
	if size := math.Abs(f); size >= 1e16 || size < 1e-4 && size != 0 {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

var shortEscapes = map[rune]string{'\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`, '\b': `\b`, '\f': `\f`}

// quoteJSON quotes s as json.dumps does. If ascii is set, it also escapes every character outside ASCII.
func quoteJSON(s string, ascii bool) string {
	out := []byte{'"'}
	for _, r := range s {
		switch {
		case r == '"':
			out = append(out, `\"`...)
		case shortEscapes[r] != "":
			out = append(out, shortEscapes[r]...)
		case r < ' ' || ascii && r > '~':
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		default:
			out = append(out, string(r)...)
		}
	}
	return string(out) + `"`
}

// quotePython is Python's repr of a string.
func quotePython(s string) string {
	mark := '\''
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		mark = '"'
	}
	out := []byte{byte(mark)}
	for _, r := range s {
		switch {
		case r == mark:
			out = append(out, '\\', byte(mark))
		case shortEscapes[r] != "" && r != '\b' && r != '\f':
			out = append(out, shortEscapes[r]...)
		case unicode.IsPrint(r):
			out = append(out, string(r)...)
		case r <= 0xff:
			out = fmt.Appendf(out, `\x%02x`, r)
		case r <= 0xffff:
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = fmt.Appendf(out, `\U%08x`, r)
		}
	}
	return string(out) + string(mark)
}

package chat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/ardanlabs/jinja"
)

// parseJSON keeps the order of keys, and integers apart from floats.
func parseJSON(data []byte) (jinja.Value, error) {
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return jinja.None(), fmt.Errorf("not valid JSON: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return parseValue(decoder, 0)
}

func parseValue(decoder *json.Decoder, depth int) (jinja.Value, error) {
	token, err := decoder.Token()
	if err != nil {
		return jinja.None(), err
	}
	if number, ok := token.(json.Number); ok {
		return parseNumber(number), nil
	}
	if _, ok := token.(json.Delim); !ok {
		return jinja.FromGoValue(token), nil
	}
	if depth == maxDepth {
		return jinja.None(), fmt.Errorf("JSON nests more than %d deep", maxDepth)
	}
	var items []jinja.Value
	for decoder.More() {
		item, err := parseValue(decoder, depth+1)
		if err != nil {
			return item, err
		}
		items = append(items, item)
	}
	if _, err := decoder.Token(); err != nil || token == json.Delim('[') {
		return jinja.NewList(items), err
	}
	dict := jinja.NewDict()
	for entry := range slices.Chunk(items, 2) {
		dict.AsDict().Set(entry[0].AsString(), entry[1])
	}
	return dict, nil
}

func parseNumber(number json.Number) jinja.Value {
	if n, err := number.Int64(); err == nil {
		return jinja.NewInt(n)
	}
	if !strings.ContainsAny(number.String(), ".eE") {
		// The engine has no integer this large. A callable prints as its name, so the digits survive.
		return jinja.NewCallable(number.String(), nil)
	}
	f, _ := number.Float64() // out of range gives an infinity, as in Python
	return jinja.NewFloat(f)
}

// notation writes values as Python does, in JSON or in its own syntax.
type notation struct {
	none, yes, no string
	quote         func(string) string
	comma, colon  string
	indent        *string // nil keeps to one line
	sortKeys      bool
}

// pythonString is Python's str.
func pythonString(v jinja.Value) string {
	switch {
	case v.IsString():
		return v.AsString()
	case v.IsUndefined():
		return ""
	}
	return notation{none: "None", yes: "True", no: "False", quote: quotePython, comma: ", ", colon: ": "}.write(v, 0)
}

// toJSON is transformers' filter: json.dumps(x, ensure_ascii=False, indent=None, separators=None, sort_keys=False).
func toJSON(args []jinja.Value, kwargs map[string]jinja.Value) (jinja.Value, error) {
	option := func(position int, name string) jinja.Value {
		if position < len(args) {
			return args[position]
		}
		return kwargs[name]
	}
	if args[0].IsUndefined() {
		return jinja.None(), fmt.Errorf("tojson was given a value that is not defined")
	}
	ascii := option(1, "ensure_ascii").IsTruthy()
	n := notation{none: "null", yes: "true", no: "false", comma: ", ", colon: ": ", sortKeys: option(4, "sort_keys").IsTruthy()}
	n.quote = func(s string) string { return quoteJSON(s, ascii) }
	if indent := option(2, "indent"); indent.IsInt() {
		n.indent, n.comma = new(strings.Repeat(" ", int(max(indent.AsInt(), 0)))), ","
	} else if indent.IsString() {
		n.indent, n.comma = new(indent.AsString()), ","
	}
	if separators := option(3, "separators"); separators.IsList() && separators.AsList().Len() == 2 {
		n.comma, n.colon = pythonString(separators.AsList().Get(0)), pythonString(separators.AsList().Get(1))
	}
	return jinja.NewString(n.write(args[0], 0)), nil
}

func (n notation) write(v jinja.Value, depth int) string {
	var items []string
	switch {
	case v.IsString():
		return n.quote(v.AsString())
	case v.IsInt():
		return strconv.FormatInt(v.AsInt(), 10)
	case v.IsFloat():
		return pythonFloat(v.AsFloat())
	case v.IsCallable():
		return v.AsCallable().Name
	case v.IsBool() && v.AsBool():
		return n.yes
	case v.IsBool():
		return n.no
	case v.IsList():
		for _, item := range v.AsList().Items {
			items = append(items, n.write(item, depth+1))
		}
		return "[" + n.join(items, depth) + "]"
	case v.IsDict():
		keys := v.AsDict().Keys
		if n.sortKeys {
			keys = slices.Sorted(slices.Values(keys))
		}
		for _, key := range keys {
			items = append(items, n.quote(key)+n.colon+n.write(v.AsDict().Data[key], depth+1))
		}
		return "{" + n.join(items, depth) + "}"
	}
	return n.none
}

func (n notation) join(items []string, depth int) string {
	if n.indent == nil || len(items) == 0 {
		return strings.Join(items, n.comma)
	}
	outer := "\n" + strings.Repeat(*n.indent, depth)
	inner := outer + *n.indent
	return inner + strings.Join(items, n.comma+inner) + outer
}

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

package dataset

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// decodeLiteral returns the list or object that a text spells out, and any other value unchanged. A CSV file has
// no other way to hold a list. The text may be JSON, or what Python prints, which is what pandas writes.
func decodeLiteral(value any) any {
	text, _ := value.(string)
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{") {
		return value
	}
	decoded, err := format.ParseJSON(text)
	if err == nil {
		return decoded
	}
	parser := pythonParser{rest: text}
	decoded = parser.value(0)
	if parser.failed || parser.rest != "" {
		return value
	}
	return decoded
}

// member returns the first value that an object has under one of these keys.
// It returns nil if the object has none of the keys, or if value is not an object.
func member(value any, keys ...string) any {
	object, _ := value.(format.Object)
	for _, key := range keys {
		found, _ := object.Get(key)
		if found != nil {
			return found
		}
	}
	return nil
}

// isScalar is true for anything but a list or an object, including nil.
func isScalar(value any) bool {
	switch value.(type) {
	case []any, format.Object:
		return false
	}
	return true
}

// every reports whether matches is true for all items.
func every[T any](items []T, matches func(T) bool) bool {
	for _, item := range items {
		if !matches(item) {
			return false
		}
	}
	return true
}

func isString(value any) bool {
	_, ok := value.(string)
	return ok
}

const maxLiteralDepth = 32

// A pythonParser reads the repr of Python's lists and dicts, and of NumPy's arrays.
type pythonParser struct {
	rest   string // the text that has not been read
	failed bool   // once this is set, the results mean nothing
}

var (
	pythonNumber = regexp.MustCompile(`^-?\d+(?:\.\d*)?(?:e[-+]?\d+)?`)
	// NumPy prints an array inside a dict as array([...], dtype=object), and a scalar as np.int64(3).
	numpyOpening    = regexp.MustCompile(`^(?:array|np\.\w+)\(`)
	numpyClosing    = regexp.MustCompile(`^(?:,\s*dtype=[^)]+)?\)`)
	pythonConstants = map[string]any{"None": nil, "nan": nil, "True": true, "False": false}
)

// accept skips white space, and then consumes token if it comes next.
func (p *pythonParser) accept(token string) bool {
	rest, found := strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), token)
	p.rest = rest
	return found
}

// acceptMatch consumes and returns what pattern matches next, which may be nothing.
func (p *pythonParser) acceptMatch(pattern *regexp.Regexp) string {
	match := pattern.FindString(p.rest)
	p.rest = p.rest[len(match):]
	return match
}

func (p *pythonParser) fail() any {
	p.failed = true
	return nil
}

func (p *pythonParser) value(depth int) any {
	switch {
	case depth > maxLiteralDepth:
		return p.fail()
	case p.accept("'"):
		return p.restOfString('\'')
	case p.accept(`"`):
		return p.restOfString('"')
	case p.accept("["):
		return p.restOfList(depth + 1)
	case p.accept("{"):
		return p.restOfDict(depth + 1)
	case p.acceptMatch(numpyOpening) != "":
		inner := p.value(depth + 1)
		if p.acceptMatch(numpyClosing) == "" {
			return p.fail()
		}
		return inner
	}
	for name, constant := range pythonConstants {
		if p.accept(name) {
			return constant
		}
	}
	digits := strings.TrimSuffix(p.acceptMatch(pythonNumber), ".") // NumPy prints 1.0 as "1."
	number, err := format.ParseJSON(digits)
	if err != nil {
		return p.fail()
	}
	return number
}

// restOfList does not require commas, because NumPy prints none.
func (p *pythonParser) restOfList(depth int) any {
	items := []any{}
	for !p.failed && !p.accept("]") {
		items = append(items, p.value(depth))
		p.accept(",")
	}
	return items
}

func (p *pythonParser) restOfDict(depth int) any {
	object := format.Object{}
	for !p.failed && !p.accept("}") {
		key, isText := p.value(depth).(string)
		if !isText || !p.accept(":") {
			return p.fail()
		}
		object = append(object, format.Field{Name: key, Value: p.value(depth)})
		p.accept(",")
	}
	return object
}

// restOfString reads up to the closing quote. Python's escapes differ from Go's in two ways:
// \xe9 is a character and not a byte, and an unknown escape keeps its backslash.
func (p *pythonParser) restOfString(quote byte) any {
	var text strings.Builder
	for p.rest != "" {
		if p.rest[0] == quote {
			p.rest = p.rest[1:]
			return text.String()
		}
		char, _, rest, err := strconv.UnquoteChar(p.rest, quote)
		if err != nil {
			char = '\\'
			rest = p.rest[1:]
		}
		text.WriteRune(char)
		p.rest = rest
	}
	return p.fail()
}

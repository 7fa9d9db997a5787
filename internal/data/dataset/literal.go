package dataset

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// decoded returns the list or object that v spells, if v is such a text, and else v itself.
// CSV has no other way to hold one. The text is JSON, or what Python prints, as pandas writes it.
func decoded(v any) any {
	text, _ := v.(string)
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{") {
		return v
	}
	if value, err := format.ParseJSON(text); err == nil {
		return value
	}
	p := pythonParser{rest: text}
	value := p.value(0)
	if p.failed || p.rest != "" {
		return v
	}
	return value
}

const maxLiteralDepth = 32

// A pythonParser reads the repr of lists, dicts and NumPy arrays. A failure is sticky.
type pythonParser struct {
	rest   string
	failed bool
}

var (
	pythonNumber = regexp.MustCompile(`^-?\d+(?:\.\d*)?(?:e[-+]?\d+)?`)
	// NumPy prints an array inside a dict as array([...], dtype=object), and a scalar as np.int64(3).
	numpyOpening = regexp.MustCompile(`^(?:array|np\.\w+)\(`)
	numpyClosing = regexp.MustCompile(`^(?:,\s*dtype=[^)]+)?\)`)
	pythonWords  = map[string]any{"None": nil, "nan": nil, "True": true, "False": false}
)

// take consumes token, if it comes next.
func (p *pythonParser) take(token string) bool {
	rest, found := strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), token)
	p.rest = rest
	return found
}

// takeMatch consumes and returns what pattern matches next.
func (p *pythonParser) takeMatch(pattern *regexp.Regexp) string {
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
	case p.take("'"):
		return p.text('\'')
	case p.take(`"`):
		return p.text('"')
	case p.take("["):
		return p.list(depth + 1)
	case p.take("{"):
		return p.dict(depth + 1)
	case p.takeMatch(numpyOpening) != "":
		inner := p.value(depth + 1)
		if p.takeMatch(numpyClosing) == "" {
			return p.fail()
		}
		return inner
	}
	for word, value := range pythonWords {
		if p.take(word) {
			return value
		}
	}
	number, err := format.ParseJSON(strings.TrimSuffix(p.takeMatch(pythonNumber), "."))
	if err != nil {
		return p.fail()
	}
	return number
}

// list needs no commas, as NumPy prints none.
func (p *pythonParser) list(depth int) any {
	items := []any{}
	for !p.failed && !p.take("]") {
		items = append(items, p.value(depth))
		p.take(",")
	}
	return items
}

func (p *pythonParser) dict(depth int) any {
	object := format.Object{}
	for !p.failed && !p.take("}") {
		key, isText := p.value(depth).(string)
		if !isText || !p.take(":") {
			return p.fail()
		}
		object = append(object, format.Field{Name: key, Value: p.value(depth)})
		p.take(",")
	}
	return object
}

// text reads the rest of a string. Python's escapes are Go's, but that \xe9 is a character and not a
// byte, and that an unknown one keeps its backslash.
func (p *pythonParser) text(quote byte) any {
	var text strings.Builder
	for p.rest != "" {
		if p.rest[0] == quote {
			p.rest = p.rest[1:]
			return text.String()
		}
		char, _, rest, err := strconv.UnquoteChar(p.rest, quote)
		if err != nil {
			char, rest = '\\', p.rest[1:]
		}
		text.WriteRune(char)
		p.rest = rest
	}
	return p.fail()
}

// member returns the value of the first of these keys that v has one for. V need not be an object.
func member(v any, keys ...string) any {
	object, _ := v.(format.Object)
	for _, key := range keys {
		if value, _ := object.Get(key); value != nil {
			return value
		}
	}
	return nil
}

// isScalar is false for a list or an object.
func isScalar(v any) bool {
	switch v.(type) {
	case []any, format.Object:
		return false
	}
	return true
}

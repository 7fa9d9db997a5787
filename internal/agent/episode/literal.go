package episode

// This file turns the arguments of a call into JSON, where a model writes them in another notation.

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/rlpipe/rlpipe/format"
)

// gemmaQuote is the token that Gemma 4 puts on both sides of a string. Nothing is escaped between the two.
const gemmaQuote = `<|"|>`

// maxLiteralDepth keeps a model that repeats "[" from overflowing the stack.
const maxLiteralDepth = 100

// A literalReader reads values in JSON, in Python's notation or in Gemma's, which models also mix.
// It evaluates nothing.
type literalReader struct {
	rest   string // the text that has not been read
	failed bool   // once this is set, the results mean nothing
}

var (
	bareKey       = regexp.MustCompile(`^[\pL\pN_$@.-]+(?: [\pL\pN_$@.-]+)*`)
	bareValue     = regexp.MustCompile(`^[\w.+-]+`)
	namedValues   = map[string]any{"None": nil, "null": nil, "True": true, "true": true, "False": false, "false": false}
	surrogatePair = regexp.MustCompile(`^\\u([dD][89abAB][[:xdigit:]]{2})\\u([dD][c-fC-F][[:xdigit:]]{2})`)
)

// parseLiteral reads a text that is exactly one value.
func parseLiteral(text string) (value any, ok bool) {
	r := literalReader{rest: text}
	value = r.value(0)
	return value, !r.failed && strings.TrimSpace(r.rest) == ""
}

// accept skips white space, and then consumes token if it comes next.
func (r *literalReader) accept(token string) bool {
	rest, found := strings.CutPrefix(strings.TrimLeftFunc(r.rest, unicode.IsSpace), token)
	r.rest = rest
	return found
}

// acceptMatch skips white space, and then consumes and returns what pattern matches, which may be nothing.
func (r *literalReader) acceptMatch(pattern *regexp.Regexp) string {
	r.rest = strings.TrimLeftFunc(r.rest, unicode.IsSpace)
	match := pattern.FindString(r.rest)
	r.rest = r.rest[len(match):]
	return match
}

func (r *literalReader) value(depth int) any {
	text, isText := r.text()
	switch {
	case isText:
		return text
	case depth > maxLiteralDepth:
		r.failed = true
		return nil
	case r.accept("["):
		return r.restOfList("]", depth+1)
	case r.accept("("):
		return r.restOfParentheses(depth + 1)
	case r.accept("{"):
		return r.restOfObject(":", "}", depth+1)
	}
	word := r.acceptMatch(bareValue)
	named, isNamed := namedValues[word]
	if isNamed {
		return named
	}
	if json.Valid([]byte(word)) {
		return json.Number(word)
	}
	number, err := strconv.ParseFloat(word, 64) // Python also has 1. and .5
	if err != nil || !strings.Contains(word, ".") {
		r.failed = true
	}
	return number
}

// eachItem calls readItem for the items up to closer, which have commas between them.
func (r *literalReader) eachItem(closer string, readItem func()) {
	for !r.failed && !r.accept(closer) {
		readItem()
		if !r.accept(",") && !strings.HasPrefix(r.rest, closer) {
			r.failed = true
		}
	}
}

func (r *literalReader) restOfList(closer string, depth int) []any {
	items := []any{}
	r.eachItem(closer, func() { items = append(items, r.value(depth)) })
	return items
}

// restOfParentheses reads a tuple. As in Python, one value without a comma is only that value.
func (r *literalReader) restOfParentheses(depth int) any {
	text := r.rest
	items := r.restOfList(")", depth)
	inside := strings.TrimSuffix(text[:len(text)-len(r.rest)], ")")
	if len(items) == 1 && !strings.HasSuffix(strings.TrimSpace(inside), ",") {
		return items[0]
	}
	return items
}

// restOfObject reads keys, with or without quotes, and their values. Separator stands between a key and its value.
func (r *literalReader) restOfObject(separator, closer string, depth int) format.Object {
	object := format.Object{}
	r.eachItem(closer, func() {
		key, isQuoted := r.text()
		if !isQuoted {
			key = r.acceptMatch(bareKey)
		}
		if key == "" && !isQuoted || !r.accept(separator) {
			r.failed = true
			return
		}
		object = append(object, format.Field{Name: key, Value: r.value(depth)})
	})
	return object
}

// text reads a string, if one comes next.
func (r *literalReader) text() (text string, found bool) {
	if r.accept(gemmaQuote) {
		text, rest, closed := strings.Cut(r.rest, gemmaQuote)
		r.rest = rest
		r.failed = r.failed || !closed
		return text, true
	}
	for _, quote := range []string{`"""`, `'''`, `"`, `'`} {
		if r.accept(quote) {
			return r.restOfString(quote), true
		}
	}
	return "", false
}

// restOfString reads up to the closing quote. It allows line breaks, which some templates do not escape.
func (r *literalReader) restOfString(quote string) string {
	var text strings.Builder
	for r.rest != "" {
		switch {
		case strings.HasPrefix(r.rest, quote):
			r.rest = r.rest[len(quote):]
			return text.String()
		case r.rest[0] == '\\':
			text.WriteRune(r.escape())
		default:
			text.WriteByte(r.rest[0])
			r.rest = r.rest[1:]
		}
	}
	r.failed = true
	return ""
}

// escape reads a backslash and what it escapes. As in Python, the backslash of an unknown escape stays.
func (r *literalReader) escape() rune {
	pair := surrogatePair.FindStringSubmatch(r.rest)
	if pair != nil {
		r.rest = r.rest[len(pair[0]):]
		high, _ := strconv.ParseUint(pair[1], 16, 16)
		low, _ := strconv.ParseUint(pair[2], 16, 16)
		return utf16.DecodeRune(rune(high), rune(low))
	}
	for _, quote := range []byte(`"'`) { // Go allows only one kind of quote to be escaped
		char, _, rest, err := strconv.UnquoteChar(r.rest, quote)
		if err == nil {
			r.rest = rest
			return char
		}
	}
	r.rest = r.rest[1:]
	return '\\'
}

package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// errWouldWait says that the rest of a row has not arrived yet.
var errWouldWait = errors.New("the row is incomplete")

// A jsonParser reads JSON values. Unlike encoding/json it keeps the order of keys, accepts NaN and Infinity,
// and can return errWouldWait instead of blocking on a read.
type jsonParser struct {
	source   io.Reader // nil when buf is all there is
	mayWait  bool      // whether it may read from source
	buf      []byte    // holds the current row from its start, and perhaps earlier ones
	rowStart int       // the index in buf at which the current row starts
	at       int       // the index in buf of the next byte
	line     int       // the line number, from 1; ParseJSON starts it at 0
	err      error     // why the last peek failed
}

// ParseJSON reads one JSON value as the types of [Batch.Value]. Objects keep the order of their keys.
func ParseJSON(text string) (any, error) {
	p := jsonParser{buf: []byte(text)}
	value, err := p.value(0)
	if err != nil {
		return value, err
	}
	if _, hasMore := p.peekToken(); hasMore {
		return value, p.unexpected("the end")
	}
	return value, nil
}

// peek returns the next byte without consuming it.
func (p *jsonParser) peek() (byte, bool) {
	if p.at == len(p.buf) && !p.fill() {
		return 0, false
	}
	return p.buf[p.at], true
}

// fill reads more of the source into buf, after dropping the rows before the current one.
// If it cannot, it returns false and sets p.err.
func (p *jsonParser) fill() bool {
	switch {
	case p.source == nil:
		p.err = io.EOF
	case !p.mayWait:
		p.err = errWouldWait
	case p.at-p.rowStart > maxRowBytes:
		p.err = errRowTooLarge
	default:
		if p.rowStart > 0 {
			kept := copy(p.buf, p.buf[p.rowStart:])
			p.buf = p.buf[:kept]
			p.at = kept
			p.rowStart = 0
		}
		p.buf = slices.Grow(p.buf, bufferSize)
		var n int
		n, p.err = io.ReadAtLeast(p.source, p.buf[p.at:p.at+bufferSize], 1)
		p.buf = p.buf[:p.at+n]
		if errors.Is(p.err, io.EOF) {
			p.source = nil
		}
	}
	return p.err == nil
}

// peekToken skips white space, and returns the byte that follows without consuming it.
func (p *jsonParser) peekToken() (byte, bool) {
	for {
		c, ok := p.peek()
		if !ok || (c != ' ' && c != '\n' && c != '\r' && c != '\t') {
			return c, ok
		}
		if c == '\n' {
			p.line++
		}
		p.at++
	}
}

// accept skips white space, and consumes the next byte if it is want.
func (p *jsonParser) accept(want byte) bool {
	c, _ := p.peekToken()
	if c != want {
		return false
	}
	p.at++
	return true
}

// unexpected returns the error for finding something other than want, or nothing at all.
func (p *jsonParser) unexpected(want string) error {
	const maxShown = 20 // bytes
	rest := p.buf[p.at:]
	if len(rest) == 0 {
		if errors.Is(p.err, io.EOF) {
			return ErrCut
		}
		return p.err
	}
	first, size := utf8.DecodeRune(rest)
	if first == utf8.RuneError && size == 1 && utf8.FullRune(rest) {
		return errNotUTF8
	}
	found, _, _ := bytes.Cut(rest[:min(len(rest), maxShown)], []byte("\n"))
	return fmt.Errorf("bad JSON: expected %s, found %q", want, found)
}

// value reads any value, which lies within depth lists and objects.
func (p *jsonParser) value(depth int) (any, error) {
	c, ok := p.peekToken()
	switch {
	case !ok:
		return nil, p.unexpected("a value")
	case depth > maxDepth:
		return nil, errTooDeep
	case c == '"':
		return p.text()
	case c == '[':
		list := []any{}
		err := p.members(']', func() error {
			item, err := p.value(depth + 1)
			list = append(list, item)
			return err
		})
		return list, err
	case c == '{':
		object := Object{}
		err := p.members('}', func() error {
			field, err := p.field(depth + 1)
			object = append(object, field)
			return err
		})
		return object, err
	}
	return p.word()
}

// members consumes the opening bracket at p.at, calls readMember for each item, and consumes closer.
func (p *jsonParser) members(closer byte, readMember func() error) error {
	p.at++
	if p.accept(closer) {
		return nil
	}
	for {
		if err := readMember(); err != nil {
			return err
		}
		c, _ := p.peekToken()
		if c != ',' && c != closer {
			return p.unexpected("a comma or " + string(closer))
		}
		p.at++
		if c == closer {
			return nil
		}
	}
}

// field reads a key, a colon and a value.
func (p *jsonParser) field(depth int) (Field, error) {
	c, _ := p.peekToken()
	if c != '"' {
		return Field{}, p.unexpected("a key in double quotes")
	}
	name, err := p.text()
	if err != nil {
		return Field{}, err
	}
	if !p.accept(':') {
		return Field{}, p.unexpected("a colon")
	}
	value, err := p.value(depth)
	return Field{Name: name, Value: value}, err
}

// text reads the string whose opening quote is at p.at.
func (p *jsonParser) text() (string, error) {
	p.at++
	startInRow := p.at - p.rowStart // fill may move the row within buf
	afterBackslash := false
	hasEscapes := false
	for {
		if !afterBackslash {
			p.at += ordinaryPrefix(p.buf[p.at:])
		}
		c, ok := p.peek()
		switch {
		case !ok:
			return "", p.unexpected("a closing quote")
		case c == '\n':
			return "", errors.New("bad JSON: a string is still open at the end of the line")
		case c == '"' && !afterBackslash:
			raw := p.buf[p.rowStart+startInRow : p.at]
			p.at++
			if !utf8.Valid(raw) {
				return "", errNotUTF8
			}
			if hasEscapes {
				return unescape(raw)
			}
			return string(raw), nil
		}
		afterBackslash = c == '\\' && !afterBackslash
		hasEscapes = hasEscapes || afterBackslash
		p.at++
	}
}

// ordinaryPrefix returns how many bytes of text come before the first quote, backslash or newline.
func ordinaryPrefix(text []byte) int {
	for i, c := range text {
		if c == '"' || c == '\\' || c == '\n' {
			return i
		}
	}
	return len(text)
}

const (
	// After a backslash, each of escapeLetters stands for the byte at the same place in escapedBytes.
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"

	hexEscapeSize = len(`\u0000`)
)

// unescape decodes what stands between a string's quotes. Half a surrogate pair becomes U+FFFD.
func unescape(raw []byte) (string, error) {
	out := make([]byte, 0, len(raw))
	for {
		backslash := bytes.IndexByte(raw, '\\')
		if backslash < 0 {
			return string(append(out, raw...)), nil
		}
		out = append(out, raw[:backslash]...)
		raw = raw[backslash:]
		letter := strings.IndexByte(escapeLetters, raw[1])
		if letter >= 0 {
			out = append(out, escapedBytes[letter])
			raw = raw[2:]
			continue
		}
		r, ok := hexEscape(raw)
		if !ok {
			return "", fmt.Errorf(`bad JSON: %q is no escape; write a backslash as \\`, raw[:2])
		}
		raw = raw[hexEscapeSize:]
		low, _ := hexEscape(raw)
		pair := utf16.DecodeRune(r, low)
		if pair != utf8.RuneError {
			r = pair
			raw = raw[hexEscapeSize:]
		}
		out = utf8.AppendRune(out, r)
	}
}

// hexEscape decodes the \uXXXX that raw starts with. It returns 0 and false if there is none.
func hexEscape(raw []byte) (rune, bool) {
	if len(raw) < hexEscapeSize || raw[0] != '\\' || raw[1] != 'u' {
		return 0, false
	}
	code, err := strconv.ParseUint(string(raw[2:hexEscapeSize]), 16, 16)
	return rune(code), err == nil
}

// word reads a number or a keyword.
func (p *jsonParser) word() (any, error) {
	startInRow := p.at - p.rowStart
	for {
		c, ok := p.peek()
		// In a stream of rows, a word that reaches the end of the input may have been cut.
		if !ok && (p.source != nil || p.line > 0) {
			return nil, p.unexpected("a value")
		}
		if !isWordByte(c) {
			break
		}
		p.at++
	}
	word := p.buf[p.rowStart+startInRow : p.at]
	switch string(word) {
	case "null":
		return nil, nil
	case "true":
		return true, nil
	case "false":
		return false, nil
	case "NaN":
		return math.NaN(), nil
	case "Infinity":
		return math.Inf(1), nil
	case "-Infinity":
		return math.Inf(-1), nil
	}
	if !json.Valid(word) {
		p.at = p.rowStart + startInRow
		return nil, p.unexpected("a value")
	}
	return parseNumber(string(word)), nil
}

func isWordByte(c byte) bool {
	return ('0' <= c && c <= '9') || c == '.' || c == '-' || c == '+' || ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z')
}

// maxFloatText is longer than the shortest spelling of any float64. A longer number may have more digits than fit.
const maxFloatText = 26

// parseNumber returns a valid JSON number as an int64 or a float64 if it fits, and else as a json.Number.
func parseNumber(text string) any {
	if strings.ContainsAny(text, ".eE") {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || len(text) > maxFloatText {
			return json.Number(text)
		}
		return f
	}
	if text == "-0" { // jq's spelling of -0.0
		return math.Copysign(0, -1)
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return json.Number(text)
	}
	return n
}

package format

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// AppendJSON appends v as one line of JSON. V is a value that [FromRows]
// accepts, or a [Message]; anything else is left to encoding/json. NaN and the
// infinities are written as Python writes them, which strict JSON forbids.
func AppendJSON(dst []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...)
	case bool:
		return strconv.AppendBool(dst, v)
	case int:
		return strconv.AppendInt(dst, int64(v), 10)
	case int32:
		return strconv.AppendInt(dst, int64(v), 10)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case float32:
		return appendFloat32(dst, v)
	case float64:
		return appendFloat(dst, v, 64)
	case json.Number:
		return append(dst, v...)
	case string:
		return appendString(dst, v)
	case csvCell:
		return AppendJSON(dst, v.guess)
	case Message:
		return AppendJSON(dst, v.Object())
	case Object:
		dst = append(dst, '{')
		for i, f := range v {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendString(dst, f.Name)
			dst = append(dst, ':')
			dst = AppendJSON(dst, f.Value)
		}
		return append(dst, '}')
	}
	if list, ok := elements(v); ok {
		dst = append(dst, '[')
		for i, item := range list {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = AppendJSON(dst, item)
		}
		return append(dst, ']')
	}
	text, err := json.Marshal(v)
	if err != nil {
		return appendString(dst, fmt.Sprint(v))
	}
	return append(dst, text...)
}

// appendFloat32 appends the shortest digits that give f back when they are read as a float64
// and then rounded to a float32, which is what every JSON reader does.
func appendFloat32(dst []byte, f float32) []byte {
	out := appendFloat(dst, float64(f), 32)
	readBack, _ := strconv.ParseFloat(string(out[len(dst):]), 64)
	if float32(readBack) != f { // rounding twice has moved it
		return appendFloat(dst, float64(f), 64)
	}
	return out
}

// appendFloat appends the shortest digits that identify f as a float32 or a float64, as bits says.
func appendFloat(dst []byte, f float64, bits int) []byte {
	const smallestPlain, largestPlain = 1e-5, 1e16 // numbers outside this range are written with an exponent
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < smallestPlain || size >= largestPlain):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	out := strconv.AppendFloat(dst, f, 'f', -1, bits)
	if bytes.IndexByte(out[len(dst):], '.') < 0 {
		out = append(out, ".0"...) // so that it is read back as a float
	}
	return out
}

// appendString appends s in quotes. Bytes that are not UTF-8 become U+FFFD.
func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for {
		n := 0
		for n < len(s) && isPlainASCII(s[n]) {
			n++
		}
		dst = append(dst, s[:n]...)
		if n == len(s) {
			return append(dst, '"')
		}
		r, size := utf8.DecodeRuneInString(s[n:])
		s = s[n+size:]
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case unicode.IsControl(r) || r == '\u2028' || r == '\u2029':
			// Terminals interpret these characters, and Python's splitlines ends a line at some of them.
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
}

// isPlainASCII reports whether a byte can stand in a JSON string as it is.
func isPlainASCII(c byte) bool { return ' ' <= c && c <= '~' && c != '"' && c != '\\' }

// A jsonEncoder writes JSON Lines.
type jsonEncoder struct{ out *bufio.Writer }

func (e jsonEncoder) write(b *Batch) error {
	var line []byte
	for i := range b.Len() {
		line = AppendJSON(line[:0], b.storedRow(i))
		line = append(line, '\n')
		if _, err := e.out.Write(line); err != nil {
			return err
		}
	}
	return nil
}

func (jsonEncoder) finish() error { return nil }

func (jsonEncoder) cutMarker() string { return "{" }

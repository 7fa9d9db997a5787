package chat

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// rewrite returns a template on which our Jinja engine gives what Jinja2 gives
// on the original. Left alone, the engine
//   - trims white space across a neighbouring tag, so all text becomes string literals, trimmed here;
//   - knows few escapes in string literals;
//   - prints, trims and writes JSON in Go's way, so our own filters take over;
//   - keeps a loop's variables from one turn to the next;
//   - overflows the stack on a macro that never returns, and has no limit on loops.
//
// What is malformed is passed on, for the engine to report.
func rewrite(source string) string {
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	source = strings.TrimSuffix(source, "\n")
	var w rewriter
	for atLineStart := true; ; {
		at := tagStart.FindStringIndex(source)
		if at == nil {
			w.text(source)
			return strings.Join(w.out, "")
		}
		text, kind, sign := source[:at[0]], source[at[0]+1], source[at[0]+2:at[1]]
		code, rest, closed := cutTag(source[at[1]:], kind)
		if !closed {
			return strings.Join(w.out, "") + source
		}
		w.text(trimBefore(text, kind, sign, atLineStart))
		after := rest
		switch {
		case strings.HasSuffix(code, "-"):
			code, after = code[:len(code)-1], strings.TrimLeftFunc(rest, isPythonSpace)
		case kind != '{' && strings.HasSuffix(code, "+"):
			code = code[:len(code)-1]
		case kind != '{':
			after = strings.TrimPrefix(rest, "\n")
		}
		source, atLineStart = after, strings.HasSuffix(rest[:len(rest)-len(after)], "\n")
		switch kind {
		case '{':
			w.out = append(w.out, "{{ ("+rewriteCode(code)+") | python_string }}")
		case '%':
			w.statement(strings.TrimSpace(rewriteCode(code)))
		}
	}
}

const stringPattern = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

var (
	tagStart      = regexp.MustCompile(`\{[{%#][-+]?`)
	stringOrBrace = regexp.MustCompile(`(?s)` + stringPattern + `|%\}|[{}]`)
	rewritten     = regexp.MustCompile(`(?s)` + stringPattern + `|\}|\|\s*(?:tojson|trim|string)\b|\.[lr]?strip\(\)|\bis\s+(?:not\s+)?sequence\b`)
	escape        = regexp.MustCompile(`(?s)\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)
	forStatement  = regexp.MustCompile(`(?s)^for\s(.*?)\sin\b`)
	setStatement  = regexp.MustCompile(`^set\s+(\w+)\s*(?:=|$)`)
	word          = regexp.MustCompile(`\w+`)
)

// cutTag finds the end of a tag, outside strings and dict literals.
func cutTag(source string, kind byte) (code, rest string, closed bool) {
	if kind == '#' {
		return strings.Cut(source, "#}")
	}
	closer := map[byte]string{'{': "}}", '%': "%}"}[kind]
	for from, depth := 0, 0; ; {
		at := stringOrBrace.FindStringIndex(source[from:])
		if at == nil {
			return "", "", false
		}
		start := from + at[0]
		switch {
		case depth == 0 && strings.HasPrefix(source[start:], closer):
			return source[:start], source[start+2:], true
		case source[start] == '{':
			depth++
		case source[start] == '}':
			depth--
		}
		from += at[1]
	}
}

// trimBefore applies "-" and lstrip_blocks to the text before a tag.
func trimBefore(text string, kind byte, sign string, atLineStart bool) string {
	if sign == "-" {
		return strings.TrimRightFunc(text, isPythonSpace)
	}
	line := strings.LastIndexByte(text, '\n') + 1
	if kind != '{' && sign != "+" && (line > 0 || atLineStart) && strings.TrimFunc(text[line:], isPythonSpace) == "" {
		return text[:line]
	}
	return text
}

func rewriteCode(code string) string {
	return rewritten.ReplaceAllStringFunc(code, func(match string) string {
		switch match[0] {
		case '}':
			return "} " // or two in a row would close the tag
		case '|':
			return "| python_" + strings.TrimSpace(match[1:])
		case '.':
			return strings.TrimSuffix(match, ")") + literal(pythonSpaces) + ")"
		case 'i':
			return strings.Replace(match, "sequence", "iterable", 1) // strings and dicts count
		}
		return literal(escape.ReplaceAllStringFunc(match[1:len(match)-1], unescape))
	})
}

func unescape(sequence string) string {
	switch sequence[1] {
	case '\n':
		return ""
	case '\'', '"':
		return sequence[1:]
	}
	if r, _, _, err := strconv.UnquoteChar(sequence, 0); err == nil {
		return string(r)
	}
	return sequence
}

var literalEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func literal(text string) string { return `"` + literalEscaper.Replace(text) + `"` }

// pythonSpaces is what Python's strip removes.
const pythonSpaces = " \n\t\r\v\f\x1c\x1d\x1e\x1f\u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000"

func isPythonSpace(r rune) bool { return strings.ContainsRune(pythonSpaces, r) }

type rewriter struct {
	out   []string
	loops []loop // those that are open
}

type loop struct {
	at    int      // of its "for" in out
	local []string // its targets, and the variables that each turn already resets
}

func (w *rewriter) text(text string) {
	if text != "" {
		w.out = append(w.out, "{{ "+literal(text)+" }}")
	}
}

func (w *rewriter) statement(code string) {
	tag := "{% " + code + " %}"
	switch word.FindString(code) {
	case "for":
		tag += "{{ loop_turn() }}"
		if m := forStatement.FindStringSubmatch(code); m != nil {
			w.loops = append(w.loops, loop{len(w.out), word.FindAllString(m[1], -1)})
		}
	case "endfor":
		w.loops = w.loops[:max(len(w.loops)-1, 0)]
	case "set":
		if m := setStatement.FindStringSubmatch(code); m != nil && len(w.loops) > 0 {
			w.resetEachTurn(&w.loops[len(w.loops)-1], m[1])
		}
	case "macro":
		tag += "{{ macro_depth(1) }}"
	case "endmacro":
		tag = "{{ macro_depth(-1) }}" + tag
	}
	w.out = append(w.out, tag)
}

// resetEachTurn starts every turn of a loop with the value that name had outside it.
func (w *rewriter) resetEachTurn(l *loop, name string) {
	if !slices.Contains(l.local, name) {
		l.local = append(l.local, name)
		saved := fmt.Sprintf("outside_%d_%s", l.at, name)
		w.out[l.at] = "{% set " + saved + " = " + name + " %}" + w.out[l.at] + "{% set " + name + " = " + saved + " %}"
	}
}

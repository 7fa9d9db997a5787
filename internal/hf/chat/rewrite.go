package chat

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// rewrite changes a template so that our Jinja engine renders it as Python's Jinja2 renders the original.
// It works around these differences of the engine:
//   - The engine trims white space across a neighbouring tag. So rewrite trims the text, and makes it literals.
//   - It knows few escapes in string literals. So rewrite resolves the escapes.
//   - It prints, trims, sorts and writes JSON in Go's way. So our own filters take over.
//   - It tests a loop's condition before it unpacks a pair. So the condition is made to index the pair.
//   - It keeps a loop's variables from one iteration to the next. So rewrite adds code that resets them.
//   - It has no limit on loops or on recursion. So calls to a [meter] are added.
//
// Anything malformed is passed on, for the engine to report.
func rewrite(source string) string {
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	source = strings.TrimSuffix(source, "\n")
	var w rewriter
	atLineStart := true
	for {
		at := tagStart.FindStringIndex(source)
		if at == nil {
			w.text(source)
			return strings.Join(w.out, "")
		}
		kind := source[at[0]+1]
		sign := source[at[0]+2 : at[1]] // "-", "+" or ""
		code, rest, closed := cutTag(source[at[1]:], kind)
		if !closed {
			return strings.Join(w.out, "") + source
		}
		w.text(trimBefore(source[:at[0]], kind, sign, atLineStart))
		code, source = trimAfter(code, rest, kind)
		trimmed := rest[:len(rest)-len(source)]
		atLineStart = strings.HasSuffix(trimmed, "\n")
		switch kind {
		case expressionTag:
			w.out = append(w.out, "{{ ("+rewriteCode(code)+") | python_string }}")
		case statementTag:
			w.statement(strings.TrimSpace(rewriteCode(code)))
		}
	}
}

// The kinds of tag, by the character after the opening brace.
const (
	expressionTag = '{'
	statementTag  = '%'
	commentTag    = '#'
)

// stringPattern matches a string literal in either kind of quotes.
const stringPattern = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

var (
	tagStart      = regexp.MustCompile(`\{[{%#][-+]?`)
	stringOrBrace = regexp.MustCompile(`(?s)` + stringPattern + `|%\}|[{}]`)
	// codeToRewrite matches the pieces that rewriteCode changes. RewriteCode identifies each case by the first
	// character of the match, so no two cases may start alike.
	codeToRewrite = regexp.MustCompile(`(?s)` + stringPattern + `|\}|` +
		`\|\s*(?:tojson|trim|string|upper|lower|dictsort|map|join|list)\b|` + // | trim
		`\.(?:[lr]?strip|items|keys|values)\(\)|` + // .strip()
		`\bis\s+(?:not\s+)?(?:sequence|iterable|sameas\s+(?i:true|false))\b`) // is sequence
	// \x41, \u0041, \n
	escape = regexp.MustCompile(`(?s)\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)
	// "for key, value in", with the targets as a group
	forStatement = regexp.MustCompile(`(?s)^for\s(.*?)\sin\b`)
	// "for key, value in pairs if condition", with the loop, its two targets and the condition as groups
	filteredPairs = regexp.MustCompile(`(?s)^(for\s+(\w+)\s*,\s*(\w+)\s+in\s.*?\sif\s)(.*)`)
	// a string, an attribute or a variable
	stringOrName = regexp.MustCompile(`(?s)` + stringPattern + `|\.?\w+`)
	// "set name =", with the name as a group
	setStatement = regexp.MustCompile(`^set\s+(\w+)\s*(?:=|$)`)
	word         = regexp.MustCompile(`\w+`)
)

// cutTag finds the end of a tag, outside strings and dict literals.
func cutTag(source string, kind byte) (code, rest string, closed bool) {
	if kind == commentTag {
		return strings.Cut(source, "#}")
	}
	closer := "}}"
	if kind == statementTag {
		closer = "%}"
	}
	from := 0
	depth := 0 // how many braces of dict literals are open
	for {
		at := stringOrBrace.FindStringIndex(source[from:])
		if at == nil {
			return "", "", false
		}
		start := from + at[0]
		switch {
		case depth == 0 && strings.HasPrefix(source[start:], closer):
			return source[:start], source[start+len(closer):], true
		case source[start] == '{':
			depth++
		case source[start] == '}':
			depth--
		}
		from += at[1]
	}
}

// trimBefore applies a tag's leading "-", and Jinja's lstrip_blocks option, to the text before the tag.
func trimBefore(text string, kind byte, sign string, atLineStart bool) string {
	if sign == "-" {
		return strings.TrimRightFunc(text, isPythonSpace)
	}
	line := strings.LastIndexByte(text, '\n') + 1
	isIndentation := (line > 0 || atLineStart) && strings.TrimFunc(text[line:], isPythonSpace) == ""
	if kind != expressionTag && sign != "+" && isIndentation {
		return text[:line]
	}
	return text
}

// trimAfter applies a tag's closing "-" or "+", and Jinja's trim_blocks option, to the text after the tag.
// It returns the tag's code without that sign, and what is left of the text.
func trimAfter(code, text string, kind byte) (bareCode, rest string) {
	if bare, found := strings.CutSuffix(code, "-"); found {
		return bare, strings.TrimLeftFunc(text, isPythonSpace)
	}
	if kind == expressionTag {
		return code, text
	}
	if bare, found := strings.CutSuffix(code, "+"); found {
		return bare, text
	}
	return code, strings.TrimPrefix(text, "\n")
}

// rewriteCode rewrites the code inside one tag.
func rewriteCode(code string) string {
	return codeToRewrite.ReplaceAllStringFunc(code, func(match string) string {
		switch match[0] {
		case '}':
			return "} " // Without the space, two closing braces in a row would close the tag.
		case '|':
			return "| " + filterPrefix + strings.TrimSpace(match[1:])
		case '.':
			return rewriteMethod(strings.Trim(match, ".()"))
		case 'i':
			return rewriteTest(strings.Fields(match))
		}
		return literal(escape.ReplaceAllStringFunc(match[1:len(match)-1], unescape))
	})
}

// rewriteMethod returns the code for a call of a method without arguments.
func rewriteMethod(name string) string {
	if strings.HasSuffix(name, "strip") {
		return "." + name + "(" + literal(pythonSpaces) + ")"
	}
	return " | " + filterPrefix + name + "()"
}

// rewriteTest returns the code for the words of a test, such as "is not sequence" or "is sameas true".
func rewriteTest(words []string) string {
	is := "is "
	if words[1] == "not" {
		is = "is not "
	}
	if slices.Contains(words, "sameas") {
		return is + strings.ToLower(words[len(words)-1])
	}
	return "| " + filterPrefix + "iterable " + is + "true"
}

// withIndexedPair rewrites the condition of "for key, value in pairs if condition". While the engine tests the
// condition, value is the whole pair and key is not set.
func withIndexedPair(code string) string {
	m := filteredPairs.FindStringSubmatch(code)
	if m == nil {
		return code
	}
	key := m[2]
	value := m[3]
	return m[1] + stringOrName.ReplaceAllStringFunc(m[4], func(name string) string {
		switch name {
		case key:
			return value + "[0]"
		case value:
			return value + "[1]"
		}
		return name
	})
}

// unescape resolves one escape sequence of a Python string. Like Python, it keeps an unknown sequence as it is.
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

// literal returns text as a string literal that the engine can read.
func literal(text string) string { return `"` + literalEscaper.Replace(text) + `"` }

// A rewriter collects the tags of the rewritten template.
type rewriter struct {
	out   []string
	loops []loop // the loops that are open, innermost last
}

// A loop is a "for" statement whose "endfor" has not been read yet.
type loop struct {
	at    int      // the index of its "for" tag in the rewriter's out
	local []string // the loop's targets, and the variables that each iteration already resets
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
		tag = "{% " + withIndexedPair(code) + " %}{{ loop_turn() }}"
		if m := forStatement.FindStringSubmatch(code); m != nil {
			w.loops = append(w.loops, loop{at: len(w.out), local: word.FindAllString(m[1], -1)})
		}
	case "endfor":
		w.loops = w.loops[:max(len(w.loops)-1, 0)]
	case "set":
		if m := setStatement.FindStringSubmatch(code); m != nil && len(w.loops) > 0 {
			w.resetEachIteration(&w.loops[len(w.loops)-1], m[1])
		}
	case "macro":
		tag += "{{ macro_depth(1) }}"
	case "endmacro":
		tag = "{{ macro_depth(-1) }}" + tag
	}
	w.out = append(w.out, tag)
}

// resetEachIteration makes every iteration of a loop start with the value that name had outside the loop.
func (w *rewriter) resetEachIteration(l *loop, name string) {
	if slices.Contains(l.local, name) {
		return
	}
	l.local = append(l.local, name)
	saved := fmt.Sprintf("outside_%d_%s", l.at, name)
	save := "{% set " + saved + " = " + name + " %}"
	restore := "{% set " + name + " = " + saved + " %}"
	w.out[l.at] = save + w.out[l.at] + restore
}

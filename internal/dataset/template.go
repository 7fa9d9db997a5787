package dataset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// theQuestion stands in a template for the question, whichever column it is in.
const theQuestion = "question"

// A Template builds a question from a row's columns.
type Template struct {
	texts []string // one more than names: they alternate
	names []string
}

// templateToken matches {{text}}, a TeX command with its opening brace, or {name}.
// Without the second, \boxed{answer} would put the gold answer into the prompt.
// \n is not a command, for people who mean a line break by it.
var templateToken = regexp.MustCompile(`\{\{[^{}]*\}\}|\\[a-zA-Z]{2,}(?:\{\{[^{}]*\}\}|\{)|\{([\pL_](?:[\pL\pN_. -]*[\pL\pN_])?)\}`)

var undoubleBraces = strings.NewReplacer("{{", "{", "}}", "}")

// ParseTemplate reads text in which {name} stands for a column.
func ParseTemplate(text string) (*Template, error) {
	t := &Template{texts: []string{""}}
	from := 0
	for _, m := range templateToken.FindAllStringSubmatchIndex(text, -1) {
		last := &t.texts[len(t.texts)-1]
		*last += text[from:m[0]]
		if from = m[1]; m[2] < 0 {
			*last += undoubleBraces.Replace(text[m[0]:m[1]])
		} else {
			t.names, t.texts = append(t.names, text[m[2]:m[3]]), append(t.texts, "")
		}
	}
	t.texts[len(t.texts)-1] += text[from:]
	if t.names == nil {
		return nil, errors.New("it must use the question or another column, as in 'Solve this: {question}'")
	}
	return t, nil
}

// A boundTemplate has found its columns in a batch.
type boundTemplate struct {
	*Template
	fields []field // by name; the zero field is the question
}

func (t *Template) bind(b *format.Batch) (*boundTemplate, error) {
	if t == nil {
		return nil, nil
	}
	bound := &boundTemplate{t, make([]field, len(t.names))}
	for i, name := range t.names {
		if strings.EqualFold(name, theQuestion) {
			continue
		}
		found := find(b, name)
		if found == nil {
			return nil, fmt.Errorf("%s: --template has {%s}, which is no column (write {{%[2]s}} for the braces themselves); the columns are %s",
				b.Where(0), name, columnsOf(b))
		}
		bound.fields[i] = found[0]
	}
	return bound, nil
}

// asksQuestion reports whether the template needs a value from one of the columns of questions.
func (t *boundTemplate) asksQuestion(questions []field) bool {
	return slices.ContainsFunc(t.fields, func(f field) bool {
		return f.name == "" || slices.ContainsFunc(questions, func(q field) bool { return q.name == f.name })
	})
}

// fill renders row i, whose question came from the column from.
func (t *boundTemplate) fill(i int, from field, question string) string {
	var out strings.Builder
	for at, f := range t.fields {
		out.WriteString(t.texts[at])
		if f.name == "" || f.name == from.name {
			out.WriteString(question)
		} else {
			out.WriteString(asText(f.value(i)))
		}
	}
	return out.String() + t.texts[len(t.fields)]
}

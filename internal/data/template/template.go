// Package template builds prompts and other contexts from rows, by template.
package template

import (
	"errors"
	"regexp"
	"strings"
)

// Question stands in a template for the row's question, wherever that is.
const Question = "question"

// A Template is text with names in it.
type Template struct {
	Texts []string // one more than Names: they alternate
	Names []string
}

// token matches {{text}}, a TeX command with its opening brace, or {name}.
// Without the second, \boxed{answer} would put the gold answer into the prompt.
// \n is not a command, for people who mean a line break by it.
var token = regexp.MustCompile(`\{\{[^{}]*\}\}|\\[a-zA-Z]{2,}(?:\{\{[^{}]*\}\}|\{)|\{([\pL_](?:[\pL\pN_. -]*[\pL\pN_])?)\}`)

var undoubleBraces = strings.NewReplacer("{{", "{", "}}", "}")

var errNoNames = errors.New("it must use the question or another column, as in 'Solve this: {question}'")

// Parse reads text in which {name} stands for a column.
func Parse(text string) (*Template, error) {
	if t := split(text); t.Names != nil {
		return t, nil
	}
	return nil, errNoNames
}

func split(text string) *Template {
	t := &Template{Texts: []string{""}}
	from := 0
	for _, m := range token.FindAllStringSubmatchIndex(text, -1) {
		last := &t.Texts[len(t.Texts)-1]
		*last += text[from:m[0]]
		if from = m[1]; m[2] < 0 {
			*last += undoubleBraces.Replace(text[m[0]:m[1]])
		} else {
			t.Names, t.Texts = append(t.Names, text[m[2]:m[3]]), append(t.Texts, "")
		}
	}
	t.Texts[len(t.Texts)-1] += text[from:]
	return t
}

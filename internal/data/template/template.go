// Package template fills a row's columns into text such as "Solve this: {question}".
//
// A [Template] builds the prompts of a data set. A [Context] builds a new prompt from rollouts, for example
// to show a teacher model a correct completion from the same group.
package template

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// Question is the placeholder for a row's question, whichever column holds it.
const Question = "question"

// A Template is text with placeholders in it. In order, its parts are Texts[0], Names[0], Texts[1] and so on.
type Template struct {
	Texts []string // the literal pieces; len(Texts) is len(Names)+1
	Names []string // the placeholders, without their braces
}

const (
	// escapedBraces matches {{text}}, which stands for {text}.
	escapedBraces = `\{\{[^{}]*\}\}`
	// texCommand matches a command with its opening brace. Without this pattern, \boxed{answer} would put the gold
	// answer into the prompt. A command has two letters or more, because people who write \n{question} mean a line
	// break.
	texCommand = `\\[a-zA-Z]{2,}(?:` + escapedBraces + `|\{)`
	// placeholder matches {name}, and captures the name.
	placeholder = `\{([\pL_](?:[\pL\pN_. -]*[\pL\pN_])?)\}`
)

var (
	token          = regexp.MustCompile(escapedBraces + "|" + texCommand + "|" + placeholder)
	unescapeBraces = strings.NewReplacer("{{", "{", "}}", "}")
)

// Parse reads text in which {name} stands for a column. The text must have at least one placeholder.
func Parse(text string) (*Template, error) {
	t := split(text)
	if t.Names == nil {
		return nil, errors.New("it must use the question or another column, as in 'Solve this: {question}'")
	}
	return t, nil
}

// split cuts text at its placeholders.
func split(text string) *Template {
	t := &Template{}
	literal := ""
	position := 0
	for _, match := range token.FindAllStringSubmatchIndex(text, -1) {
		literal += text[position:match[0]]
		position = match[1]
		isPlaceholder := match[2] >= 0
		if !isPlaceholder {
			literal += unescapeBraces.Replace(text[match[0]:match[1]])
			continue
		}
		t.Texts = append(t.Texts, literal)
		t.Names = append(t.Names, text[match[2]:match[3]])
		literal = ""
	}
	t.Texts = append(t.Texts, literal+text[position:])
	return t
}

// AsText returns a cell's value as it appears in a prompt. A number has no needless fraction or exponent,
// a list or an object is JSON, and a null is empty.
func AsText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return string(format.AppendJSON(nil, value))
}

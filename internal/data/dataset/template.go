package dataset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// A boundTemplate is a template whose placeholders have been matched with the columns of one batch.
type boundTemplate struct {
	texts  []string // the literal pieces around the placeholders
	fields []field  // one for each placeholder; {question} has the zero field
}

func bindTemplate(t *template.Template, data *format.Batch) (*boundTemplate, error) {
	bound := &boundTemplate{texts: t.Texts, fields: make([]field, len(t.Names))}
	for i, name := range t.Names {
		if strings.EqualFold(name, template.Question) {
			continue
		}
		found := findFields(data, name)
		if found == nil {
			return nil, fmt.Errorf("%s: --template has {%s}, which is no column (write {{%s}} for the braces themselves); "+
				"the columns are %s", data.Where(0), name, name, listColumns(data))
		}
		bound.fields[i] = found[0]
	}
	return bound, nil
}

func isQuestionPlaceholder(f field) bool { return f.name == "" }

// needsQuestion reports whether the template has {question}, or names one of the question columns.
func (t *boundTemplate) needsQuestion(questionFields []field) bool {
	for _, f := range t.fields {
		hasSameName := func(question field) bool { return question.name == f.name }
		if isQuestionPlaceholder(f) || slices.ContainsFunc(questionFields, hasSameName) {
			return true
		}
	}
	return false
}

// goldColumn returns a column of answers that the template shows, if the template shows any.
func (t *boundTemplate) goldColumn() (name string, found bool) {
	for _, f := range t.fields {
		for _, column := range slices.Concat(answerColumns, keyColumns) {
			// Countdown's target is also a part of its question.
			if strings.EqualFold(column, f.name) && column != "target" {
				return f.name, true
			}
		}
	}
	return "", false
}

// showsOptions reports whether the template names a column that the options came from.
func (t *boundTemplate) showsOptions(options *optionList) bool {
	return slices.ContainsFunc(t.fields, func(f field) bool {
		return slices.Contains(options.columns, f.name) || slices.Contains(options.columns, f.topColumn())
	})
}

// fill renders row i, whose question came from the field source. Options may be nil.
func (t *boundTemplate) fill(i int, source field, question string, options *optionList) string {
	if options != nil && !t.showsOptions(options) {
		question = options.appendTo(question)
	}
	var out strings.Builder
	out.WriteString(t.texts[0])
	for n, f := range t.fields {
		switch {
		case isQuestionPlaceholder(f) || f.name == source.name:
			out.WriteString(question)
		case options != nil && slices.Equal(options.columns, []string{f.name}):
			out.WriteString(options.String())
		default:
			out.WriteString(template.AsText(f.value(i)))
		}
		out.WriteString(t.texts[n+1])
	}
	return out.String()
}

package dataset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// A boundTemplate has found its columns in a batch.
type boundTemplate struct {
	*template.Template
	fields []field // by name; the zero field is the question
}

func bind(t *template.Template, b *format.Batch) (*boundTemplate, error) {
	if t == nil {
		return nil, nil
	}
	bound := &boundTemplate{t, make([]field, len(t.Names))}
	for i, name := range t.Names {
		if strings.EqualFold(name, template.Question) {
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

// goldColumn returns the name of a column of answers that the template shows, if there is one.
func (t *boundTemplate) goldColumn() string {
	if t == nil {
		return ""
	}
	for _, f := range t.fields {
		// Countdown's target is part of its question.
		isGold := func(name string) bool { return strings.EqualFold(name, f.name) && name != "target" }
		if slices.ContainsFunc(answerColumns, isGold) || slices.ContainsFunc(keyColumns, isGold) {
			return f.name
		}
	}
	return ""
}

// places reports whether the template says where a row's options go.
func (t *boundTemplate) places(options *optionList) bool {
	return slices.ContainsFunc(t.fields, func(f field) bool {
		column, _, _ := strings.Cut(f.name, ".")
		return slices.Contains(options.columns, f.name) || slices.Contains(options.columns, column)
	})
}

// fill renders row i, whose question came from the column from. Options may be nil.
func (t *boundTemplate) fill(i int, from field, question string, options *optionList) string {
	if options != nil && !t.places(options) {
		question = withOptions(question, options)
	}
	var out strings.Builder
	for at, f := range t.fields {
		out.WriteString(t.Texts[at])
		switch {
		case f.name == "" || f.name == from.name:
			out.WriteString(question)
		case options != nil && slices.Equal(options.columns, []string{f.name}):
			out.WriteString(options.String())
		default:
			out.WriteString(template.AsText(f.value(i)))
		}
	}
	return out.String() + t.Texts[len(t.fields)]
}

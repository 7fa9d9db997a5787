// Package dataset turns the rows of a data set into prompt rows, and deals
// those into steps.
package dataset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/derive"
)

// Options say how prompts are made.
type Options struct {
	Template *derive.Template // nil leaves the question as it is
	System   string           // a system message
	Raw      bool             // text instead of chat turns
	Verifier string           // for every row, in place of the data's own
	// DecimalComma says that answers write 1234.5 as 1.234,5.
	DecimalComma bool
	// Demonstrations gives each row a completion from the data.
	Demonstrations bool
	// Named lists the columns that the user supplied with --column. They win over guesses.
	Named []string
	// Note tells the user of each choice, once.
	Note func(format string, args ...any)
}

// An Adapter makes prompt rows. Each row uses the first of the usual columns
// that it has a value in, so files of different layouts can follow each other.
type Adapter struct {
	Split Split // for Select

	options Options
	noted   map[string]bool
	// changed holds the columns whose data differs from what is written under their name.
	changed map[string]bool
	census  census
	turns   format.Column[[]format.Message] // the last that prompts were read from
}

// NewAdapter returns an adapter for one data set.
func NewAdapter(options Options) *Adapter {
	return &Adapter{options: options, noted: map[string]bool{}, changed: map[string]bool{}}
}

// Adapt returns the rows with prompt_id, messages or prompt, and answer, and
// with the data's own columns out of the stream's way.
func (a *Adapter) Adapt(data *format.Batch) (*format.Batch, error) {
	layouts := layoutsOf(data)
	prompts, err := a.prompts(data, layouts)
	if err != nil {
		return nil, err
	}
	answers, unanswered := a.answers(data)
	if answers == nil && !a.options.Demonstrations && slices.ContainsFunc(layouts, func(l layout) bool { return !l.tested }) {
		a.note("found no answers, which only a reward of your own can do without; --column answer=NAME names their column")
	}

	a.settleCommas(data, answers)

	b := a.setAside(data)
	b = prompts.set(b)
	if answers != nil {
		b = format.Answer.Set(b, answers, unanswered)
	}
	if a.options.Demonstrations {
		texts, err := a.demonstrations(data)
		if err != nil {
			return nil, err
		}
		b = format.Completion.Set(b, texts, nil)
	}
	if b, err = a.setVerifiers(b, layouts); err != nil {
		return nil, err
	}
	// A bad value is found now, and not when a run reaches its row.
	if _, _, err := format.Tools.Optional(b); err != nil {
		return nil, err
	}
	ids, err := format.PromptIDs(b)
	if err != nil {
		return nil, err
	}
	lacking := slices.Clone(unanswered)
	for i := range lacking {
		lacking[i] = lacking[i] && !layouts[i].tested
	}
	a.census.add(b, ids, lacking)
	return format.PromptID.Set(b, ids, nil), nil
}

// setAside renames to data_NAME each column whose name the stream has taken.
// One that is about to be written again with the same content is dropped.
func (a *Adapter) setAside(b *format.Batch) *format.Batch {
	for _, name := range b.Names() {
		switch name {
		case format.PromptID.Name(), format.Tools.Name():
			continue
		case format.Verifier.Name():
			if a.options.Verifier == "" {
				continue
			}
		case format.Messages.Name(), format.Prompt.Name(), format.Answer.Name():
			// What --column put here is still there under the data's name for it.
			if !a.changed[name] || slices.Contains(a.options.Named, name) {
				b = b.Without(name)
				continue
			}
		}
		if format.Known(name) {
			kept := "data_" + name
			if b.Has(kept) { // the rows have been here before: the older value steps back
				b = b.Rename(kept, freeName(b, kept))
			}
			b = b.Rename(name, kept)
			a.note(fmt.Sprintf("the data's own %q is kept as %q", name, kept))
		}
	}
	return b
}

func freeName(b *format.Batch, name string) string {
	for b.Has(name) {
		name = "data_" + name
	}
	return name
}

func (a *Adapter) note(message string) {
	if !a.noted[message] {
		a.noted[message] = true
		a.options.Note("%s", message)
	}
}

// Report tells the user of duplicates and missing answers among all the rows so far.
func (a *Adapter) Report() { a.census.report(a.options.Note) }

// A field reads one column of the data, or a dotted path into one.
type field struct {
	usual string        // the name that it was looked up by
	name  string        // as the data spells it
	data  *format.Batch // has it as fieldColumn
}

const fieldColumn = "\x00field"

// find returns the columns of a name in any letter case, the exact one first.
func find(b *format.Batch, usual string) []field {
	var fields []field
	if data, found := b.Copy(usual, fieldColumn); found {
		fields = append(fields, field{usual, usual, data})
	}
	for _, name := range b.Names() {
		if name != usual && strings.EqualFold(name, usual) {
			data, _ := b.Copy(name, fieldColumn)
			fields = append(fields, field{usual, name, data})
		}
	}
	return fields
}

// findAll returns the usual columns that the data has, in order, or only the
// one that the user named.
func (a *Adapter) findAll(b *format.Batch, usual []string) []field {
	var fields []field
	for _, name := range usual {
		found := find(b, name)
		if found != nil && slices.Contains(a.options.Named, name) {
			return found[:1]
		}
		fields = append(fields, found...)
	}
	return fields
}

// value is nil where the row has nothing, or only white space.
func (f field) value(i int) any {
	v := f.data.Value(fieldColumn, i)
	if text, ok := v.(string); ok && strings.TrimSpace(text) == "" {
		return nil
	}
	return v
}

func columnsOf(b *format.Batch) string {
	const most = 30
	names := b.Names()
	if len(names) > most {
		names = append(names[:most], "...")
	}
	return strings.Join(names, ", ")
}
